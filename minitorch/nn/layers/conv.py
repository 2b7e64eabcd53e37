"""Convolutional layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Unpack

from minitorch._tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional.conv import padded_window
from minitorch.nn.functional.padding import Sizes, per_axis
from minitorch.nn.layers.base import Placement
from minitorch.nn.layers.linear import Weighted

__all__ = ["Conv1d", "Conv2d", "ConvTranspose1d", "ConvTranspose2d"]


class _Conv(Weighted):
    _n: ClassVar[int]  # the number of spatial dimensions
    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        name, n = type(self).__name__, self._n
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups={groups} must divide both {in_channels} and {out_channels}"
            )
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(
                f"{name}: padding_mode must be zeros, reflect, replicate or circular, "
                f"not {padding_mode!r}"
            )
        try:
            window = padded_window(n, kernel_size, stride, padding, dilation)
        except RuntimeError as error:
            raise ValueError(f"{name}: {error}") from None
        first, second = (
            (in_channels, out_channels) if self._transposed else (out_channels, in_channels)
        )
        super().__init__(
            (first, second // groups, *window.size[-n:]), out_channels, bias, placement
        )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = window.size[-n:], window.stride[-n:]
        self.dilation = window.dilation[-n:]
        self.padding = padding if isinstance(padding, str) else window.before[-n:]
        self.padding_mode = padding_mode
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        padding: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            window = padded_window(self._n, self.kernel_size, self.stride, padding, self.dilation)
            widths = (window.before[1], window.after[1], window.before[0], window.after[0])
            input, padding = F.pad(input, widths[: 2 * self._n], self.padding_mode), 0
        conv = F.conv1d if self._n == 1 else F.conv2d
        return conv(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """Filters that slide along signals: (N, in_channels, L) becomes (N, out_channels, L')."""

    _n = 1


class Conv2d(_Conv):
    """Filters that slide over images: (N, in_channels, H, W) becomes (N, out_channels, H', W').

    H' = (H + 2 · padding - dilation · (kernel_size - 1) - 1) // stride + 1, and W' likewise. With
    `groups`, the channels split into that many sets, which do not mix.
    """

    _n = 2


class _ConvTranspose(_Conv):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        if padding_mode != "zeros" or isinstance(padding, str):
            raise ValueError(f"{type(self).__name__}: padding must be a number of zeros")
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            **placement,
        )
        self.output_padding = per_axis(output_padding, self._n, "output_padding", least=0)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        padding, extra = per_axis(self.padding, self._n, "padding", 0), self.output_padding  # type: ignore[arg-type]
        if output_size is not None:  # strides make several sizes possible, and this picks one
            settings = zip(
                input.shape[-self._n :],
                self.stride,
                padding,
                self.dilation,
                self.kernel_size,
                strict=True,
            )
            least = [(n - 1) * s - 2 * p + d * (k - 1) + 1 for n, s, p, d, k in settings]
            extra = tuple(size - n for size, n in zip(output_size[-self._n :], least, strict=True))
        conv = F.conv_transpose1d if self._n == 1 else F.conv_transpose2d
        return conv(
            input, self.weight, self.bias, self.stride, padding, extra, self.groups, self.dilation
        )


class ConvTranspose1d(_ConvTranspose):
    """A convolution in reverse, which lengthens signals: (N, C, L) becomes (N, O, L')."""

    _n = 1


class ConvTranspose2d(_ConvTranspose):
    """A convolution in reverse, which enlarges images: (N, C, H, W) becomes (N, O, H', W').

    H' = (H - 1) · stride - 2 · padding + dilation · (kernel_size - 1) + output_padding + 1
    """

    _n = 2
