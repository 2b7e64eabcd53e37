"""Sliding windows over images, which convolution and pooling share.

Users see images as (N, C, H, W), but kernels keep them in memory as (N, H, W, C). With the channels
last, a row of a window is one long run of memory, and a convolution's matrix product writes its
result in just the order that the next one reads.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from minitorch.backend import Array, xp

Pair: TypeAlias = tuple[int, ...]  # for the height and for the width


def channels_last(x: Array) -> Array:
    return x.transpose(0, 2, 3, 1)


def channels_first(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2)


class Window(NamedTuple):
    """The geometry of a sliding window."""

    size: Pair
    stride: Pair
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)  # the padding at the top and on the left
    after: Pair = (0, 0)  # the padding at the bottom and on the right

    @property
    def span(self) -> Pair:
        """How many pixels a window reaches across, with its gaps."""
        return tuple([d * (k - 1) + 1 for k, d in zip(self.size, self.dilation, strict=True)])

    def padded(self, image: Sequence[int]) -> Pair:
        return tuple([sum(parts) for parts in zip(image, self.before, self.after, strict=True)])

    def grid(self, image: Sequence[int]) -> Pair:
        """How many windows fit down and across an image of this height and width."""
        sizes = zip(self.padded(image), self.span, self.stride, strict=True)
        return tuple([(n - span) // stride + 1 for n, span, stride in sizes])

    def taps(self) -> Iterator[tuple[slice | int, ...]]:
        """For each place in a window, in reading order, the index of that place in `patches`."""
        return ((slice(None),) * 3 + place for place in itertools.product(*map(range, self.size)))

    def pad(self, x: Array, value: float = 0) -> Array:
        """(N, H, W, C) with its border."""
        if not any(self.before + self.after):
            return x
        padded = xp.full((len(x), *self.padded(x.shape[1:3]), x.shape[3]), value, like=x)
        self.crop(padded)[...] = x
        return padded

    def crop(self, padded: Array) -> Array:
        """The reverse of `pad`, as a view."""
        (top, left), (bottom, right) = self.before, self.after
        return padded[:, top : padded.shape[1] - bottom, left : padded.shape[2] - right]

    def patches(self, padded: Array) -> Array:
        """Every window of padded images, as a view of shape (N, rows, columns, *size, C)."""
        n, down, across, c = padded.strides
        count = self._replace(before=(0, 0), after=(0, 0)).grid(padded.shape[1:3])
        steps = (
            down * self.stride[0],
            across * self.stride[1],
            down * self.dilation[0],
            across * self.dilation[1],
        )
        return xp.as_strided(
            padded, (len(padded), *count, *self.size, padded.shape[3]), (n, *steps, c)
        )

    def fold(self, patches: Array, out: Array) -> None:
        """The reverse of `pad` and `patches`: each pixel of `out` gets the sum of its copies."""
        shape = (len(out), *self.padded(out.shape[1:3]), out.shape[3])
        padded = out if shape == out.shape else xp.empty(shape, like=out)
        padded[...] = 0
        places = self.patches(padded)
        if all(s >= span for s, span in zip(self.stride, self.span, strict=True)):  # no overlap
            places[...] = patches
        else:
            patches = xp.broadcast_to(patches, places.shape)
            for tap in self.taps():
                xp.add(places[tap], patches[tap], out=places[tap])
        if padded is not out:
            out[...] = self.crop(padded)
