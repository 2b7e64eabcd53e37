"""The largest of each group of rows. Their sum needs no primitive: it is a write that adds."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from minitorch.autograd.aliasing import write
from minitorch.autograd.node import Op
from minitorch.backend import Array, xp
from minitorch.ops.indexing import take

if TYPE_CHECKING:
    from minitorch._tensor import Tensor


class GroupMax(Op):
    """out[g] = the largest x[i] with index[i] = g, or -∞;  dx = grad, shared among the largest"""

    saves = ("x", "out")

    def __init__(self, index: Array, groups: int) -> None:
        self.index, self.groups = (index,), groups

    def forward(self, x: Array) -> Array:
        out = xp.full((self.groups, *x.shape[1:]), -math.inf, like=x)
        xp.maximum_at(out, self.index, x)
        return out

    def backward_x(self, grad: Tensor) -> Tensor:
        largest = (self.x == take(self.out, self.index)).to(grad.dtype)
        ties = write(grad.new_zeros(grad.shape), largest, self.index, accumulate=True)
        return take(grad, self.index) * largest / take(ties, self.index)
