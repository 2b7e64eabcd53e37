"""Losses that compare a prediction with numbers, probabilities or other vectors.

The functions come first, and then the same as layers. `reduction` is "mean", "sum", or "none" for
the loss of each element or sample. The losses for choosing a class are in `classification.py`.
"""

from __future__ import annotations

import warnings

from minitorch._tensor import Tensor
from minitorch.autograd.node import Op
from minitorch.autograd.precision import widen
from minitorch.backend import Array, xp
from minitorch.nn.activation import logsigmoid
from minitorch.nn.distance import pairwise_distance
from minitorch.nn.layer import Layer
from minitorch.ops.checks import broadcast_shapes, require_float
from minitorch.ops.dispatch import public

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss",
    "MSELoss", "SmoothL1Loss", "TripletMarginLoss", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "cosine_embedding_loss", "huber_loss", "kl_div", "l1_loss",
    "mse_loss", "smooth_l1_loss", "triplet_margin_loss",
]  # fmt: skip


def require_reduction(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    return reduction


def reduce(losses: Tensor, reduction: str, weights: Tensor | None = None) -> Tensor:
    """With weights, which the losses already include, the mean divides by their sum."""
    if require_reduction(reduction) == "mean":
        return losses.mean() if weights is None else losses.sum() / weights.sum()
    return losses.sum() if reduction == "sum" else losses


def times_log(factor: Tensor, log: Tensor) -> Tensor:
    """`factor * log`, where 0 · log 0 counts as 0."""
    return factor * log.masked_fill((factor == 0) & log.isinf(), 0)


def _warn_if_broadcast(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        shape = broadcast_shapes(input.shape, target.shape)
        warnings.warn(
            f"the target's shape {tuple(target.shape)} differs from the input's "
            f"{tuple(input.shape)}, so they broadcast to {shape}, which is likely a mistake; "
            "reshape one",
            stacklevel=5,
        )


def _errors(input: Tensor, target: Tensor) -> Tensor:
    _warn_if_broadcast(input, target)
    return input - target


@public
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """(input - target)²"""
    return reduce(_errors(input, target) ** 2, reduction)


@public
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """|input - target|"""
    return reduce(_errors(input, target).abs(), reduction)


def _huber(errors: Tensor, delta: float) -> Tensor:
    near = errors.clamp(-delta, delta)
    return near * (errors - near / 2)


@public
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """½ error² up to an error of `delta`, and then a straight line, so outliers count less."""
    if not delta > 0:
        raise RuntimeError(f"delta must be above 0, not {delta}")
    return reduce(_huber(_errors(input, target), delta), reduction)


@public
def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """The Huber loss with a delta of `beta`, divided by `beta`. With a beta of 0, the L1 loss."""
    if not beta >= 0:
        raise RuntimeError(f"beta cannot be negative, as {beta} is")
    errors = _errors(input, target)
    return reduce(_huber(errors, beta) / beta if beta else errors.abs(), reduction)


class BinaryCrossEntropy(Op):
    """out = -y · log x - (1 - y) · log(1 - x);  dx = grad · (x - y) / (x · (1 - x)),
    dy = grad · (log(1 - x) - log x)

    The logarithms stop at -100 and the divisor at 1e-12, so that x = 0 and x = 1 stay finite.
    """

    saves = ("x", "y")

    def forward(self, x: Array, y: Array) -> Array:
        return -y * xp.maximum(xp.log(x), -100) - (1 - y) * xp.maximum(xp.log1p(-x), -100)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad * (self.x - self.y) / (self.x * (1 - self.x)).clamp(min=1e-12)

    def backward_y(self, grad: Tensor) -> Tensor:
        return grad * ((-self.x).log1p().clamp(min=-100) - self.x.log().clamp(min=-100))


def _binary_target(input: Tensor, target: Tensor, *weights: Tensor | None) -> Tensor:
    require_float(input)
    if input.shape != target.shape:
        raise ValueError("the target must have the input's shape; squeeze() or unsqueeze() one")
    for weight in weights:
        if weight is not None:
            weight.expand(input.shape)  # raises unless it fits
    return target.to(input.dtype)


@public
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """-target · log input - (1 - target) · log(1 - input), for probabilities."""
    target = _binary_target(input, target, weight)
    # A GPU would stall to report this. There, a bad input gives a loss of NaN.
    if not input.is_cuda and any((~((x >= 0) & (x <= 1))).any() for x in (input, target)):
        raise RuntimeError(
            "the input and the target must be from 0 to 1; for logits, use "
            "binary_cross_entropy_with_logits or BCEWithLogitsLoss"
        )
    losses = BinaryCrossEntropy().apply(widen(input), widen(target)).to(input.dtype)
    return reduce(losses if weight is None else losses * weight, reduction)


@public
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), accurate for any logits.

    `pos_weight` scales the term for positive targets, to make up for their being rare.
    """
    target = _binary_target(input, target, weight, pos_weight)
    positive = target if pos_weight is None else target * pos_weight
    losses = -times_log(positive, logsigmoid(input)) - times_log(1 - target, logsigmoid(-input))
    return reduce(losses if weight is None else losses * weight, reduction)


@public
def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """target · (log target - input), for an input of log-probabilities.

    The reduction "batchmean" gives the true divergence: the sum, over the size of the batch.
    """
    _warn_if_broadcast(input, target)
    p = target.exp() if log_target else target
    log_p = target if log_target else target.masked_fill(target == 0, 1).log()
    losses = times_log(p, log_p) - times_log(p, input)
    if reduction == "batchmean":
        return losses.sum() / (len(input) if input.ndim else 1)
    return reduce(losses, reduction)


@public
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """1 - cos for pairs whose target is 1, and max(0, cos - margin) where it is -1."""
    if target.ndim > 1 or {input1.ndim, input2.ndim} != {target.ndim + 1}:
        raise RuntimeError("expected inputs of shape (N, D) and a target of shape (N,)")
    lengths = (((input1**2).sum(-1) + 1e-12) * ((input2**2).sum(-1) + 1e-12)).sqrt()
    cos = (input1 * input2).sum(-1) / lengths
    return reduce(
        (1 - cos) * (target == 1) + (cos - margin).clamp(min=0) * (target == -1), reduction
    )


@public
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    """max(0, d(anchor, positive) - d(anchor, negative) + margin).

    With `swap`, the negative's distance is to whichever of the other two is nearer.
    """
    if not margin > 0:
        raise ValueError(f"margin must be above 0, not {margin}")
    far = pairwise_distance(anchor, negative, p, eps)
    far = far.minimum(pairwise_distance(positive, negative, p, eps)) if swap else far
    return reduce(
        (pairwise_distance(anchor, positive, p, eps) - far + margin).clamp(min=0), reduction
    )


class _Loss(Layer):
    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = require_reduction(reduction)


class _WeightedLoss(_Loss):
    def __init__(self, weight: Tensor | None = None, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.register_buffer("weight", weight)


class MSELoss(_Loss):
    """(input - target)²"""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """|input - target|"""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return l1_loss(input, target, reduction=self.reduction)


class HuberLoss(_Loss):
    """½ error² up to an error of `delta`, and a straight line from there."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return huber_loss(input, target, self.reduction, self.delta)


class SmoothL1Loss(_Loss):
    """The Huber loss with a delta of `beta`, divided by `beta`."""

    def __init__(self, *, reduction: str = "mean", beta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.beta = beta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class BCELoss(_WeightedLoss):
    """-target · log input - (1 - target) · log(1 - input), for probabilities."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """A sigmoid and `BCELoss` in one, which stays accurate where the two apart do not."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, reduction=reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class KLDivLoss(Layer):
    """target · (log target - input). The reduction "batchmean" gives the true divergence."""

    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        self.reduction = reduction if reduction == "batchmean" else require_reduction(reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class CosineEmbeddingLoss(_Loss):
    """Turns pairs with a target of 1 toward each other, and those with -1 apart."""

    def __init__(self, margin: float = 0.0, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.margin = margin

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return cosine_embedding_loss(input1, input2, target, self.margin, reduction=self.reduction)


class TripletMarginLoss(_Loss):
    """Wants each anchor nearer to its positive than to its negative, by at least the margin."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.margin, self.p, self.eps, self.swap = margin, p, eps, swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        settings = self.margin, self.p, self.eps, self.swap
        return triplet_margin_loss(anchor, positive, negative, *settings, reduction=self.reduction)
