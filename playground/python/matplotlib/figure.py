"""Figures and axes, with matplotlib's names for their methods and arguments."""

import math
import re
from typing import Any, NoReturn, Self

import numpy as np

from matplotlib import lacking
from playground import output

_LETTERS = {
    "b": "C0", "g": "C2", "r": "C3", "c": "C9", "m": "C4", "y": "C8", "k": "black", "w": "white",
}  # fmt: skip
_FORMAT = re.compile(
    r"(?P<linestyle>--|-\.|-|:)|(?P<marker>[.o*x+s^D])|(?P<color>C\d|[bgrcmykw])|."
)
_SHORT = {"c": "color", "ls": "linestyle", "lw": "linewidth", "ms": "markersize"}
_STYLES = {"alpha", "color", "label", "linestyle", "linewidth", "marker", "markersize"}
_SCHEMES = {"gray", "Greys", "Blues", "Reds", "RdBu", "viridis", "magma", "plasma", "inferno"}


def _finite(array: np.ndarray) -> list[float | None]:
    """JSON has no NaN or infinity. The page leaves a gap for None."""
    return [x if math.isfinite(x) else None for x in array.astype(float).ravel().tolist()]


def _array(values: Any) -> np.ndarray:
    """From a tensor, a list of tensors, a range, and so on."""
    if hasattr(values, "tolist"):
        return np.array(values.tolist())
    if np.iterable(values) and not isinstance(values, str):
        return np.array([x.tolist() if hasattr(x, "tolist") else x for x in values])
    return np.array(values)


def _style(options: dict[str, Any], format: str = "") -> dict[str, Any]:
    """The options of a line, together with those in a format such as "o--"."""
    style: dict[str, Any] = {}
    for part in _FORMAT.finditer(format):
        if part.lastgroup is None:
            raise ValueError(lacking(f"{part[0]!r} in a format"))
        style[part.lastgroup] = part[0]
    if "marker" in style:
        style.setdefault("linestyle", "")
    for name, value in options.items():
        if (name := _SHORT.get(name, name)) not in _STYLES:
            raise TypeError(lacking(f"the argument {name}"))
        if value is not None:
            style[name] = float(value) if name in ("alpha", "linewidth", "markersize") else value
    if not isinstance(color := style.get("color", ""), str):
        raise TypeError(lacking("colours other than a single name"))
    style["color"] = _LETTERS.get(color, color.removeprefix("tab:"))
    return {name: x if isinstance(x, float) else str(x) for name, x in style.items()}


class _Partial:
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(lacking(f"{type(self).__name__}.{name}"))


class _Axis(_Partial):
    """An axis, which is also its own locator of ticks."""

    def __init__(self) -> None:
        self.chart: dict[str, Any] = {"label": "", "log": 0, "limits": [None, None]}

    def get_major_locator(self) -> Self:
        return self

    def set_params(self, *, integer: bool, min_n_ticks: int = 1) -> None:
        self.chart["integer"] = bool(integer)

    def set_scale(self, scale: str, base: float) -> None:
        if scale not in ("linear", "log"):
            raise ValueError(lacking(f"the scale {scale!r}"))
        self.chart["log"] = float(base) if scale == "log" else 0

    def set_limits(self, low: Any, high: Any) -> None:
        ends = low if isinstance(low, list | tuple) else (low, high)
        self.chart["limits"] = [None if x is None else float(x) for x in ends]


