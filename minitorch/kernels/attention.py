"""Scaled dot-product attention, a few samples at a time, so that their scores stay in the cache."""

import math

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import sum_along


def attention(q: Array, k: Array, v: Array, mask: Array, drop: Array, *, scale: float) -> Result:
    """p = softmax(scale · q @ kᵀ + mask),  out = p @ v;  dv = pᵀ @ grad,  dp = grad @ vᵀ,
    dscores = p · (dp - Σ dp · p),  dq = scale · dscores @ k,  dk = scale · dscoresᵀ @ q
    """
    k, v = (xp.broadcast_to(z, q.shape[:-2] + z.shape[-2:]) for z in (k, v))
    scaled, p, out = (xp.empty((*q.shape[:-1], n), q) for n in (q.shape[-1], *v.shape[-2:]))
    mask = None if mask is None else xp.broadcast_to(mask, p.shape)
    kept = p if drop is None else xp.empty_like(p)
    bytes_per_sample = 4 * math.prod(p.shape[1:]) * p.itemsize

    def forward(at: slice) -> None:
        scores = xp.matmul(xp.multiply(q[at], scale, out=scaled[at]), k[at].mT, out=p[at])
        if mask is not None:
            scores += mask[at]
        top = scores.max(-1, keepdims=True)
        hidden = top == -math.inf  # a query that may see no key: its weights come out as 0 / 1
        scores -= xp.keep(top, ~hidden)
        xp.exp(scores, out=scores)
        scores /= sum_along(scores, -1) + hidden
        if drop is not None:
            xp.multiply(p[at], drop[at], out=kept[at])
        xp.matmul(kept[at], v[at], out=out[at])

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dq, dk, dv, dscores = (xp.empty(z.shape, like=q) for z in (q, k, v, p))

        def work(at: slice) -> None:
            slopes = xp.matmul(grad[at], v[at].mT, out=dscores[at])
            slopes *= kept[at]
            slopes -= p[at] * sum_along(slopes, -1)
            if needed[0]:
                xp.multiply(xp.matmul(slopes, k[at]), scale, out=dq[at])
            if needed[1]:
                xp.matmul(slopes.mT, scaled[at], out=dk[at])
            if needed[2]:
                xp.matmul(kept[at].mT, grad[at], out=dv[at])

        xp.in_blocks(work, p, bytes_per_sample)
        return [dq, dk, dv, dscores, None]

    xp.in_blocks(forward, p, bytes_per_sample)
    return out, backward
