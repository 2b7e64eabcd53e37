from __future__ import annotations

import math
import minitorch
from minitorch import Tensor
from minitorch.autograd.node import Op
from minitorch.nn import init
from minitorch.nn.layers.base import Layer


class Matmul(Op):
    saves = ("x", "y")

    def backward_x(self, grad: Tensor) -> Tensor:
        return minitorch.matmul(grad, self.y.transpose(-1, -2))

    def backward_y(self, grad: Tensor) -> Tensor:
        return (grad.mT @ self.x).mT


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = x @ weight.mT
    if bias is not None:
        out += bias
    return out


class Weighted(Layer):
    def reset_parameters(self) -> None:
        limit = self.weight[0].numel() ** -0.5
        for p in self.parameters():
            init.uniform_(p, -limit, limit)
