from __future__ import annotations

import minitorch
from minitorch import Tensor


def _softmax(x: Tensor, *, axis: int) -> Tensor:
    return _log_softmax(x, axis=axis).exp()


def _log_softmax(x: Tensor, *, axis: int) -> Tensor:
    x = x - x.amax(axis, keepdim=True)
    return x - minitorch.log(x.exp().sum(axis, keepdim=True))


def _nll(
    log_probs: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0,
) -> Tensor:
    n, classes = log_probs.shape
    if weight is None:
        weight = log_probs.new_ones(classes)
    ignored = target == ignore_index
    target = target.masked_fill(ignored, 0)
    costs = -log_probs * weight
    losses = (1 - smoothing) * costs[minitorch.arange(n), target] + smoothing * costs.mean(1)
    losses = losses.masked_fill(ignored, 0)
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    return losses.sum() / weight[target].masked_fill(ignored, 0).sum()
