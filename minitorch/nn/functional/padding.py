"""Padding, and the sliding windows that convolution and pooling are defined with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from minitorch._tensor import Tensor
from minitorch.kernels.windows import Pair, Window
from minitorch.ops.checks import integers, public
from minitorch.ops.rearranging import cat
from minitorch.ops.shapes import replaced

__all__ = ["pad", "unfold"]

Sizes: TypeAlias = int | Sequence[int]


def _borders(x: Tensor, dim: int, left: int, right: int, mode: str, value: float) -> list[Tensor]:
    """What goes before `x` along a dimension, and what goes after it."""
    n = x.shape[dim]
    if mode == "constant":
        return [x.new_full(replaced(x.shape, dim, width), value) for width in (left, right)]
    if mode == "replicate":
        ends = (x.narrow(dim, 0, 1), left), (x.narrow(dim, -1, 1), right)
        return [end.expand(replaced(x.shape, dim, width)) for end, width in ends]
    if max(left, right) > n - (mode == "reflect"):
        raise RuntimeError(f"{mode} padding of {max(left, right)} is too much for a size of {n}")
    if mode == "reflect":
        return [x.narrow(dim, 1, left).flip(dim), x.narrow(dim, n - 1 - right, right).flip(dim)]
    return [x.narrow(dim, n - left, left), x.narrow(dim, 0, right)]


@public
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add borders: `pad` is (before, after) for the last dimension, then for the one before it, ...

    The mode is "constant", "reflect", "replicate" or "circular". A negative width cuts instead.
    """
    widths = integers([pad], "a width")
    if len(widths) % 2 or len(widths) > 2 * input.ndim:
        raise RuntimeError(f"expected two widths for each of the last dimensions, not {widths}")
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise NotImplementedError(
            f"unknown mode {mode!r}; use constant, reflect, replicate or circular"
        )
    if value and mode != "constant":
        raise RuntimeError(f"mode {mode!r} takes no value")
    x = input
    for dim, left, right in zip(range(x.ndim)[::-1], widths[::2], widths[1::2], strict=False):
        before, after = _borders(x, dim, max(left, 0), max(right, 0), mode, value or 0)
        x = cat([before, x, after], dim).narrow(dim, max(-left, 0), x.shape[dim] + left + right)
    return x if widths else x.clone()


def windows(x: Tensor, window: Window, fill: float = 0) -> Tensor:
    """Every window of some images: (N, C, H, W) becomes (N, C, rows, columns, KH, KW)."""
    x = pad(x, (window.before[1], window.after[1], window.before[0], window.after[0]), value=fill)
    for dim, span, stride, dilation in zip(
        (2, 3), window.span, window.stride, window.dilation, strict=True
    ):
        x = x.unfold(dim, span, stride)[..., ::dilation]
    return x


def per_axis(value: Sizes, n: int, name: str, least: int = 1) -> tuple[int, ...]:
    """An option for each of `n` dimensions, which may be given once for all."""
    values = integers([value], name)
    if len(values) not in (1, n) or min(values) < least:
        raise RuntimeError(f"{name} must be one or {n} integers of at least {least}, not {value}")
    return values * (n // len(values))


def pair(value: Sizes, n: int, name: str, least: int = 1) -> Pair:
    """An option for the height and the width. One dimension is a width, under a height of 1."""
    return (least,) * (2 - n) + per_axis(value, n, name, least)


def make_window(n: int, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes) -> Window:
    pads = pair(padding, n, "padding", least=0)
    return Window(
        pair(size, n, "kernel_size"),
        pair(stride, n, "stride"),
        pair(dilation, n, "dilation"),
        pads,
        pads,
    )


def as_images(x: Tensor, n: int) -> Tensor:
    """Signals (`n` is 1) or images (`n` is 2), in a batch or not, as (N, C, H, W)."""
    if x.ndim not in (n + 1, n + 2) or 0 in x.shape[-n - 1 :]:
        sizes = "H, W" if n == 2 else "L"
        raise RuntimeError(
            f"expected an input of shape (N, C, {sizes}) or (C, {sizes}); try unsqueeze()"
        )
    x = x if x.ndim == n + 2 else x.unsqueeze(0)
    return x if n == 2 else x.unsqueeze(2)


def like_input(images: Tensor, x: Tensor, n: int) -> Tensor:
    """The reverse of `as_images`."""
    images = images if n == 2 else images.squeeze(2)
    return images if x.ndim == n + 2 else images.squeeze(0)


def require_fit(window: Window, images: Tensor) -> None:
    if min(window.grid(images.shape[2:])) < 1:
        raise RuntimeError(
            f"a window that spans {window.span} does not fit in the padded input of size "
            f"{window.padded(images.shape[2:])}; use a smaller kernel, more padding or fewer layers"
        )


@public
def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Each window as a column: (N, C, H, W) becomes (N, C · KH · KW, number of windows)."""
    images, window = as_images(input, 2), make_window(2, kernel_size, stride, padding, dilation)
    require_fit(window, images)
    columns = windows(images, window).permute(0, 1, 4, 5, 2, 3).clone().flatten(4).flatten(1, 3)
    return like_input(columns, input, 2)
