from __future__ import annotations

import minitorch
from minitorch import Tensor
from minitorch.kernels.windows import Window
from minitorch.nn.functional import pad


def windows(x: Tensor, window: Window, fill: float = 0) -> Tensor:
    (top, left), (bottom, right) = window.before, window.after
    x = pad(x, (left, right, top, bottom), value=fill)
    (height, width), (down, across) = window.span, window.stride
    dy, dx = window.dilation
    rows = []
    for i in range(0, x.shape[2] - height + 1, down):
        starts = range(0, x.shape[3] - width + 1, across)
        row = [x[:, :, i : i + height : dy, j : j + width : dx] for j in starts]
        rows.append(minitorch.stack(row, 2))
    return minitorch.stack(rows, 2)


def _convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, *, window: Window, groups: int
) -> Tensor:
    parts = []
    patches = windows(x, window).chunk(groups, 1)
    for group, filters in zip(patches, weight.chunk(groups, 0), strict=True):
        parts.append(group.permute(0, 2, 3, 1, 4, 5).flatten(3) @ filters.flatten(1).T)
    out = minitorch.cat(parts, 3).permute(0, 3, 1, 2)
    if bias is not None:
        out = out + bias.reshape(-1, 1, 1)
    return out
