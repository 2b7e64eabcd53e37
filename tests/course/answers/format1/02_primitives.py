from __future__ import annotations

import minitorch
from minitorch import Tensor
from minitorch.autograd.node import Op
from minitorch.backend import Array
from minitorch.backend import xp


class Mul(Op):
    saves = ("x", "y")

    def forward(self, x: Array, y: Array) -> Array:
        return xp.multiply(x, y)

    def backward_x(self, grad: Tensor) -> Tensor:
        return self.y * grad

    def backward_y(self, grad: Tensor) -> Tensor:
        return self.x * grad


class Div(Op):
    saves = ("x", "y")

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * self.y**-1

    def backward_y(self, grad: Tensor) -> Tensor:
        return -self.x / self.y**2 * grad


class Sigmoid(Op):
    saves = ("out",)

    def forward(self, x: Array) -> Array:
        return (1 + xp.tanh(x / 2)) / 2

    def backward_x(self, grad: Tensor) -> Tensor:
        return (self.out - self.out**2) * grad
