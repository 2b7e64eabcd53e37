"""Lazy layers, which work out the size of their input from the first batch that they see."""

from __future__ import annotations

from typing import Any, ClassVar

from minitorch._tensor import Tensor
from minitorch.nn.conv import Conv1d, Conv2d
from minitorch.nn.linear import Linear
from minitorch.nn.module import Module
from minitorch.nn.norm import BatchNorm1d, BatchNorm2d
from minitorch.nn.parameter import Parameter

__all__ = ["LazyBatchNorm1d", "LazyBatchNorm2d", "LazyConv1d", "LazyConv2d", "LazyLinear"]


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
