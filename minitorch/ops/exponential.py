"""Exponentials, logarithms and the functions that are made of them, element by element."""

from __future__ import annotations

import math

from minitorch._tensor import Tensor
from minitorch.autograd import precision
from minitorch.autograd.node import Op
from minitorch.backend import Array, xp
from minitorch.ops.casting import as_float
from minitorch.ops.dispatch import public

__all__ = [
    "cosh", "erf", "exp", "expm1", "log", "log1p", "log2", "log10", "sigmoid", "sinh", "tanh",
]  # fmt: skip


class Exp(Op):
    """out = eˣ;  dx = grad · out"""

    saves = ("out",)

    def forward(self, x: Array) -> Array:
        return xp.exp(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.out


@public
def exp(input: Tensor) -> Tensor:
    """eˣ"""
    return Exp().apply(as_float(input))


class Expm1(Op):
    """out = eˣ - 1;  dx = grad · eˣ"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.expm1(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.x.exp()


@public
def expm1(input: Tensor) -> Tensor:
    """eˣ - 1, accurate where x is tiny."""
    return Expm1().apply(as_float(input))


class Log(Op):
    """out = the logarithm of x to a base;  dx = grad / (x · log base)"""

    saves = ("x",)

    def __init__(self, base: float = math.e) -> None:
        self.base = base

    def forward(self, x: Array) -> Array:
        return {math.e: xp.log, 2: xp.log2, 10: xp.log10}[self.base](x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad / (self.x * math.log(self.base))


@public
def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return Log().apply(as_float(input))


@public
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return Log(2).apply(as_float(input))


@public
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return Log(10).apply(as_float(input))


class Log1p(Op):
    """out = log(1 + x);  dx = grad / (1 + x)"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.log1p(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad / (1 + self.x)


@public
def log1p(input: Tensor) -> Tensor:
    """log(1 + x), accurate where x is tiny."""
    return Log1p().apply(as_float(input))


class Sigmoid(Op):
    """out = 1 / (1 + e⁻ˣ);  dx = grad · out · (1 - out)"""

    saves = ("out",)

    @precision.upcast
    def forward(self, x: Array) -> Array:
        return 1 / (1 + xp.exp(-x))  # for a very negative x, e⁻ˣ = ∞ rightly gives 0

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.out * (1 - self.out)


@public
def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + e⁻ˣ), which squeezes any number into (0, 1).

    It turns a score into a probability, and serves as a gate in an LSTM. Its slope is at most 1/4,
    and almost 0 far from the origin, which is why gradients vanish in a deep stack of sigmoids.

    >>> minitorch.sigmoid(minitorch.tensor([-2.0, 0.0, 2.0]))
    tensor([0.1192, 0.5000, 0.8808])
    """
    return Sigmoid().apply(as_float(input))


class Tanh(Op):
    """out = tanh x;  dx = grad · (1 - out²)"""

    saves = ("out",)

    def forward(self, x: Array) -> Array:
        return xp.tanh(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * (1 - self.out * self.out)


@public
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent, which squeezes any number into (-1, 1)."""
    return Tanh().apply(as_float(input))


class Sinh(Op):
    """out = sinh x;  dx = grad · cosh x"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.sinh(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.x.cosh()


@public
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return Sinh().apply(as_float(input))


class Cosh(Op):
    """out = cosh x;  dx = grad · sinh x"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.cosh(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.x.sinh()


@public
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return Cosh().apply(as_float(input))


class Erf(Op):
    """out = erf x;  dx = grad · 2/√π · exp(-x²)"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.erf(x)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * (2 / math.sqrt(math.pi)) * (-(self.x**2)).exp()


@public
def erf(input: Tensor) -> Tensor:
    """The error function: 2/√π times the integral of exp(-t²) from 0 to x."""
    return Erf().apply(as_float(input))
