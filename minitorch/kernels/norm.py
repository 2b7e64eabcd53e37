"""Normalisation. The kinds differ only in what the means are taken over."""

import math
from collections.abc import Callable

from minitorch.backend import Array, xp
from minitorch.backend.blocks import add_up, cut
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import as_rows, column_sums, sum_along
from minitorch.kernels.windows import channels_first, channels_last


def _as_image(values: Array, like: Array) -> Array:
    """Rows of pixels, with the channels last, as a view in the shape of `like`."""
    return channels_first(values.reshape(len(like), *like.shape[2:], like.shape[1]))


def _pixels_to_a_row(count: int, channels: int, row: int = 8192) -> int:
    """A divisor of `count` that makes rows about this long. NumPy buffers rows of under 8,192."""
    return math.gcd(count, 2 ** ((row - 1) // max(1, channels)).bit_length())


def batch_norm(
    x: Array, weight: Array, bias: Array, mean: Array, var: Array, *, eps: float
) -> Result:
    """x̂ = (x - mean) / σ over each channel,  out = weight · x̂ + bias;  g = weight · grad,
    dx = (g - mean(g) - x̂ · mean(g · x̂)) / σ,  dweight = Σ grad · x̂,  dbias = Σ grad

    Statistics that are given are constants, which leaves dx = g / σ.
    """
    channels, uses_batch = x.shape[1], mean is None
    count = x.size // channels
    side_by_side = _pixels_to_a_row(count, channels, row=min(8192, x.size // 32 + 1))

    def as_long_rows(z: Array) -> Array:  # many pixels to a row, since NumPy is slow on short rows
        return xp.contiguous(channels_last(z)).reshape(-1, side_by_side * channels)

    def tiled(per_channel: Array) -> Array:
        return xp.tile(per_channel, side_by_side)

    def total(per_column: Callable[[slice], Array]) -> Array:
        return xp.in_blocks(per_column, rows, rows[0].nbytes).reshape(-1, channels).sum(0)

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
        return [_as_image(dx, x), dweight, dbias, None, None]

    return (_as_image(out, x), mean, var), backward


def group_norm(x: Array, weight: Array, bias: Array, *, groups: int, eps: float) -> Result:
    """x̂ = (x - mean) / σ over each group of a sample,  out = weight · x̂ + bias;  g = weight · grad,
    dx = (g - mean(g) - x̂ · mean(g · x̂)) / σ,  dweight = Σ grad · x̂,  dbias = Σ grad
    """
    (batch, channels), count = x.shape[:2], math.prod(x.shape[2:])
    side_by_side = _pixels_to_a_row(count, channels)
    if count < 4 * side_by_side or side_by_side * channels < 8192:  # then tiling does not pay
        side_by_side = 1
    ones = xp.full((1, count // side_by_side), 1, like=x)

    def as_long_rows(z: Array) -> Array:  # many pixels to a row, since NumPy is slow on short rows
        return xp.contiguous(channels_last(z)).reshape(batch, ones.size, side_by_side * channels)

    def tiled(per_channel: Array) -> Array:  # from (N, 1, C) to a long row for each sample
        return per_channel if side_by_side == 1 else xp.tile(per_channel, side_by_side)

    def by_channel(sums: Array) -> Array:  # the reverse, for the sums of the long rows' columns
        sums = sums.reshape(len(sums), side_by_side, channels)
        return sums if side_by_side == 1 else sums.sum(1, keepdims=True)

    def group_means(sums: Array) -> Array:  # each channel gets the mean of its group
        grouped = sums.reshape(len(sums), groups, channels // groups)
        means = grouped.sum(2, keepdims=True) * (groups / math.prod(x.shape[1:]))
        return xp.broadcast_to(means, grouped.shape).reshape(sums.shape)

    def forward(at: slice) -> None:
        mean = group_means(by_channel(xp.matmul(ones, rows[at])))
        z = xp.subtract(rows[at], tiled(mean), out=out[at])
        inverse = 1 / xp.sqrt(group_means(by_channel(xp.dot_columns(z, z))) + eps)
        scale = inverse if weight is None else inverse * weight
        z *= tiled(scale)
        if bias is not None:
            z += tiled(bias)
        statistics[at.start] = mean, inverse, scale

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad, dx = as_long_rows(grad), xp.empty_like(rows)

        def work(at: slice) -> Array:
            mean, inverse, scale = statistics[at.start]
            z = xp.subtract(rows[at], tiled(mean), out=dx[at])
            sums = by_channel(xp.matmul(ones, grad[at]))
            dots = by_channel(xp.dot_columns(grad[at], z)) * inverse
            z *= tiled(group_means(dots * scale) * inverse)
            z += tiled(group_means(sums * scale))
            xp.subtract(grad[at] * tiled(scale), z, out=z)
            return xp.concatenate([dots, sums], 1).sum(0)

        dweight, dbias = add_up(work, blocks, like=x)
        return [_as_image(dx, x), dweight, dbias]

    rows = as_long_rows(x)
    out, blocks = xp.empty_like(rows), cut(rows, math.prod(rows.shape[1:]) * x.itemsize)
    statistics: dict[int, tuple[Array, ...]] = {}  # of each block, by its first sample
    add_up(forward, blocks, like=x)
    return _as_image(out, x), backward


def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float, center: bool) -> Result:
    """x̂ = (x - mean) / σ over the last axis,  out = weight · x̂ + bias;  g = weight · grad,
    dx = (g - mean(g) - x̂ · mean(g · x̂)) / σ,  dweight = Σ grad · x̂,  dbias = Σ grad

    Without `center`, the mean is taken to be 0: RMS norm.
    """

    width = x.shape[-1]
    normalized = x - sum_along(x, -1) / width if center else x.copy()
    inverse = 1 / xp.sqrt(xp.dot_rows(normalized, normalized) / width + eps)
    normalized *= inverse
    out = normalized.copy() if weight is None else normalized * weight
    if bias is not None:
        out += bias

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx = grad.copy() if weight is None else grad * weight
        slope = xp.dot_rows(dx, normalized) / width
        if center:
            dx -= sum_along(dx, -1) / width
        dx -= normalized * slope
        dx *= inverse
        dweight = xp.dot_columns(as_rows(grad), as_rows(normalized)) if needed[1] else None
        return [dx, dweight, column_sums(grad) if needed[2] else None]

    return out, backward
