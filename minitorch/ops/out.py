"""The `out=` argument, which every operation takes: write the result to a tensor that exists.

The result is computed as usual and then copied, so this saves neither time nor memory.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from minitorch._tensor import Tensor
from minitorch.autograd.in_place import check_writable, write
from minitorch.autograd.modes import modes
from minitorch.autograd.views import view_info
from minitorch.backend import dtypes


def call_with_out(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Call an operation without `kwargs["out"]`, and then store its results there."""
    out = kwargs.pop("out")
    if out is None:
        return function(*args, **kwargs)
    name = function.__name__
    targets = list(out) if isinstance(out, list | tuple) else [out]
    if name.endswith("_"):
        raise TypeError(f"{name}(): this works in place, so it takes no out=")
    if not all(isinstance(target, Tensor) for target in targets):
        raise TypeError(f"{name}(): out must be a tensor, or a tuple with one for each result")
    if "options" in function.__annotations__ and targets:  # a factory, such as zeros
        kwargs = {"dtype": targets[0].dtype, "device": targets[0].device} | kwargs

    result = function(*args, **kwargs)
    results = list(result) if isinstance(result, tuple) else [result]
    if len(results) != len(targets) or not all(isinstance(x, Tensor) for x in results):
        count = sum(isinstance(x, Tensor) for x in results)
        raise TypeError(f"{name}(): out has {len(targets)} tensors, but the result has {count}")
    for target, value in zip(targets, results, strict=True):  # all of them, before any is changed
        _check(name, target, value)
    for target, value in zip(targets, results, strict=True):
        if target.shape != value.shape:
            target.data = target.new_empty(value.shape)
        write(target, value)
    if isinstance(result, Tensor):
        return targets[0]
    return getattr(type(result), "_make", tuple)(targets)


def _check(name: str, target: Tensor, value: Tensor) -> None:
    if modes.grad and (value.requires_grad or target.requires_grad):
        raise RuntimeError(
            f"{name}(): out= does not record a gradient, but a tensor here requires one; assign "
            "the result instead, or use no_grad()"
        )
    if not dtypes.can_cast(value.dtype, target.dtype) or value.device is not target.device:
        raise RuntimeError(
            f"{name}(): {value._describe()} cannot be stored in {target._describe()}"
        )
    if target.shape != value.shape and target.numel():
        old, new = tuple(target.shape), tuple(value.shape)
        if view_info(target):  # it would leave its base, which would then not get the result
            raise RuntimeError(f"{name}(): out is a view of shape {old}, but the result is {new}")
        warnings.warn(f"{name}(): out has shape {old}, and is resized to {new}", stacklevel=4)
    check_writable(target)
