from __future__ import annotations

import math
import minitorch
from minitorch import Tensor
from minitorch.autograd.node import Op
from minitorch.nn import init


class Matmul(Op):
    saves_for_x = ("y",)
    saves_for_y = ("x",)

    def backward_x(self, grad: Tensor) -> Tensor:
        return minitorch.matmul(grad, self.y.transpose(-1, -2))

    def backward_y(self, grad: Tensor) -> Tensor:
        return (grad.mT @ self.x).mT


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = x @ weight.mT
    if bias is not None:
        out += bias
    return out


def init_weights(weight: Tensor, bias: Tensor | None) -> None:
    limit = weight[0].numel() ** -0.5
    for p in weight, bias:
        if p is not None:
            init.uniform_(p, -limit, limit)
