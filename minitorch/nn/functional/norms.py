"""Normalisation: shift and scale values to mean 0 and variance 1, then by learned amounts."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.autograd.twin import fused
from minitorch.kernels import norm as kernels
from minitorch.ops.casting import widen
from minitorch.ops.checks import public, require_float, require_same_dtype

__all__ = ["batch_norm"]


def _affine(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: tuple[int, ...]
) -> Tensor:
    x = x if weight is None else x * weight.view(shape)
    return x if bias is None else x + bias.view(shape)


def _per_channel(x: Tensor) -> tuple[int, ...]:
    """The shape in which a vector of one value for each channel broadcasts against (N, C, ...)."""
    return (-1,) + (1,) * (x.ndim - 2)


@fused(kernels.batch_norm)
def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    var: Tensor | None,
    *,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if mean is None or var is None:
        others = (0, *range(2, x.ndim))
        mean, var = x.mean(others), x.var(others, correction=0)
    shape = _per_channel(x)
    normalized = (x - mean.view(shape)) / (var.view(shape) + eps).sqrt()
    return _affine(normalized, weight, bias, shape), mean.detach(), var.detach()


def _require_channels(x: Tensor, *vectors: Tensor | None) -> None:
    require_float(x)
    if x.ndim < 2:
        raise ValueError("expected an input of shape (N, C, ...)")
    for vector in vectors:
        if vector is not None and vector.shape != x.shape[1:2]:
            raise RuntimeError(
                f"the input has {x.shape[1]} channels, but the layer has {vector.numel()}"
            )
    require_same_dtype(widen(x), *[None if each is None else widen(each) for each in vectors])


@public
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of (N, C, ...).

    Training uses the batch's statistics, and moves the running ones toward them by `momentum`.
    Evaluation uses the running ones.
    """
    _require_channels(input, running_mean, running_var, weight, bias)
    if (running_mean is None) != (running_var is None) or (running_mean is None and not training):
        raise ValueError("give both running statistics, or, in training only, neither")
    if not input.numel():
        return _affine(input.clone(), weight, bias, _per_channel(input))
    if not training and running_mean is not None and running_var is not None:
        # Copies, since a training step may change these before this one's backward pass.
        mean, var = running_mean.detach().clone(), running_var.detach().clone()
        return _batch_norm(input, weight, bias, mean, var, eps=eps)[0]
    if (count := input.numel() // input.shape[1]) == 1:
        raise ValueError(
            "expected more than 1 value per channel when training, since one has no variance; "
            "call model.eval(), or give the DataLoader drop_last=True"
        )
    out, mean, var = _batch_norm(input, weight, bias, None, None, eps=eps)
    if running_mean is not None and running_var is not None:
        running_mean.add_(momentum * (mean - running_mean))
        running_var.add_(momentum * (var * (count / (count - 1)) - running_var))  # unbiased
    return out
