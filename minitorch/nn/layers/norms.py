"""Normalisation layers: y = (x - mean) / √(variance + eps) · weight + bias."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Unpack

from minitorch._tensor import Tensor
from minitorch.backend import dtypes
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.layers.base import Layer, Placement, new_parameter
from minitorch.ops.checks import integers
from minitorch.ops.creation import ones, zeros

__all__ = ["BatchNorm1d", "BatchNorm2d", "GroupNorm", "InstanceNorm2d", "LayerNorm", "RMSNorm"]


class _Norm(Layer):
    """The weight starts at 1 and the bias at 0."""

    def __init__(
        self, shape: tuple[int, ...], eps: Any, weight: bool, bias: bool, placement: Placement
    ) -> None:
        super().__init__()
        self.eps = eps
        scale, shift = (new_parameter(*shape, placement=placement) for _ in range(2))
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
        if self.training and tracks and (function is F.batch_norm or self.momentum is None):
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


class InstanceNorm2d(_RunningNorm):
    """Normalises each channel of each image of (N, C, H, W) on its own."""

    _ndims = (4,)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, bias=bias, **placement
        )

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim == 3:
            return self._normalize(F.instance_norm, input.unsqueeze(0)).squeeze(0)
        return self._normalize(F.instance_norm, input)


class GroupNorm(_Norm):
    """Normalises each sample of (N, C, ...) over each of `num_groups` sets of its channels."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: {num_channels} channels do not split into {num_groups} groups"
            )
        super().__init__((num_channels,), eps, affine, bias, placement)
        self.num_groups, self.num_channels, self.affine = num_groups, num_channels, affine

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(_Norm):
    """Normalises each sample over its last dimensions, whose sizes are `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        shape = integers([normalized_shape])
        super().__init__(shape, eps, elementwise_affine, bias, placement)
        self.normalized_shape, self.elementwise_affine = shape, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """y = x / √(mean(x²) + eps) · weight, over the last dimensions."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        shape = integers([normalized_shape])
        super().__init__(shape, eps, elementwise_affine, False, placement)
        self.normalized_shape, self.elementwise_affine = shape, elementwise_affine

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)
