"""Normalisation. With x̂ = (x - mean) / σ, and g the gradient of x̂, every kind has

    dx = (g - mean(g) - x̂ · mean(g · x̂)) / σ

and they differ only in what the means are taken over.
"""

import math

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import column_sums


def batch_norm(
    x: Array, weight: Array, bias: Array, mean: Array, var: Array, *, eps: float
) -> Result:
    """Normalise each channel: by the given statistics, or else by the batch's own."""
    channels, uses_batch = x.shape[1], mean is None
    count = x.size // channels
    side_by_side = math.gcd(count, max(1, 2 ** (2048 // channels).bit_length()))
    last = (0, *range(2, x.ndim), 1)

    def as_rows(z: Array) -> Array:  # many pixels to a row, since NumPy is slow on short rows
        return xp.contiguous(z.transpose(last)).reshape(-1, side_by_side * channels)

    def as_image(rows: Array) -> Array:
        return rows.reshape([x.shape[axis] for axis in last]).transpose(
            0, -1, *range(1, x.ndim - 1)
        )

    def tiled(per_channel: Array) -> Array:
        return xp.tile(per_channel, side_by_side)

    def total(per_column: Array) -> Array:
        return per_column.reshape(side_by_side, channels).sum(0)

    rows = as_rows(x)
    if uses_batch:
        mean = total(column_sums(rows)) / count
    out = rows - tiled(mean)
    if uses_batch:
        var = total(xp.dot_columns(out, out)) / count
    inverse = 1 / xp.sqrt(var + eps)
    scale = inverse if weight is None else inverse * weight
    out *= tiled(scale)
    if bias is not None:
        out += tiled(bias)

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad, dx = as_rows(grad), rows - tiled(mean)
        dbias, dweight = total(column_sums(grad)), total(xp.dot_columns(grad, dx)) * inverse
        if uses_batch:
            dx *= tiled(-dweight * inverse / count)
            dx -= tiled(dbias / count)
            dx += grad
        xp.multiply(dx if uses_batch else grad, tiled(scale), out=dx)
        return [as_image(dx), dweight, dbias, None, None]

    return (as_image(out), mean, var), backward
