"""Less common layers as functions, each composed of other operations in a few lines."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.backend.dtypes import float64
from minitorch.ops.checks import public, require_float
from minitorch.ops.creation import empty_like, zeros_like

__all__ = ["gumbel_softmax", "pixel_shuffle"]


@public
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    """A draw from softmax(logits) that has a gradient: nearer to one-hot as `tau` nears 0.

    With `hard` it is one-hot, but keeps the gradient of the soft draw.
    """
    require_float(logits)
    gumbel = -empty_like(logits, dtype=float64).exponential_().log()
    soft = ((logits + gumbel.to(logits.dtype)) / tau).softmax(dim)
    if not hard:
        return soft
    one_hot = zeros_like(soft).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0)
    return one_hot + (soft - soft.detach())


@public
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Trade channels for pixels: (..., C · r², H, W) becomes (..., C, H · r, W · r)."""
    r = upscale_factor
    if input.ndim < 3 or r < 1 or input.size(-3) % r**2:
        raise RuntimeError(f"expected (..., C, H, W), with C a multiple of {r} squared")
    *batch, channels, height, width = input.shape
    x = input.reshape(*batch, channels // r**2, r, r, height, width)
    x = x.movedim((-4, -3), (-3, -1))  # (..., C, H, r, W, r)
    return x.reshape(*batch, channels // r**2, height * r, width * r)
