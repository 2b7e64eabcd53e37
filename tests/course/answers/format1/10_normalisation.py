from __future__ import annotations

import minitorch
from minitorch import Tensor


def _layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float, center: bool
) -> Tensor:
    if center:
        y = (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True, correction=0) + eps).sqrt()
    else:
        y = x * ((x**2).mean(-1, keepdim=True) + eps) ** -0.5
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    var: Tensor | None,
    *,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    last = x.transpose(1, -1)
    if mean is None:
        rows = last.reshape(-1, x.shape[1])
        mean = rows.mean(0)
        var = ((rows - mean) ** 2).mean(0)
    y = (last - mean) / minitorch.sqrt(var + eps)
    if weight is not None:
        y = y * weight
    if bias is not None:
        y = y + bias
    return y.transpose(1, -1), mean.detach(), var.detach()


def _move_toward(running: Tensor, new: Tensor, momentum: float) -> None:
    running.copy_((1 - momentum) * running + momentum * new)
