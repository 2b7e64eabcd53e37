from __future__ import annotations

import math
import minitorch
from collections.abc import Iterator
from minitorch.backend import Array
from minitorch.backend import xp


def online_softmax(top: Array, total: Array, scores: Array) -> tuple[Array, Array, Array, Array]:
    new = xp.maximum(top, scores.max(-1, keepdims=True))
    exps, shrink = xp.exp(scores - new), xp.exp(top - new)
    return new, total * shrink + exps.sum(-1, keepdims=True), exps, shrink


class Blocks:
    q: Array  # already multiplied by the scale
    k: Array
    mask: Array
    seeds: tuple[Array, Array] | None  # for dropout
    dropout_p: float
    is_causal: bool
    side: int

    def columns(self, rows: slice) -> Iterator[slice]:
        stop = self.k.shape[-2]
        if self.is_causal:
            stop = min(stop, rows.stop)
        for start in range(0, stop, self.side):
            yield slice(start, min(start + self.side, stop))

    def scores(self, rows: slice, columns: slice) -> Array:
        block = self.q[..., rows, :] @ self.k[..., columns, :].mT
        if self.mask is not None:
            block = block + self.mask[..., rows, columns]
        if self.is_causal:
            queries = xp.arange(rows.stop, self.q)[rows]
            keys = xp.arange(columns.stop, self.q)[columns]
            block[..., keys > queries[:, None]] = -math.inf
        return block


def forward(blocks: Blocks, v: Array, out: Array, tops: Array, totals: Array) -> None:
    for rows in blocks.rows():
        top, total, weighted = xp.lowest(v), 0, 0
        for columns in blocks.columns(rows):
            top, total, exps, shrink = online_softmax(top, total, blocks.scores(rows, columns))
            weighted = shrink * weighted + exps @ v[..., columns, :]
        total[total == 0] = 1
        out[..., rows, :] = weighted / total
        tops[..., rows, :] = top
        totals[..., rows, :] = total


def backward(
    blocks: Blocks, v: Array, out: Array, tops: Array, totals: Array, grad: Array, *grads: Array
) -> None:
    dq, dk, dv = grads
    for rows in blocks.rows():
        g = grad[..., rows, :]
        d = (g * out[..., rows, :]).sum(-1, keepdims=True)
        for columns in blocks.columns(rows):
            p = xp.exp(blocks.scores(rows, columns) - tops[..., rows, :]) / totals[..., rows, :]
            ds = p * (g @ v[..., columns, :].mT - d)
            dv[..., columns, :] += p.mT @ g
            dq[..., rows, :] += ds @ blocks.k[..., columns, :]
            dk[..., columns, :] += ds.mT @ blocks.q[..., rows, :]
