"""Putting into an error which layer of a model failed, what it expected and what it got."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Sequence
from typing import Any

from minitorch._tensor import Tensor
from minitorch.autograd import debug
from minitorch.backend import host

_BREAK = "\n  in "  # what is added to a message starts with this
_CONVERT = "convert it first, as with minitorch.tensor(array, dtype=minitorch.float32)"


def explain_errors_of(kind: Any) -> None:
    """Wrap `Module.__call__`, which itself stays as short as a reader would hope."""
    call = kind.__call__

    @functools.wraps(call)
    def explaining_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return call(self, *args, **kwargs)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            if any(map(host.is_array, (*args, *kwargs.values()))):
                _blame_numpy(error, self)
            _add_layer(error)
            raise

    kind.__call__ = explaining_call


def _is_built_in(module: Any) -> bool:
    """Whether this is one of our layers. An image transform is not, since it may take an array."""
    home = getattr(getattr(module, "forward", None), "__module__", "")
    return home.startswith("minitorch.") and not home.startswith("minitorch.vision.transforms")


def _blame_numpy(error: Exception, module: Any) -> None:
    """A module of the user's may take arrays on purpose, so its error only gains a note."""
    if _CONVERT in str(error) or any(_CONVERT in note for note in vars(error).get("__notes__", ())):
        return
    name = type(module).__name__
    if _is_built_in(module) and not any(module.children()):
        hint = _CONVERT.replace("float32", "int64") if "Embedding" in name else _CONVERT
        raise TypeError(f"{name} needs a tensor, and got a NumPy array; {hint}") from None
    if "NumPy array" not in str(error):
        error.add_note(f"{name} was given a NumPy array. If it needs a tensor, {_CONVERT}.")


def _add_layer(error: Exception) -> None:
    """Add to an error's message which layer failed, and the shapes of that layer's inputs.

    Each module that the error passes through does this anew, so the path is from the outermost one.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    raiser = frames[-1].f_code.co_filename
    is_ours = "reason" in vars(error) or debug.is_ours(raiser)  # @public leaves a reason
    if not is_ours or isinstance(error, AttributeError) or error.args != (str(error),):
        return
    calls = [frame.f_locals for frame in frames if frame.f_code is frames[0].f_code]
    model, layer = calls[0]["self"], calls[-1]["self"]
    inputs = *calls[-1]["args"], *calls[-1]["kwargs"].values()
    shapes = [tuple(x.shape) for x in inputs if isinstance(x, Tensor)]
    expected = _expected_shape(layer, shapes[0]) if shapes and _is_built_in(layer) else None
    if layer is model and expected is None:
        return

    path = _path(model, layer)
    place = f"layer {path} of {type(model).__name__}, " if path else ""
    lines = [f"{place}{type(layer).__name__}({' '.join(layer.extra_repr().split())})"]
    if expected:
        lines.append(f"expected an input of shape {expected}, but got {shapes[0]}")
    elif shapes:
        lines.append(f"which was given shape {' and '.join(map(str, shapes))}")
    error.args = (str(error).partition(_BREAK)[0] + _BREAK + "\n  ".join(lines),)


def _path(model: Any, layer: Any) -> str:
    try:
        return next((path for path, module in model.named_modules() if module is layer), "")
    except AttributeError:  # some module did not call super().__init__(), as the error may say
        return ""


def _expected_shape(layer: Any, shape: tuple[int, ...]) -> str | None:
    """The shape that a built-in layer takes, such as "(N, 3, H, W)", unless `shape` is one."""
    sizes, name = vars(layer), type(layer).__name__
    pattern: Sequence[int | str]
    if "in_channels" in sizes and "kernel_size" in sizes:
        pattern = ["N", layer.in_channels, *_SPACE[len(layer.kernel_size)]]
        shape = (1, *shape) if len(shape) == len(pattern) - 1 else shape  # one without a batch
    elif channels := sizes.get("num_features") or sizes.get("num_channels"):
        pattern = ["N", channels, *{"2d": _SPACE[2], "3d": _SPACE[3]}.get(name[-2:], ["..."])]
    elif "normalized_shape" in sizes:
        pattern = ["...", *layer.normalized_shape]
    elif size := sizes.get("in_features") or sizes.get("input_size") or sizes.get("embed_dim"):
        pattern = ["...", size]
    else:
        return None
    return None if _fits(shape, pattern) else f"({', '.join(map(str, pattern))})"


_SPACE = {1: ["L"], 2: ["H", "W"], 3: ["D", "H", "W"]}


def _fits(shape: tuple[int, ...], pattern: Sequence[int | str]) -> bool:
    """A letter stands for any size, and "..." at either end for any number of dimensions."""
    if pattern[0] == "...":
        shape, pattern = shape[1 - len(pattern) :], pattern[1:]
    elif pattern[-1] == "...":
        shape, pattern = shape[: len(pattern) - 1], pattern[:-1]
    return len(shape) == len(pattern) and all(
        isinstance(wanted, str) or wanted == size
        for wanted, size in zip(pattern, shape, strict=True)
    )
