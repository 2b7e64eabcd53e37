"""Attention: each query averages the values, weighted by how well their keys match it."""

from __future__ import annotations

import math

from minitorch._tensor import Tensor
from minitorch.autograd.twin import fused
from minitorch.backend import dtypes
from minitorch.kernels import attention as kernels
from minitorch.nn.functional.noise import dropout_mask, require_probability
from minitorch.ops.checks import broadcast_shapes, public, require_float, require_same_dtype

__all__ = ["scaled_dot_product_attention"]


def attention_weights(q: Tensor, k: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """softmax(q @ kᵀ · scale + mask), but zeros for a query that may see no key."""
    scores = q * scale @ k.mT + (0 if mask is None else mask)
    hidden = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(hidden, 0).softmax(-1).masked_fill(hidden, 0)


@fused(kernels.attention)
def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, drop: Tensor | None, *, scale: float
) -> Tensor:
    """The values, averaged by the attention weights. `drop` holds dropout's factor for each."""
    weights = attention_weights(q, k, mask, scale)
    return (weights if drop is None else weights * drop) @ v


def additive(mask: Tensor, like: Tensor, hides: bool) -> Tensor:
    """A mask as numbers to add to the scores. Of bools, the value `hides` becomes -∞."""
    if mask.dtype is dtypes.bool_:
        return like.new_zeros(()).masked_fill(mask if hides else ~mask, -math.inf)
    if not mask.is_floating_point():
        raise RuntimeError(f"a mask must hold bools or floats, not {mask.dtype}; try mask.bool()")
    return mask.to(like.dtype)


def causal_mask(queries: int, keys: int, like: Tensor) -> Tensor:
    """The additive mask with which query i sees only keys 0 to i."""
    return like.new_full((queries, keys), -math.inf).triu(1)


@public
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(query @ keyᵀ / √E + mask) @ value

    The shapes are (..., L, E), (..., S, E) and (..., S, V), and that of the result (..., L, V).
    A mask of bools is True where a query may look; one of floats is added to the scores. A query
    that may see nothing gives zeros. With `enable_gqa`, query heads share the key and value heads.
    """
    require_float(query)
    require_same_dtype(query, key, value)
    if (
        min(query.ndim, key.ndim, value.ndim) < 2 + enable_gqa
        or query.shape[-1] != key.shape[-1]
        or key.shape[-2] != value.shape[-2]
    ):
        raise RuntimeError("expected shapes (..., L, E), (..., S, E) and (..., S, V)")
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    batch = broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    shape = (*batch, query.shape[-2], key.shape[-2])  # that of the scores
    mask = None if attn_mask is None else additive(attn_mask, query, hides=False)
    if mask is not None:
        mask.expand(shape)  # raises unless it fits
    if is_causal:
        mask = causal_mask(shape[-2], shape[-1], query) + (0 if mask is None else mask)
    if query.shape[:-2] != batch:
        query = query.expand(*batch, -1, -1)
    if not key.shape[-2]:
        return query @ key.mT @ value
    drop = dropout_mask(query, dropout_p, shape) if require_probability(dropout_p) else None
    scale = max(1, query.shape[-1]) ** -0.5 if scale is None else float(scale)
    if not batch:  # the kernel works on a few samples at a time, so it needs one at least
        drop = None if drop is None else drop[None]
        return _attention(query[None], key, value, mask, drop, scale=scale)[0]
    return _attention(query, key, value, mask, drop, scale=scale)
