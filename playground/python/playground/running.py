"""Running a script, or one block of a page, as a notebook would."""

import ast
import linecache
import sys
import traceback
from pathlib import Path
from types import ModuleType

from matplotlib import figure, pyplot

from minitorch.learn.drawing import Drawing
from playground import output


def display(*values: object) -> None:
    """Show each value: a drawing or a figure as a picture, and anything else as text."""
    sys.stdout.flush()
    for value in values:
        if isinstance(value, Drawing):
            output.show("picture", value.svg())
        elif isinstance(value, figure.Figure):
            value.show()
        elif value is not None and not isinstance(value, figure.Axes):
            print(repr(value))


def new_module() -> ModuleType:
    module = ModuleType("__main__")
    vars(module)["display"] = display
    return module


def run(code: str, name: str, module: ModuleType, folder: Path) -> bool:
    """Run some code, and show the value of its last line. Returns whether it ended well."""
    # Tracebacks and `explain` quote their lines from this cache.
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    sys.modules["__main__"], sys.argv, path = module, [name], list(sys.path)
    sys.path.append(str(folder))  # last, so that a student's random.py hides nothing
    try:
        tree = ast.parse(code, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec"), vars(module))
        if isinstance(last, ast.Expr):
            display(eval(compile(ast.Expression(last.value), name, "eval"), vars(module)))
        pyplot.show()
        return True
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            return True
        sys.stdout.flush()
        output.send("error", content=_explain(error)[-20_000:])
        return False
    finally:
        pyplot.close("all")
        sys.path[:] = path
        if name.endswith(".py"):  # it is a file, which may be edited before it is next quoted
            linecache.cache.pop(name, None)
        _forget_modules_in(folder)


def _explain(error: BaseException) -> str:
    """A traceback that starts in the user's code."""
    report = traceback.TracebackException.from_exception(error)
    ours = __file__, ast.__file__
    report.stack[:] = [frame for frame in report.stack if frame.filename not in ours]
    text = "".join(report.format())
    if isinstance(error, ModuleNotFoundError):  # Pyodide's note is about an installer that we lack
        text = text.partition("\nThe module '")[0].rstrip()
        text += "\nThe playground has minitorch, NumPy, tqdm and Python's standard library."
    if isinstance(error, EOFError):
        text += "The playground cannot ask for input. Put the value in the code."
    return text


def _forget_modules_in(folder: Path) -> None:
    """The next `import` of a student's own module then sees the latest edit."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and str(vars(module).get("__file__")).startswith(
            f"{folder}/"
        ):
            del sys.modules[name]
