"""Convolution as a matrix product, by im2col.

Each window of the input is copied into a row of a matrix, and the filters form the columns of
another. That is done a few images at a time, so that the copy is still in the cache when the
product reads it. Below, images are (N, H, W, C), and matrices come in a stack, one per group.
"""

import math

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import column_sums
from minitorch.kernels.windows import Pair, Window, channels_first, channels_last


def _pixels(x: Array, groups: int) -> Array:
    """Images as (G, pixels, C / G): a view if they are contiguous."""
    return x.reshape(math.prod(x.shape[:3]), groups, x.shape[3] // groups).transpose(1, 0, 2)


def _im2col(patches: Array, groups: int) -> Array:
    """The windows of some images, as (G, windows, KH · KW · C / G)."""
    channels = patches.shape[5] // groups
    row = math.prod(patches.shape[3:5]) * channels
    patches = patches.reshape(*patches.shape[:5], groups, channels)
    if channels >= 8:
        return xp.contiguous(patches.transpose(5, 0, 1, 2, 3, 4, 6)).reshape(groups, -1, row)
    # A window's rows are too short to copy fast, so copy along the image's rows instead.
    return xp.contiguous(patches.transpose(5, 3, 4, 6, 0, 1, 2)).reshape(groups, row, -1).mT


def _filters(weight: Array, groups: int) -> Array:
    """(O, C / G, KH, KW) as (G, KH · KW · C / G, O / G), to match `_im2col`."""
    return xp.contiguous(channels_last(weight)).reshape(groups, len(weight) // groups, -1).mT


def _as_weight(filters: Array, size: Pair) -> Array:
    """The reverse of `_filters`."""
    return channels_first(filters.mT.reshape(len(filters) * filters.shape[2], *size, -1))


def _swap_channels(weight: Array, groups: int) -> Array:
    """The filters that lead from the output back to the input: mirrored, with O and C swapped."""
    grouped = weight.reshape(groups, -1, *weight.shape[1:]).transpose(0, 2, 1, 3, 4)
    return grouped.reshape(-1, *grouped.shape[2:])[:, :, ::-1, ::-1]


def _is_depthwise(weight: Array, groups: int) -> bool:
    """Whether each channel has one filter to itself, which makes matrices too thin for BLAS."""
    return groups > 1 and weight.shape[:2] == (groups, 1) and xp.on_cpu(weight)


def _by_matmul(
    patches: Array, groups: int, filters: Array, out: Array, output_grad: Array
) -> Array:
    """Fill `out` with Σ patch · filter, and return Σ patch · output_grad. Either may be None."""
    windows = _im2col(patches, groups)
    if out is not None:
        xp.matmul(windows, filters, out=_pixels(out, groups))
    return None if output_grad is None else xp.matmul(windows.mT, _pixels(output_grad, groups))


def _by_channel(
    patches: Array, groups: int, filters: Array, out: Array, output_grad: Array
) -> Array:
    """The same for depthwise filters, along whole rows of pixels, with no copy at stride 1."""
    images, down, across, *size, _ = patches.shape
    shape = images, down, across * groups
    rows = patches.transpose(3, 4, 0, 1, 2, 5).reshape(*size, *shape)
    if out is not None:
        tiled = xp.tile(filters.reshape(groups, -1).T, across).reshape(*size, -1)
        xp.einsum("ijnhx,ijx->nhx", rows, tiled, out=out.reshape(shape))
    if output_grad is not None:
        sums = xp.einsum("ijnhx,nhx->ijx", rows, output_grad.reshape(shape))
        return sums.reshape(-1, across, groups).sum(1).T[..., None]


def _add_bias(out: Array, bias: Array) -> None:
    if bias is not None:  # a whole row of pixels at a time, since short loops are slow
        rows = out.reshape(*out.shape[:2], math.prod(out.shape[2:]))
        rows += xp.tile(bias, out.shape[2])


def _convolve(
    x: Array,
    weight: Array,
    window: Window,
    groups: int,
    *,
    want_output: bool = True,
    bias: Array = None,
    output_grad: Array = None,
) -> tuple[Array, Array]:
    """Return the convolution and the weight's gradient, which share one im2col matrix of `x`.

    The convolution is None unless `want_output` is set. The weight's gradient is None unless
    `output_grad`, the gradient of the convolution's output, is given.
    """
    grid, filters = window.grid(x.shape[1:3]), _filters(weight, groups) if want_output else None
    out = xp.empty((len(x), *grid, len(weight)), like=x) if want_output else None
    multiply = _by_channel if _is_depthwise(weight, groups) else _by_matmul

    def work(block: slice) -> Array:
        padded, result = window.pad(x[block]), None if out is None else out[block]
        patches = window.patches(xp.contiguous(padded) if xp.on_cpu(x) else padded)
        other = None if output_grad is None else xp.contiguous(output_grad[block])
        total = multiply(patches, groups, filters, result, other)
        _add_bias(result, bias)
        return total

    total = xp.in_blocks(work, x, math.prod(grid + window.size) * x.shape[3] * x.itemsize)
    return out, None if total is None else _as_weight(total, window.size)


def _col2im(
    x: Array, weight: Array, image: Pair, window: Window, groups: int, bias: Array = None
) -> Array:
    """The transpose of a convolution: each pixel of `x` adds a whole window to the output."""
    filters, channels = _filters(weight, groups), weight.shape[1] * groups
    out = xp.empty((len(x), *image, channels), like=x)

    def work(block: slice) -> None:
        pixels = xp.contiguous(x[block])
        if _is_depthwise(weight, groups):
            patches = pixels[:, :, :, None, None] * xp.contiguous(weight[:, 0].transpose(1, 2, 0))
        else:
            windows = xp.matmul(_pixels(pixels, groups), filters.mT)
            windows = windows.reshape(groups, *pixels.shape[:3], *window.size, weight.shape[1])
            patches = windows.transpose(1, 2, 3, 4, 5, 0, 6).reshape(*windows.shape[1:6], channels)
        window.fold(patches, out[block])
        _add_bias(out[block], bias)

    xp.in_blocks(work, x, math.prod(x.shape[1:3] + window.size) * channels * x.itemsize)
    return out


def convolution(x: Array, weight: Array, bias: Array, *, window: Window, groups: int) -> Result:
    """out = Σ window · weight + bias;  dx = grad spread back through the filters,
    dweight = Σ window · grad,  dbias = Σ grad
    """
    x = channels_last(x)
    before, after = (
        tuple(span - 1 - p for span, p in zip(window.span, pads, strict=True))
        for pads in (window.before, window.after)
    )

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad = xp.contiguous(channels_last(grad))
        if needed[0] and window.stride == (1, 1) and min(before + after) >= 0:
            # Then dx is itself a convolution, of grad, and its im2col matrix also gives dweight.
            back = window._replace(before=before, after=after)
            dx, swapped = _convolve(
                grad,
                _swap_channels(weight, groups),
                back,
                groups,
                output_grad=x if needed[1] else None,
            )
            dweight = _swap_channels(swapped, groups) if needed[1] else None
        else:
            dx = _col2im(grad, weight, x.shape[1:3], window, groups) if needed[0] else None
            dweight = None
            if needed[1]:
                _, dweight = _convolve(
                    x, weight, window, groups, want_output=False, output_grad=grad
                )
        return [
            channels_first(dx) if needed[0] else None,
            dweight,
            column_sums(grad) if needed[2] else None,
        ]

    return channels_first(_convolve(x, weight, window, groups, bias=bias)[0]), backward


def transposed_convolution(
    x: Array, weight: Array, bias: Array, *, window: Window, groups: int, image: Pair
) -> Result:
    """out = x spread through the filters + bias;  dx = Σ window of grad · weight,
    dweight = Σ window of grad · x,  dbias = Σ grad
    """
    x = channels_last(x)

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad = xp.contiguous(channels_last(grad))
        dx, dweight = _convolve(
            grad,
            weight,
            window,
            groups,
            want_output=needed[0],
            output_grad=x if needed[1] else None,
        )
        return [
            channels_first(dx) if needed[0] else None,
            dweight,
            column_sums(grad) if needed[2] else None,
        ]

    return channels_first(_col2im(x, weight, image, window, groups, bias)), backward
