"""Less common layers: padding, a few functions, and layers that size themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch._tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.layers.base import Layer
from minitorch.nn.layers.conv import Conv1d, Conv2d
from minitorch.nn.layers.linear import Linear
from minitorch.nn.layers.norms import BatchNorm1d, BatchNorm2d
from minitorch.nn.module import Module
from minitorch.nn.parameter import Parameter

__all__ = [
    "CosineSimilarity", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyConv1d", "LazyConv2d",
    "LazyLinear", "PixelShuffle", "ReflectionPad2d", "ZeroPad2d",
]  # fmt: skip


class _Pad2d(Layer):
    _mode: ClassVar[str]

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = (padding,) * 4 if isinstance(padding, int) else tuple(padding)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)


class ZeroPad2d(_Pad2d):
    """Adds borders of zeros: one width for all, or (left, right, top, bottom)."""

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """Adds borders that mirror the image: one width for all, or (left, right, top, bottom)."""

    _mode = "reflect"


class PixelShuffle(Layer):
    """Trades channels for pixels: (..., C · r², H, W) becomes (..., C, H · r, W · r)."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)


class CosineSimilarity(Layer):
    """The cosine of the angle between the vectors along `dim`."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = dim, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self.dim, self.eps)


class _Lazy(Module):
    """A layer less its first argument, which it reads from its first input; then it is that layer.

    Until then its parameters are empty. They stay the same objects, so an optimizer may hold them.
    """

    _layer: ClassVar[Any]
    _dim: ClassVar[int]  # the dimension of the input that gives the missing size

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self._arguments = args, kwargs
        groups = kwargs.get("groups", args[5] if self._dim < -1 and len(args) > 5 else 1)
        model = self._make(groups)  # the smallest that can be made, to learn what it holds
        for name, p in model.named_parameters():
            self.register_parameter(name, Parameter(p.new_empty(0)))
        for name, x in model.named_buffers():
            self.register_buffer(name, x.new_empty(0))

    def _make(self, size: int) -> Any:
        args, kwargs = self._arguments
        return self._layer(size, *args, **kwargs)

    def forward(self, input: Tensor) -> Any:
        layer = self._make(input.size(self._dim))
        for name, x in layer.state_dict().items():
            getattr(self, name).data = x.to(getattr(self, name))
        vars(self).update(vars(layer) | vars(self))
        del self._arguments
        self.__class__ = self._layer
        return self.forward(input)


class LazyLinear(_Lazy):
    """`Linear`, without `in_features`."""

    _layer, _dim = Linear, -1


class LazyConv1d(_Lazy):
    """`Conv1d`, without `in_channels`."""

    _layer, _dim = Conv1d, -2


class LazyConv2d(_Lazy):
    """`Conv2d`, without `in_channels`."""

    _layer, _dim = Conv2d, -3


class LazyBatchNorm1d(_Lazy):
    """`BatchNorm1d`, without `num_features`."""

    _layer, _dim = BatchNorm1d, 1


class LazyBatchNorm2d(_Lazy):
    """`BatchNorm2d`, without `num_features`."""

    _layer, _dim = BatchNorm2d, 1
