"""Checks of users' arguments that many operations share."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from minitorch.autograd.aliasing import stand_alone
from minitorch.autograd.node import compute, is_tensor
from minitorch.backend import Array, devices

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])

Dims: TypeAlias = int | Sequence[int] | None

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}


def public(function: F) -> F:
    """Prepare a function for users to call.

    It accepts NumPy's `axis=` and `keepdims=`, and checks what is annotated as a Tensor. An error
    from within, however deep, comes out with this function's name and the tensors that it got.
    """
    code = inspect.unwrap(function).__code__
    hints = function.__annotations__
    tensors = {name: hint for name, hint in hints.items() if hint in ("Tensor", "Tensor | None")}
    places = [
        item for item in enumerate(code.co_varnames[: code.co_argcount]) if item[1] in tensors
    ]

    def require_tensor(name: str, x: object) -> None:
        if not is_tensor(x) and (x is not None or tensors[name] == "Tensor"):
            raise TypeError(f"{name} must be a Tensor, not {type(x).__name__}; use tensor()")

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        try:
            for i, name in places:
                if i < len(args) and not is_tensor(args[i]):
                    require_tensor(name, args[i])
            for name in tuple(kwargs):
                if name in tensors:
                    require_tensor(name, kwargs[name])
                elif (ours := _NUMPY_NAMES.get(name)) in hints and ours not in kwargs:
                    kwargs[ours] = kwargs.pop(name)
            out = function(*args, **kwargs)
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            _explain(error, function.__name__, _tensors_in(args, kwargs))
            raise
        if is_tensor(out) and out._origin:  # it may be a view of only an intermediate value
            for x in _tensors_in(args, kwargs):
                if x._version is out._version:
                    return out
            stand_alone(out)
        return out

    return cast(F, checked)


def _tensors_in(args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    found: list[Tensor] = []
    for each in (*args, *kwargs.values()):
        found += filter(is_tensor, each if isinstance(each, list | tuple) else [each])
    return found


def _explain(error: Exception, name: str, tensors: list[Tensor]) -> None:
    """Reword an error for the operation `name`. When calls nest, the outermost is the last to."""
    reason = vars(error).setdefault("reason", str(error).removeprefix(f"{name}() "))
    got = " and ".join(x._describe() for x in tensors[:6])
    error.args = (f"{name.lstrip('_')}(): {reason}" + (got and f". Got {got}."),)


def integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def integers(values: Sequence[Any], name: str = "a size") -> tuple[int, ...]:
    """Numbers that may be given either way: `f(2, 3)` or `f((2, 3))`."""
    if len(values) == 1 and isinstance(values[0], list | tuple):
        values = values[0]
    return tuple([value if type(value) is int else integer(value, name) for value in values])


def axis_of(dim: int, ndim: int) -> int:
    """A dimension as a number from 0. A 0-d tensor counts as having one."""
    dim, ndim = integer(dim, "dim"), max(ndim, 1)
    if not -ndim <= dim < ndim:
        raise IndexError(f"dimension {dim} is out of range; expected {-ndim} to {ndim - 1}")
    return dim % ndim


def axes_of(dim: Dims, ndim: int) -> tuple[int, ...]:
    """Some dimensions, in the order given, as numbers from 0. None or () means all of them."""
    if isinstance(dim, bool):
        raise TypeError(f"dim must be an integer, not {dim}; was keepdim={dim} meant?")
    dims = () if dim is None else integers([dim], "dim")
    axes = tuple([axis_of(each, ndim) for each in dims])
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"a dimension appears more than once in {dims}")
    return axes if axes and ndim else tuple(range(ndim))


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape of an elementwise result: align the shapes at the right, and stretch the 1s."""
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for i, size in enumerate(shape, len(result) - len(shape)):
            if result[i] == 1:
                result[i] = size
            elif size not in (1, result[i]):
                raise RuntimeError(
                    f"shapes {' and '.join(str(tuple(each)) for each in shapes)} do not broadcast: "
                    f"aligned at the right, sizes {result[i]} and {size} meet, and must match or "
                    "be 1; reshape or unsqueeze one tensor"
                )
    return tuple(result)


def require_float(x: Tensor) -> None:
    if not x.dtype.is_floating_point:
        raise RuntimeError(f"expected floating-point numbers, not {x.dtype}; call .float() first")


def require_same_dtype(x: Tensor, *others: Tensor | None) -> None:
    for other in others:
        if other is not None and other.dtype is not x.dtype:
            raise RuntimeError(
                f"the tensors must have the same dtype, not {x.dtype} and {other.dtype}; "
                "convert one with .float() or .to(dtype)"
            )


def require_indices(index: Tensor, name: str = "index") -> None:
    if index._array.dtype.kind not in "iu":
        raise RuntimeError(f"{name} must hold integers, not {index.dtype}; call .long() first")


def require_range(
    index: Tensor,
    low: int,
    high: int,
    name: str = "index",
    error: type[Exception] = IndexError,
    ignoring: int | None = None,
) -> None:
    """Check that `low <= index < high`. NumPy would wrap a negative index, and CuPy any index."""

    def is_bad(x: Array) -> Array:
        bad = (x < low) | (x >= high)
        return bad if ignoring is None else bad & (x != ignoring)

    index = index.long()
    if devices.run(lambda x: bool(is_bad(x).any()), index._array):
        first = index[compute(is_bad, index)][0].item()
        raise error(f"{name} {first} is out of range; expected {low} to {high - 1}")
