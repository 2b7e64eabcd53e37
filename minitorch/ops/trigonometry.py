"""The circular functions and their inverses, element by element. Angles are in radians."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.autograd.node import Op
from minitorch.backend import Array, xp
from minitorch.ops.casting import as_float
from minitorch.ops.dispatch import public

__all__ = ["acos", "asin", "atan", "cos", "sin", "tan"]


class Sin(Op):
    """out = sin x;  dx = grad · cos x"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.sin(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.x.cos()


@public
def sin(input: Tensor) -> Tensor:
    """The sine."""
    return Sin().apply(as_float(input))


class Cos(Op):
    """out = cos x;  dx = -grad · sin x"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.cos(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return -grad * self.x.sin()


@public
def cos(input: Tensor) -> Tensor:
    """The cosine."""
    return Cos().apply(as_float(input))


class Tan(Op):
    """out = tan x;  dx = grad · (1 + out²)"""

    saves = ("out",)

    def forward(self, x: Array) -> Array:
        return xp.tan(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * (1 + self.out**2)


@public
def tan(input: Tensor) -> Tensor:
    """The tangent."""
    return Tan().apply(as_float(input))


class Asin(Op):
    """out = arcsin x;  dx = grad / √(1 - x²)"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.arcsin(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad / (1 - self.x**2).sqrt()


@public
def asin(input: Tensor) -> Tensor:
    """The inverse sine."""
    return Asin().apply(as_float(input))


class Acos(Op):
    """out = arccos x;  dx = -grad / √(1 - x²)"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.arccos(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return -grad / (1 - self.x**2).sqrt()


@public
def acos(input: Tensor) -> Tensor:
    """The inverse cosine."""
    return Acos().apply(as_float(input))


class Atan(Op):
    """out = arctan x;  dx = grad / (1 + x²)"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.arctan(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad / (1 + self.x**2)


@public
def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""
    return Atan().apply(as_float(input))
