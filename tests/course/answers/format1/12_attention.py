from __future__ import annotations

import math
import minitorch
from minitorch import Tensor


def causal_mask(queries: int, keys: int, like: Tensor) -> Tensor:
    future = minitorch.arange(keys) > minitorch.arange(queries)[:, None]
    return like.new_zeros(queries, keys).masked_fill(future, -math.inf)


def attention_weights(q: Tensor, k: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    scores = minitorch.einsum("...le,...se->...ls", q, k) * scale
    if mask is not None:
        scores = scores + mask
    sees = (scores > -math.inf).any(-1, keepdim=True)
    return minitorch.where(sees, scores, 0).softmax(-1) * sees


def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, drop: Tensor | None, *, scale: float
) -> Tensor:
    weights = attention_weights(q, k, mask, scale)
    if drop is not None:
        weights = weights * drop
    return weights @ v
