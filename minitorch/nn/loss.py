"""Losses that compare a prediction with numbers, probabilities or other vectors.

The functions come first, and then the same as layers. `reduction` is "mean", "sum", or "none" for
the loss of each element or sample. The losses for choosing a class are in `classification.py`.
"""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from minitorch._tensor import Tensor
from minitorch._tree import tree_map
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


F = TypeVar("F", bound=Callable[..., Any])


def in_float32(loss: F) -> F:
    """Make a loss compute half-precision inputs in float32, and round only its result.

    The square of an error of 300 overflows float16, although a mean that includes it may not.
    """

    @functools.wraps(loss)
    def widened(*args: Any, **kwargs: Any) -> Any:
        given = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
        if not any(x.dtype.is_low_precision for x in given):
            return loss(*args, **kwargs)
        wide_args, wide_kwargs = tree_map(
            lambda x: widen(x) if isinstance(x, Tensor) else x, (args, kwargs)
        )
        result = loss(*wide_args, **wide_kwargs)
        floats = {x.dtype for x in given if x.is_floating_point()}
        return result.to(floats.pop()) if len(floats) == 1 else result  # a mixture stays wide

    return cast(F, widened)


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
            stacklevel=_callers_level(),
        )


def _callers_level() -> int:
    """The `stacklevel` at which a warning points at the first line that is not minitorch's."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("minitorch."):
        level, frame = level + 1, frame.f_back
    return level


def _errors(input: Tensor, target: Tensor) -> Tensor:
    _warn_if_broadcast(input, target)
    return input - target


@public
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The mean squared error, which is the usual loss for predicting a number.

        loss = mean((input - target)²)

    Squaring makes one large error cost more than several small ones, and makes the gradient
    proportional to the error. The prediction that minimizes this loss is the mean of the targets.

    `input` and `target` have the same shape, which can be any. The result is a single number, or
    has that shape too with `reduction="none"`.

    >>> F.mse_loss(minitorch.tensor([1.0, 5.0]), minitorch.tensor([1.0, 2.0]))  # (0² + 3²) / 2
    tensor(4.5000)
    """
    if input._dtype.is_low_precision:  # a square could overflow
        return in_float32(mse_loss)(input, target, reduction=reduction)
    return reduce(_errors(input, target) ** 2, reduction)


@public
@in_float32
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """|input - target|"""
    return reduce(_errors(input, target).abs(), reduction)


def _huber(errors: Tensor, delta: float) -> Tensor:
    near = errors.clamp(-delta, delta)
    return near * (errors - near / 2)


@public
@in_float32
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """½ error² up to an error of `delta`, and then a straight line, so outliers count less."""
    if not delta > 0:
        raise RuntimeError(f"delta must be above 0, not {delta}")
    return reduce(_huber(_errors(input, target), delta), reduction)


@public
@in_float32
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
@in_float32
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
    losses = BinaryCrossEntropy().apply(input, target)
    return reduce(losses if weight is None else losses * weight, reduction)


@public
@in_float32
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The loss for a yes-or-no question: minus the log of the probability of the right answer.

        p = sigmoid(input)
        loss = mean(-target · log p - (1 - target) · log(1 - p))

    The input is a logit, the model's raw score before any sigmoid. For a large score p rounds to 1,
    and log(1 - p) would be infinite. Computing both logarithms from the logit avoids that.

    `input` and `target` have the same shape, such as (N,), or (N, C) for C independent labels. A
    target is from 0 to 1. `weight` scales each element's loss, and `pos_weight` scales the term for
    positive targets, to make up for their being rare.

    >>> undecided, yes = minitorch.tensor([0.0]), minitorch.tensor([1.0])
    >>> F.binary_cross_entropy_with_logits(undecided, yes)  # -log ½
    tensor(0.6931)
    """
    target = _binary_target(input, target, weight, pos_weight)
    positive = target if pos_weight is None else target * pos_weight
    losses = -times_log(positive, logsigmoid(input)) - times_log(1 - target, logsigmoid(-input))
    return reduce(losses if weight is None else losses * weight, reduction)


@public
@in_float32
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
@in_float32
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
@in_float32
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


# To add up several batches as if they were one, the Trainer must know what each batch's mean was
# divided by. A loss declares that as `denominator(*labels)`. None stands for the number of samples.


def _count_elements(*labels: Any, reduction: str = "mean") -> int | None:
    is_mean = reduction == "mean" and bool(labels) and isinstance(labels[-1], Tensor)
    return labels[-1].numel() if is_mean else None


def _count_triplets(*labels: Any, reduction: str = "mean") -> int | None:
    elements = _count_elements(*labels, reduction=reduction)
    return elements and elements // labels[-1].size(-1)


for _function in (
    mse_loss, l1_loss, huber_loss, smooth_l1_loss, binary_cross_entropy,
    binary_cross_entropy_with_logits, kl_div, cosine_embedding_loss,
):  # fmt: skip
    vars(_function)["denominator"] = _count_elements
vars(triplet_margin_loss)["denominator"] = _count_triplets


class _Loss(Layer):
    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = require_reduction(reduction)

    def denominator(self, *labels: Any) -> float | None:
        """What the mean over a batch with these labels divides by; None if it is not a mean."""
        return _count_elements(*labels, reduction=self.reduction)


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
    """A sigmoid and `BCELoss` in one step, which stays accurate for large logits."""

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


class KLDivLoss(_Loss):
    """target · (log target - input). The reduction "batchmean" gives the true divergence."""

    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        self.reduction = reduction if reduction == "batchmean" else require_reduction(reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class CosineEmbeddingLoss(_Loss):
    """Pulls the vectors of a pair together if its target is 1, and pushes them apart if -1."""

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

    def denominator(self, *labels: Any) -> float | None:
        """The number of triplets; None if the loss is not a mean."""
        return _count_triplets(*labels, reduction=self.reduction)

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        settings = self.margin, self.p, self.eps, self.swap
        return triplet_margin_loss(anchor, positive, negative, *settings, reduction=self.reduction)
