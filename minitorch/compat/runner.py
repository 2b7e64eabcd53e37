"""Running a script as Python itself would, but with minitorch first in line for `import torch`."""

import builtins
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).parent


def run_script(script: str, *args: str) -> int:
    """Make this process the script's, and return its exit code."""
    path = Path(script).absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        print(f"minitorch run: cannot open {script!r}: {error.strerror}", file=sys.stderr)
        return 2

    sys.argv = [script, *args]
    if not sys.flags.safe_path:
        sys.path[0] = str(path.resolve().parent)
    sys.path.insert(0 if sys.flags.safe_path else 1, str(_HERE / "path"))
    if (home := str(_HERE.parents[1])) not in sys.path:  # a checkout that is not installed
        sys.path.append(home)
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", str(path))
    vars(main).update(__file__=str(path), __loader__=loader, __builtins__=builtins)

    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # the first is this one
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1 if isinstance(error, Exception) else 130
    return 0
