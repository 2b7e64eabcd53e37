"""GELU. It takes a dozen passes over its input, so they are made a cached block at a time."""

import math

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result

_ROOT, _CUBIC = math.sqrt(2 / math.pi), 0.044715


def gelu(x: Array, *, approximate: str) -> Result:
    """out = x · Φ(x);  dx = grad · (Φ(x) + x · Φ'(x))"""
    flat = xp.contiguous(x).reshape(-1)
    out, cdf = xp.empty_like(flat), xp.empty_like(flat)

    def forward(x: Array, out: Array, cdf: Array) -> None:
        if approximate == "tanh":
            xp.tanh(x * (_ROOT + _ROOT * _CUBIC * x * x), out=cdf)
            cdf += 1
            cdf *= 0.5
        else:
            xp.normal_cdf(x, out=cdf)
        xp.multiply(x, cdf, out=out)

    def slope(x: Array, cdf: Array, grad: Array, dx: Array) -> None:
        if approximate == "tanh":
            xp.multiply(cdf * (1 - cdf), 2 * _ROOT + 6 * _ROOT * _CUBIC * x * x, out=dx)
        else:
            xp.multiply(x, x, out=dx)
            dx *= -0.5
            xp.exp(dx, out=dx)
            dx *= _ROOT / 2
        dx *= x  # it held Φ'(x)
        dx += cdf
        dx *= grad

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx = xp.empty_like(flat)
        xp.elementwise(slope, flat, cdf, grad.reshape(-1), dx)
        return [dx.reshape(x.shape)]

    xp.elementwise(forward, flat, out, cdf)
    return out.reshape(x.shape), backward
