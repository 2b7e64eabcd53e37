"""Softmax, its logarithm, and the cross-entropy loss."""

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import sum_along


def softmax(x: Array, *, axis: int) -> Result:
    """out = eˣ / Σ eˣ;  dx = out · (grad - Σ grad · out)"""
    out = x - x.max(axis, keepdims=True)
    xp.exp(out, out=out)
    out /= sum_along(out, axis)

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx = grad * out
        dx -= out * sum_along(dx, axis)
        return [dx]

    return out, backward


def log_softmax(x: Array, *, axis: int) -> Result:
    """out = x - log Σ eˣ;  dx = grad - softmax(x) · Σ grad"""
    out = x - x.max(axis, keepdims=True)
    out -= xp.log(sum_along(xp.exp(out), axis))

    def backward(grad: Array, needed: Needed) -> list[Array]:
        return [grad - xp.exp(out) * sum_along(grad, axis)]

    return out, backward


def cross_entropy(
    logits: Array, target: Array, weight: Array, *, ignore_index: int, reduction: str
) -> Result:
    """out = -log softmax(logits)[target];  dlogits = grad · (softmax(logits) - one_hot(target)),
    over the batch's size if out is a mean
    """
    counted = target != ignore_index
    labels = target * counted  # an ignored sample takes class 0, at a weight of 0
    picked = xp.arange(len(logits), like=logits), labels
    weights = counted.astype(logits.dtype) if weight is None else weight[labels] * counted
    exps = logits - logits.max(1, keepdims=True)
    scores = exps[picked]
    totals = xp.exp(exps, out=exps).sum(1)
    losses = xp.keep((xp.log(totals) - scores) * weights, counted)
    divisor = weights.sum() if reduction == "mean" else 1

    def backward(grad: Array, needed: Needed) -> list[Array]:
        scale = xp.keep(weights * (grad / divisor), counted)
        dlogits = exps * (scale / totals)[:, None]
        dlogits[picked] -= scale
        return [dlogits, None, None]

    return losses if reduction == "none" else losses.sum() / divisor, backward