class Axes(_Partial):
    def __init__(self, place: tuple[int, int, int]) -> None:
        self.place, self.xaxis, self.yaxis = place, _Axis(), _Axis()
        self.chart: dict[str, Any] = {"marks": [], "x": self.xaxis.chart, "y": self.yaxis.chart}

    def _add(self, kind: str, x: Any, y: Any, style: dict[str, Any]) -> None:
        y = np.atleast_1d(_array(y))
        x = np.arange(len(y)) if x is None else np.atleast_1d(_array(x))
        if len(x) != len(y) or x.size != len(x) or y.ndim > 2:
            raise ValueError(
                f"x and y must be equally long, but have shapes {x.shape} and {y.shape}"
            )
        places = x.ravel().tolist() if kind == "bar" and x.dtype.kind == "U" else _finite(x)
        for column in y.T if y.ndim == 2 else [y]:
            self.chart["marks"].append({"kind": kind, "x": places, "y": _finite(column), **style})

    def plot(self, *data: Any, **options: Any) -> None:
        """`plot(y)` or `plot(x, y)`, and then perhaps a format."""
        *data, format = data if data and isinstance(data[-1], str) else (*data, "")  # type: ignore[assignment]
        if len(data) not in (1, 2):
            raise TypeError(lacking("plot() with other than y, or x and y"))
        self._add("line", data[0] if len(data) == 2 else None, data[-1], _style(options, format))

    def semilogx(self, *data: Any, base: float = 10, **options: Any) -> None:
        self.set_xscale("log", base=base)
        self.plot(*data, **options)

    def semilogy(self, *data: Any, base: float = 10, **options: Any) -> None:
        self.set_yscale("log", base=base)
        self.plot(*data, **options)

    def loglog(self, *data: Any, base: float = 10, **options: Any) -> None:
        self.set_xscale("log", base=base)
        self.semilogy(*data, base=base, **options)

    def scatter(self, x: Any, y: Any, s: float = 36, **options: Any) -> None:
        self.plot(_array(x).ravel(), _array(y).ravel(), "o", markersize=s**0.5, **options)

    def bar(self, x: Any, height: Any, **options: Any) -> None:
        self._add("bar", x, height, _style(options))

    def imshow(self, image: Any, cmap: str = "viridis", vmin: Any = None, vmax: Any = None) -> Self:
        pixels = _array(image).astype(float)
        if pixels.ndim != 2 or not pixels.size:
            raise TypeError(lacking(f"images of shape {pixels.shape}, rather than (H, W)"))
        if cmap.removesuffix("_r") not in _SCHEMES:
            raise ValueError(lacking(f"the colour map {cmap!r}"))
        known = pixels[np.isfinite(pixels)].tolist() or [0.0]
        low, high = min(known) if vmin is None else vmin, max(known) if vmax is None else vmax
        self.chart["image"] = {
            "shape": pixels.shape, "pixels": _finite(pixels), "cmap": cmap,
            "range": [float(low), float(high)],
        }  # fmt: skip
        return self

    def set(self, **settings: Any) -> None:
        for name, value in settings.items():
            getattr(self, f"set_{name}")(value)

    def set_title(self, label: object) -> None:
        self.chart["title"] = str(label)

    def set_xlabel(self, label: object) -> None:
        self.xaxis.chart["label"] = str(label)

    def set_ylabel(self, label: object) -> None:
        self.yaxis.chart["label"] = str(label)

    def set_xscale(self, value: str, *, base: float = 10) -> None:
        self.xaxis.set_scale(value, base)

    def set_yscale(self, value: str, *, base: float = 10) -> None:
        self.yaxis.set_scale(value, base)

    def set_xlim(self, left: Any = None, right: Any = None) -> None:
        self.xaxis.set_limits(left, right)

    def set_ylim(self, bottom: Any = None, top: Any = None) -> None:
        self.yaxis.set_limits(bottom, top)

    def axis(self, option: str) -> None:
        if option not in ("on", "off"):
            raise ValueError(lacking(f"axis({option!r})"))
        self.chart["bare"] = option == "off"

    def grid(self, visible: bool = True, *, alpha: float = 0.3) -> None:
        self.chart["grid"] = float(alpha) if visible else 0

    def legend(self) -> None:
        self.chart["legend"] = True


class Figure(_Partial):
    """The page fits a figure to its own width, so `figsize` gives only the proportions."""

    def __init__(self, figsize: tuple[float, float] = (6.4, 4), layout: str | None = None) -> None:
        self.axes: list[Axes] = []
        self.chart: dict[str, Any] = {"aspect": float(figsize[1] / figsize[0])}
        self.is_shown = False

    def add_subplot(self, rows: int = 1, columns: int = 1, index: int = 1, **settings: Any) -> Axes:
        if not 1 <= index <= rows * columns:
            raise ValueError(f"a grid of {rows} by {columns} has no place {index}")
        self.axes.append(axes := Axes((int(rows), int(columns), int(index))))
        axes.set(**settings)
        return axes

    def suptitle(self, text: object) -> None:
        self.chart["title"] = str(text)

    def colorbar(self, mappable: Axes, ax: object = None) -> None:
        mappable.chart["colorbar"] = True

    def tight_layout(self) -> None:
        """The page's layout is always tight."""

    def show(self) -> None:
        if self.axes and not self.is_shown:
            panels = [axes.chart | {"place": axes.place} for axes in self.axes]
            output.show("chart", self.chart | {"panels": panels})
        self.is_shown = True
