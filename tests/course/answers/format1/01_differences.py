from __future__ import annotations

import itertools
import minitorch
from collections.abc import Callable
from minitorch import Tensor


def _slope(f: Callable[[], Tensor], x: Tensor, index: tuple[int, ...], eps: float) -> Tensor:
    start = x[index].item()
    x[index] = start + eps
    up = f().clone()
    x[index] = start - eps
    down = f().clone()
    x[index] = start
    return (up - down) / (2 * eps)


def _jacobian(f: Callable[[], Tensor], x: Tensor, eps: float) -> Tensor:
    indices = itertools.product(*[range(n) for n in x.shape])
    columns = [_slope(f, x, index, eps) for index in indices]
    return minitorch.stack(columns, -1).reshape(f().shape + x.shape)
