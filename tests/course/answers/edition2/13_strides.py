from __future__ import annotations

import math
import minitorch
from minitorch import Tensor
from minitorch.autograd.node import Op
from minitorch.backend import Array
from minitorch.backend import xp


def _infer_size(sizes: tuple[int, ...], count: int) -> tuple[int, ...]:
    if sizes.count(-1) > 1:
        raise RuntimeError("only one size may be -1")
    known = math.prod(size for size in sizes if size != -1)
    shape = tuple(count // known if size == -1 else size for size in sizes)
    if math.prod(shape) != count:
        raise RuntimeError("the sizes do not fit")
    return shape


class Permute(Op):
    def forward(self, x: Array) -> Array:
        return xp.as_strided(x, [x.shape[a] for a in self.axes], [x.strides[a] for a in self.axes])

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad.permute([self.axes.index(j) for j in range(grad.ndim)])


class Diagonal(Op):
    def forward(self, x: Array) -> Array:
        *front, down, right = x.strides
        return xp.as_strided(x, x.shape[:-1], [*front, down + right])


class Expand(Op):
    def forward(self, x: Array) -> Array:
        strides = [0] * len(self.new_shape)
        for i in range(1, x.ndim + 1):
            if x.shape[-i] == self.new_shape[-i]:
                strides[-i] = x.strides[-i]
        return xp.as_strided(x, self.new_shape, strides)


class Unfold(Op):
    def forward(self, x: Array) -> Array:
        shape, strides = [*x.shape, self.size], [*x.strides, x.strides[self.axis]]
        shape[self.axis] = (shape[self.axis] - self.size) // self.step + 1
        strides[self.axis] *= self.step
        return xp.as_strided(x, shape, strides)
