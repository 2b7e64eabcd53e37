"""Running a script as Python itself would, but with minitorch first in line for `import torch`."""

import builtins
import importlib.util
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from minitorch.compat import _PATH, gatekeeper

HOME = str(Path(__file__).parents[2])  # the folder that holds minitorch, installed or not


def refuse(reason: str) -> int:
    """Say why nothing can be run, and return the exit code for that."""
    print(f"minitorch run: {reason}", file=sys.stderr)
    return 2


def run_script(script: str, *args: str) -> int:
    """Make this process the script's, and return its exit code."""
    path = Path(script).absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        return refuse(f"cannot open {script!r}: {error.strerror}")

    sys.argv = [script, *args]
    _prepare_imports(path.resolve().parent)
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", str(path))
    vars(main).update(__file__=str(path), __loader__=loader, __builtins__=builtins)
    return _exit_code(lambda: exec(compile(source, path, "exec", dont_inherit=True), vars(main)))


def run_module(name: str, *args: str) -> int:
    """Like `run_script`, but for a module, as `python -m name` would run it."""
    sys.argv = ["-m", *args]
    _prepare_imports(Path.cwd())
    package = name.partition(".")[0]
    if not package or importlib.util.find_spec(package) is None:
        return refuse(f"no module named {name!r}")
    return _exit_code(lambda: runpy.run_module(name, run_name="__main__", alter_sys=True))


def _prepare_imports(folder: Path) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = str(folder)
    sys.path.insert(0 if sys.flags.safe_path else 1, _PATH)
    if HOME not in sys.path:  # a checkout that is not installed
        sys.path.append(HOME)
    gatekeeper.watch_imports()


def _exit_code(program: Callable[[], object]) -> int:
    try:
        program()
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():  # leave out this file's frames
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1 if isinstance(error, Exception) else 130
    return 0
