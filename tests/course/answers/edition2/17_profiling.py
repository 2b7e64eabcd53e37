from __future__ import annotations

import math
import minitorch
from collections.abc import Sequence
from minitorch import Tensor
from minitorch.kernels.windows import Window
from minitorch.nn.windows import windows
from minitorch.profiler.events import FunctionEvent


def self_times(events: Sequence[FunctionEvent]) -> list[float]:
    return [
        event.cpu_time_total - sum(each.cpu_time_total for each in events if each.parent is event)
        for event in events
    ]


def convolution_flops(output: Sequence[int], weight: Sequence[int]) -> int:
    return 2 * math.prod([*output, *weight[1:]])


def backward_flops(forward: int, needed: Sequence[bool]) -> int:
    return forward * needed[0] + forward * needed[1]


def im2col(x: Tensor, window: Window) -> Tensor:
    patches = windows(x, window)
    n, c, rows, columns, kh, kw = patches.shape
    return patches.permute(0, 1, 4, 5, 2, 3).reshape(n, c * kh * kw, rows * columns)
