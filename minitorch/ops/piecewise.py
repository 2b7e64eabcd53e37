"""Functions with a corner or a jump. At the corner itself, each follows PyTorch's convention."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, overload

from minitorch.autograd.node import Op, is_tensor
from minitorch.backend import Array, devices, dtypes, xp
from minitorch.ops.casting import Operand, constant, promote, promote_exactly
from minitorch.ops.checks import broadcast_shapes, public

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = [
    "abs", "ceil", "clamp", "clip", "floor", "masked_fill", "maximum", "minimum", "nan_to_num",
    "relu", "round", "sign", "trunc", "where",
]  # fmt: skip


class Keep(Op):
    """out = x where y is not 0, else 0;  dx = grad where y is not 0, else 0;  dy = 0

    This is not `x * y`, which would turn an infinity that is to be dropped into NaN.
    """

    saves = ("y",)

    def forward(self, x: Array, y: Array) -> Array:
        return xp.keep(x, y)

    def backward_x(self, grad: Tensor) -> Tensor:
        return Keep().apply(grad, self.y)

    def backward_y(self, grad: Tensor) -> Tensor:
        return self.filled(0)


class Where(Op):
    """out = x where the mask is true, else y;  each of dx and dy = grad where it was chosen"""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask.clone()  # a mask has no gradient, so it is an option and not an input

    def forward(self, x: Array, y: Array) -> Array:
        return devices.run(xp.where, self.mask._array, x, y)

    def backward_x(self, grad: Tensor) -> Tensor:
        return Keep().apply(grad, self.mask)

    def backward_y(self, grad: Tensor) -> Tensor:
        return Keep().apply(grad, ~self.mask)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
@public
def where(
    condition: Tensor, input: Operand | None = None, other: Operand | None = None
) -> Tensor | tuple[Tensor, ...]:
    """`input` where the condition holds, else `other`. With neither: the indices where it holds."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if input is None or other is None:
        raise TypeError("give both of input and other, or neither")
    if condition.dtype is not dtypes.bool_:
        raise RuntimeError(f"the mask must hold bools, not {condition.dtype}; try mask.bool()")
    x, y = promote_exactly(input, other)
    broadcast_shapes(condition.shape, x.shape, y.shape)
    return Where(condition).apply(x, y)


@public
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where the mask is true, else `input`."""
    if is_tensor(value) and value.ndim:
        raise RuntimeError("value must be a number or a 0-d tensor; where() takes any tensor")
    return where(mask, constant(value, input.dtype, exact=True), input)


class Relu(Op):
    """out = max(x, 0);  dx = grad where out > 0, else 0"""

    saves = ("out",)

    def forward(self, x: Array) -> Array:
        return xp.positive_part(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return Keep().apply(grad, self.out)


@public
def relu(input: Tensor) -> Tensor:
    """max(x, 0)"""
    return Relu().apply(input)


class Abs(Op):
    """out = |x|;  dx = grad · sign x"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.absolute(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.x.sign()


@public
def abs(input: Tensor) -> Tensor:
    """|x|"""
    return Abs().apply(input)


class Extreme(Op):
    """out = the larger of x and y, or the smaller;  the winner gets grad, and a tie halves it"""

    saves = ("x", "y")

    def __init__(self, largest: bool) -> None:
        self.largest = largest

    def forward(self, x: Array, y: Array) -> Array:
        return xp.maximum(x, y) if self.largest else xp.minimum(x, y)

    def backward_x(self, grad: Tensor) -> Tensor:
        return self.share(grad, self.x, self.y)

    def backward_y(self, grad: Tensor) -> Tensor:
        return self.share(grad, self.y, self.x)

    def share(self, grad: Tensor, mine: Tensor, other: Tensor) -> Tensor:
        lost = mine < other if self.largest else mine > other
        return where(mine == other, grad / 2, grad).masked_fill(lost, 0)


@public
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair of elements."""
    return Extreme(largest=True).apply(*promote(input, other))


@public
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair of elements."""
    return Extreme(largest=False).apply(*promote(input, other))


class Clamp(Extreme):
    """out = x, held to one side of the bound y;  dx = grad where x is within it, dy = the rest"""

    def backward_x(self, grad: Tensor) -> Tensor:
        return Keep().apply(grad, self.x >= self.y if self.largest else self.x <= self.y)

    def backward_y(self, grad: Tensor) -> Tensor:
        return Keep().apply(grad, self.x < self.y if self.largest else self.x > self.y)


@public
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Raise what is below `min` to it, then lower what is above `max` to it."""
    if min is None and max is None:
        raise RuntimeError("give at least one of min and max")
    if min is not None:
        input = Clamp(largest=True).apply(*promote_exactly(input, min))
    if max is not None:
        input = Clamp(largest=False).apply(*promote_exactly(input, max))
    return input


@public
def clip(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`clamp`, under NumPy's name."""
    return clamp(input, min, max)


@public
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities; by default with 0 and the dtype's largest numbers."""
    if not input.is_floating_point():
        return input.clone()
    largest = dtypes.finfo(input.dtype).max
    return (
        input.masked_fill(input.isnan(), nan or 0)
        .masked_fill(input == math.inf, largest if posinf is None else posinf)
        .masked_fill(input == -math.inf, -largest if neginf is None else neginf)
    )


class Staircase(Op):
    """out = a function of x that is flat between its jumps;  dx = 0"""

    def __init__(self, function: Callable[[Array], Array]) -> None:
        self.function = function

    def forward(self, x: Array) -> Array:
        return self.function(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return self.filled(0)


def _rounded(function: Callable[[Array], Array], x: Tensor) -> Tensor:
    return Staircase(function).apply(x) if x.is_floating_point() else x.clone()


@public
def floor(input: Tensor) -> Tensor:
    """Round down."""
    return _rounded(xp.floor, input)


@public
def ceil(input: Tensor) -> Tensor:
    """Round up."""
    return _rounded(xp.ceil, input)


@public
def trunc(input: Tensor) -> Tensor:
    """Round toward 0."""
    return _rounded(xp.trunc, input)


@public
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to the nearest number of so many decimals; a half goes to the even neighbour."""
    if decimals and not input.is_floating_point():
        raise RuntimeError("decimals needs floating-point numbers; call .float() first")
    return _rounded(lambda x: xp.around(xp.widen(x), decimals).astype(x.dtype), input)


@public
def sign(input: Tensor) -> Tensor:
    """1 for a positive number, -1 for a negative one, and 0 for 0 or NaN."""
    return Staircase(lambda x: ((x > 0).astype("int8") - (x < 0)).astype(x.dtype)).apply(input)
