"""Drawing on the current figure. Its other functions are the methods of the current axes."""

import sys
from typing import Any

import numpy as np

from matplotlib import lacking
from matplotlib.figure import Axes, Figure

_METHODS = {
    "axis", "bar", "grid", "imshow", "legend", "loglog", "plot", "scatter", "semilogx", "semilogy",
}  # fmt: skip
_SETTERS = {"title", "xlabel", "xlim", "xscale", "ylabel", "ylim", "yscale"}

_open: list[Figure] = []


def figure(**options: Any) -> Figure:
    _open.append(Figure(**options))
    return _open[-1]


def gcf() -> Figure:
    return _open[-1] if _open else figure()


def gca() -> Axes:
    return gcf().axes[-1] if gcf().axes else gcf().add_subplot()


def subplot(rows: int, columns: int, index: int) -> Axes:
    return gcf().add_subplot(rows, columns, index)


def subplots(
    nrows: int = 1, ncols: int = 1, *, sharex: bool = False, sharey: bool = False, **options: Any
) -> tuple[Figure, Any]:
    made, grid = figure(**options), np.empty(nrows * ncols, object)
    made.chart["shared"] = {"x": bool(sharex), "y": bool(sharey)}
    for i in range(grid.size):
        grid[i] = made.add_subplot(nrows, ncols, i + 1)
    return made, grid[0] if grid.size == 1 else grid.reshape(nrows, ncols).squeeze()


def colorbar() -> None:
    gcf().colorbar(gca())


def show() -> None:
    sys.stdout.flush()
    while _open:
        _open.pop(0).show()


def close(which: Figure | str | None = None) -> None:
    closing = _open if which == "all" else [which] if which else _open[-1:]
    _open[:] = [each for each in _open if each not in closing]


def __getattr__(name: str) -> Any:
    if name in ("suptitle", "tight_layout"):
        return lambda *args: getattr(gcf(), name)(*args)
    if name in _METHODS | _SETTERS:
        method = f"set_{name}" if name in _SETTERS else name
        return lambda *args, **options: getattr(gca(), method)(*args, **options)
    raise AttributeError(lacking(f"pyplot.{name}"))
