"""Normalisation. With x̂ = (x - mean) / σ, and g the gradient of x̂, every kind has

    dx = (g - mean(g) - x̂ · mean(g · x̂)) / σ

and they differ only in what the means are taken over.
"""

import math
from collections.abc import Callable

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import as_rows, column_sums, sum_along


def batch_norm(
    x: Array, weight: Array, bias: Array, mean: Array, var: Array, *, eps: float
) -> Result:
    """Normalise each channel: by the given statistics, or else by the batch's own."""
    channels, uses_batch = x.shape[1], mean is None
    count = x.size // channels
    side_by_side = math.gcd(count, max(1, 2 ** (2048 // channels).bit_length()))
    last = (0, *range(2, x.ndim), 1)

    def as_long_rows(z: Array) -> Array:  # many pixels to a row, since NumPy is slow on short rows
        return xp.contiguous(z.transpose(last)).reshape(-1, side_by_side * channels)

    def as_image(rows: Array) -> Array:
        return rows.reshape([x.shape[axis] for axis in last]).transpose(
            0, -1, *range(1, x.ndim - 1)
        )

    def tiled(per_channel: Array) -> Array:
        return xp.tile(per_channel, side_by_side)

    def total(per_column: Callable[[slice], Array]) -> Array:
        return xp.in_blocks(per_column, rows, rows[0].nbytes * 2).reshape(-1, channels).sum(0)

    def centered_dot(z: Array, other: Array) -> Array:
        """Fill `z` with x - mean, and give the sum for each channel of its product with `other`."""
        center = tiled(mean)
        return total(lambda at: xp.dot_columns(xp.subtract(rows[at], center, out=z[at]), other[at]))

    rows = as_long_rows(x)
    out = xp.empty_like(rows)
    mean = total(lambda at: column_sums(rows[at])) / count if uses_batch else mean
    squares = centered_dot(out, out)
    var = squares / count if uses_batch else var
    inverse = 1 / xp.sqrt(var + eps)
    scale = tiled(inverse if weight is None else inverse * weight)
    shift = 0 if bias is None else tiled(bias)
    xp.elementwise(lambda z: xp.add(xp.multiply(z, scale, out=z), shift, out=z), out)

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad, dx = as_long_rows(grad), xp.empty_like(rows)
        dbias, dweight = total(lambda at: column_sums(grad[at])), centered_dot(dx, grad) * inverse
        slope, offset = tiled(-dweight * inverse / count), tiled(dbias / count)

        def finish(dx: Array, grad: Array) -> None:
            if uses_batch:
                dx *= slope
                dx -= offset
                dx += grad
            xp.multiply(dx if uses_batch else grad, scale, out=dx)

        xp.elementwise(finish, dx, grad)
        return [as_image(dx), dweight, dbias, None, None]

    return (as_image(out), mean, var), backward


def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float, center: bool) -> Result:
    """Normalise along the last axis. Without `center`, the mean is taken to be 0: RMS norm."""

    def mean(z: Array) -> Array:
        return sum_along(z, -1) / x.shape[-1]

    normalized = x - mean(x) if center else x.copy()
    inverse = 1 / xp.sqrt(mean(normalized * normalized) + eps)
    normalized *= inverse
    out = normalized.copy() if weight is None else normalized * weight
    if bias is not None:
        out += bias

    def backward(grad: Array, needed: Needed) -> list[Array]:
        g = grad if weight is None else grad * weight
        dx = g - normalized * mean(g * normalized)
        if center:
            dx -= mean(g)
        dx *= inverse
        dweight = xp.dot_columns(as_rows(grad), as_rows(normalized)) if needed[1] else None
        return [dx, dweight, column_sums(grad) if needed[2] else None]

    return out, backward
