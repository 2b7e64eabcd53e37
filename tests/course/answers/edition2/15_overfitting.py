from __future__ import annotations

import math
import minitorch
from collections.abc import Sequence
from minitorch import Tensor
from minitorch.kernels.windows import Window
from minitorch.nn.windows import windows


def _max_pool(x: Tensor, *, window: Window) -> Tensor:
    return windows(x, window, -math.inf).amax((-2, -1))


def _avg_pool(x: Tensor, divisor: Tensor, *, window: Window) -> Tensor:
    return windows(x, window).sum(-1).sum(-1) / divisor


def dropout_mask(x: Tensor, p: float, shape: Sequence[int]) -> Tensor:
    if p == 1:
        return x.new_zeros(shape)
    return (minitorch.rand(shape, device=x.device) > p).to(x.dtype) / (1 - p)


def _drop(x: Tensor, p: float, training: bool, inplace: bool, shape: Sequence[int]) -> Tensor:
    if not training:
        return x
    if inplace:
        return x.mul_(dropout_mask(x, p, shape))
    return dropout_mask(x, p, shape) * x
