"""Normalisation layers: y = (x - mean) / √(variance + eps) · weight + bias."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Unpack

from minitorch._tensor import Tensor
from minitorch.backend import dtypes
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.layers.base import Layer, Placement, new_parameter
from minitorch.ops.creation import ones, zeros

__all__ = ["BatchNorm1d", "BatchNorm2d"]


class _Norm(Layer):
    """The weight starts at 1 and the bias at 0."""

    def __init__(
        self, shape: tuple[int, ...], eps: float, weight: bool, bias: bool, placement: Placement
    ) -> None:
        super().__init__()
        self.eps = eps
        scale, shift = (
            new_parameter(*shape, placement=placement),
            new_parameter(*shape, placement=placement),
        )
        self.weight, self.bias = scale if weight else None, shift if weight and bias else None
        _Norm.reset_parameters(self)

    def reset_parameters(self) -> None:
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class _RunningNorm(_Norm):
    """A norm that can keep running statistics in training, to use in evaluation."""

    _ndims: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__((num_features,), eps, affine, bias, placement)
        self.num_features, self.momentum = num_features, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name, start in {
            "running_mean": zeros(num_features, **placement),
            "running_var": ones(num_features, **placement),
            "num_batches_tracked": zeros((), dtype=dtypes.int64, device=placement.get("device")),
        }.items():
            self.register_buffer(name, start if track_running_stats else None)

    def reset_running_stats(self) -> None:
        if self.running_mean is not None:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.reset_running_stats()

    def _normalize(self, function: Callable[..., Tensor], input: Tensor) -> Tensor:
        if isinstance(input, Tensor) and input.ndim not in self._ndims:
            expected = " or ".join(f"{n}D" for n in self._ndims)
            raise ValueError(
                f"{type(self).__name__}: expected a {expected} input, not {input._describe()}"
            )
        tracks = self.running_mean is not None and (self.track_running_stats or not self.training)
        mean, var = (self.running_mean, self.running_var) if tracks else (None, None)
        momentum = self.momentum
        if momentum is None and tracks:  # the plain average of all the batches so far
            momentum = 1 / (self.num_batches_tracked + 1).to(self.running_mean.dtype)
        out = function(
            input,
            mean,
            var,
            self.weight,
            self.bias,
            self.training or not tracks,
            momentum,
            self.eps,
        )
        if self.training and tracks:
            self.num_batches_tracked.add_(1)
        return out


class BatchNorm1d(_RunningNorm):
    """Normalises each channel of (N, C) or (N, C, L) over the batch."""

    _ndims = (2, 3)

    def forward(self, input: Tensor) -> Tensor:
        return self._normalize(F.batch_norm, input)


class BatchNorm2d(_RunningNorm):
    """Normalises each channel of (N, C, H, W) over the batch and the pixels."""

    _ndims = (4,)

    def forward(self, input: Tensor) -> Tensor:
        return self._normalize(F.batch_norm, input)
