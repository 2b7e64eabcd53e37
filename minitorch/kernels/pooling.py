"""Pooling. The loops run over the few places in a window, each for all the windows at once."""

import math

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.windows import Window, channels_first, channels_last


def max_pool(x: Array, *, window: Window) -> Result:
    """out = each window's largest pixel;  dx = grad, at the first pixel that is so large"""
    x = channels_last(x)
    out = xp.empty((len(x), *window.grid(x.shape[1:3]), x.shape[3]), like=x)
    winners = xp.empty_like(out, dtype="uint8" if math.prod(window.size) <= 256 else "int32")
    taps = list(window.taps())
    bytes_per_image = math.prod(x.shape[1:]) * x.itemsize

    def find_winners(block: slice) -> None:
        patches = window.patches(window.pad(x[block], -math.inf))
        best, winner = out[block], winners[block]
        best[...], winner[...] = patches[taps[0]], 0
        for number, tap in enumerate(taps[1:], 1):
            pixels = patches[tap].copy()  # it is read twice, and NumPy is faster on a whole block
            beats = (pixels <= best) < (best == best)  # it is larger, or it is the first NaN
            xp.maximum(best, pixels, out=best)
            xp.maximum(winner, beats * winner.dtype.type(number), out=winner)

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad, dx = channels_last(grad), xp.empty(x.shape, like=x)
        numbers = xp.arange(len(taps), x).astype(winners.dtype).reshape(*window.size, 1, 1, 1, 1)

        def pay_winners(block: slice) -> None:
            shares = xp.keep(xp.contiguous(grad[block]), winners[block] == numbers)
            window.fold(shares.transpose(2, 3, 4, 0, 1, 5), dx[block])

        xp.in_blocks(pay_winners, x, bytes_per_image)
        return [channels_first(dx)]

    xp.in_blocks(find_winners, x, bytes_per_image)
    return channels_first(out), backward


def avg_pool(x: Array, divisor: Array, *, window: Window) -> Result:
    """out = Σ window / divisor;  dx = grad / divisor, added to every pixel of each window"""
    x = channels_last(x)
    shape, bytes_per_image = x.shape, math.prod(x.shape[1:]) * x.itemsize
    divisor = divisor[..., None] if divisor.ndim else divisor  # one for each window, or one for all
    out = xp.empty((len(x), *window.grid(shape[1:3]), shape[3]), like=x)

    def average(block: slice) -> None:
        sums = window.patches(window.pad(xp.contiguous(x[block]))).sum((3, 4))
        xp.divide(sums, divisor, out=out[block])

    def backward(grad: Array, needed: Needed) -> list[Array]:
        shares = (channels_last(grad) / divisor)[:, :, :, None, None]
        dx = xp.empty(shape, like=grad)
        xp.in_blocks(lambda block: window.fold(shares[block], dx[block]), dx, bytes_per_image)
        return [channels_first(dx), None]

    xp.in_blocks(average, x, bytes_per_image)
    return channels_first(out), backward
