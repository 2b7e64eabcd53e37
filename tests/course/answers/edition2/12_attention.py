from __future__ import annotations

import math
import minitorch
from minitorch import Tensor, nn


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


class SelfAttention(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        n, t, c = x.shape
        e = c // self.heads

        def split(y):
            return y.reshape(n, t, self.heads, e).permute(0, 2, 1, 3)

        q, k, v = split(self.query(x)), split(self.key(x)), split(self.value(x))
        y = _attention(q, k, v, causal_mask(t, t, x), None, scale=e**-0.5)
        return self.out(y.transpose(1, 2).reshape(n, t, c))


class Block(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = self.attention(self.attention_norm(x)) + x
        return self.mlp(self.mlp_norm(y)) + y


class GPT(nn.Module):
    def forward(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))
