"""Scaled dot-product attention."""

import math

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import sum_along


def attention(q: Array, k: Array, v: Array, mask: Array, drop: Array, *, scale: float) -> Result:
    """p = softmax(scale · q @ kᵀ + mask),  out = p @ v;  dv = pᵀ @ grad,  dp = grad @ vᵀ,
    dscores = p · (dp - Σ dp · p),  dq = scale · dscores @ k,  dk = scale · dscoresᵀ @ q
    """
    scaled = q * scale
    p = xp.matmul(scaled, k.mT)
    if mask is not None:
        p += mask
    top = p.max(-1, keepdims=True)
    hidden = top == -math.inf  # a query that may see no key: its weights come out as 0 / 1
    p -= xp.keep(top, ~hidden)
    xp.exp(p, out=p)
    p /= sum_along(p, -1) + hidden
    kept = p if drop is None else p * drop

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dscores = xp.matmul(grad, v.mT)
        dscores *= kept
        dscores -= p * sum_along(dscores, -1)
        return [
            xp.matmul(dscores, k) * scale if needed[0] else None,
            xp.matmul(dscores.mT, scaled) if needed[1] else None,
            xp.matmul(kept.mT, grad) if needed[2] else None,
            dscores,
            None,
        ]

    return xp.matmul(kept, v), backward
