"""Convolution, and its transpose. One dimension is done as two, with a height of 1."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.autograd.twin import fused
from minitorch.kernels import conv as kernels
from minitorch.kernels.windows import Pair, Window
from minitorch.nn.functional.padding import (
    Sizes,
    as_images,
    like_input,
    make_window,
    pair,
    require_fit,
    windows,
)
from minitorch.ops.checks import public, require_float, require_same_dtype
from minitorch.ops.products import einsum

__all__ = ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"]


@fused(kernels.convolution)
def _convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, *, window: Window, groups: int
) -> Tensor:
    """Each output is a window times a filter, summed over the channels of the filter's group."""
    patches = windows(x, window).unflatten(1, (groups, -1))  # (N, G, C/G, rows, columns, KH, KW)
    filters = weight.unflatten(0, (groups, -1))  # (G, O/G, C/G, KH, KW)
    out = einsum("ngcyxij,gocij->ngoyx", patches, filters).flatten(1, 2)
    return out if bias is None else out + bias[:, None, None]


@fused(kernels.transposed_convolution)
def _transposed_convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, *, window: Window, groups: int, image: Pair
) -> Tensor:
    """Each input, times a filter, is added to a window of the output."""
    filters = weight.unflatten(0, (groups, -1))  # (G, C/G, O/G, KH, KW)
    patches = einsum("ngcyx,gcoij->ngoyxij", x.unflatten(1, (groups, -1)), filters).flatten(1, 2)
    canvas = x.new_zeros(*patches.shape[:2], *window.padded(image))
    (rows, columns), (down, across) = x.shape[2:], window.stride
    for i in range(window.size[0]):
        for j in range(window.size[1]):
            places = canvas[:, :, i * window.dilation[0] :: down, j * window.dilation[1] :: across]
            places[:, :, :rows, :columns] += patches[..., i, j]
    out = canvas.narrow(2, window.before[0], image[0]).narrow(3, window.before[1], image[1])
    return out.clone() if bias is None else out + bias[:, None, None]


def _operands(
    n: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool
) -> tuple[Tensor, Tensor]:
    """The input and the weight with two spatial dimensions, after checking that they agree."""
    x = as_images(input, n)
    require_same_dtype(x, weight, bias)
    require_float(x)
    if weight.ndim != n + 2 or not weight.numel() or groups < 1 or len(weight) % groups:
        raise RuntimeError(
            f"the weight needs {n + 2} dimensions, the first a multiple of groups={groups}"
        )
    outputs, inputs = (len(weight), weight.shape[1] * groups)[:: -1 if transposed else 1]
    if x.shape[1] != inputs:
        raise RuntimeError(
            f"the weight expects an input with {inputs} channels, but this one has {x.shape[1]}; "
            "check in_channels, and that the channels come before the height and the width"
        )
    if bias is not None and bias.shape != (outputs,):
        raise RuntimeError(
            f"the bias must have one element for each of the {outputs} output channels"
        )
    return x, weight if n == 2 else weight.unsqueeze(2)


def padded_window(
    n: int, size: Sizes, stride: Sizes, padding: Sizes | str, dilation: Sizes
) -> Window:
    """A convolution's window. Its padding may be "valid" (none) or "same" (keep the size)."""
    if not isinstance(padding, str):
        return make_window(n, size, stride, padding, dilation)
    window = make_window(n, size, stride, 0, dilation)
    if padding == "valid":
        return window
    if padding != "same" or window.stride != (1, 1):
        raise RuntimeError(f"padding {padding!r} must be 'valid', or 'same' with a stride of 1")
    return window._replace(
        before=tuple((s - 1) // 2 for s in window.span), after=tuple(s // 2 for s in window.span)
    )


def _conv(
    n: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    x, filters = _operands(n, input, weight, bias, groups, transposed=False)
    window = padded_window(n, weight.shape[2:], stride, padding, dilation)
    require_fit(window, x)
    return like_input(_convolution(x, filters, bias, window=window, groups=groups), input, n)


@public
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters of shape (O, C / groups, K) along signals of shape (N, C, L)."""
    return _conv(1, input, weight, bias, stride, padding, dilation, groups)


@public
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters of shape (O, C / groups, KH, KW) over images of shape (N, C, H, W)."""
    return _conv(2, input, weight, bias, stride, padding, dilation, groups)


def _conv_transpose(
    n: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    x, filters = _operands(n, input, weight, bias, groups, transposed=True)
    window = make_window(n, weight.shape[2:], stride, padding, dilation)
    extra = pair(output_padding, n, "output_padding", least=0)
    if any(e >= s for e, s in zip(extra, window.stride, strict=True)):
        raise RuntimeError(
            f"output_padding {output_padding} must be smaller than the stride {stride}"
        )
    image = tuple(
        (x.shape[2 + i] - 1) * window.stride[i] + window.span[i] - 2 * window.before[i] + extra[i]
        for i in (0, 1)
    )
    if min(image) < 1:
        raise RuntimeError(f"a padding of {padding} leaves an output of size {image}; use less")
    return like_input(
        _transposed_convolution(x, filters, bias, window=window, groups=groups, image=image),
        input,
        n,
    )


@public
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The gradient of `conv1d` as an operation, with filters of shape (C, O / groups, K)."""
    return _conv_transpose(
        1, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


@public
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The gradient of `conv2d` as an operation, with filters of shape (C, O / groups, KH, KW)."""
    return _conv_transpose(
        2, input, weight, bias, stride, padding, output_padding, groups, dilation
    )
