"""The bell curve."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minitorch._tensor import Tensor
from minitorch.distributions.distribution import Distribution
from minitorch.ops.casting import promote
from minitorch.ops.checks import broadcast_shapes
from minitorch.ops.creation import as_tensor
from minitorch.ops.random import randn

__all__ = ["Normal"]

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The normal distribution with the mean `loc` and the standard deviation `scale`."""

    has_rsample = True

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        tensors = [x for x in (loc, scale) if isinstance(x, Tensor)] or [as_tensor(loc)]
        device = max(tensors, key=lambda x: (x.is_cuda, x.ndim)).device  # for the 0-d ones
        loc, scale = (x if x.ndim else x.to(device) for x in promote(loc, scale, floating=True))
        shape = broadcast_shapes(loc.shape, scale.shape)
        self.loc, self.scale = (x if x.shape == shape else x.expand(shape) for x in (loc, scale))
        super().__init__(shape, validate_args=validate_args)
        if self._validate_args:
            self._require(~loc.isnan(), "loc must not be NaN")
            self._require(scale > 0, "scale must be above 0 (learn its logarithm, and pass exp())")

    @property
    def mean(self) -> Tensor:
        """The same as `loc`."""
        return self.loc

    mode = mean

    @property
    def stddev(self) -> Tensor:
        """The same as `scale`."""
        return self.scale

    @property
    def variance(self) -> Tensor:
        """scale²"""
        return self.scale**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """loc + scale · noise. The chance is all in the noise, so gradients reach the other two."""
        noise = randn(self._shape_of(sample_shape), dtype=self.loc.dtype, device=self.loc.device)
        return self.loc + self.scale * noise

    def _standardized(self, value: Tensor) -> Tensor:
        self._shape_with(value)
        if self._validate_args:
            self._require(~value.isnan(), "a value must not be NaN")
        return (value - self.loc) / self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        """-z² / 2 - log(scale · √2π), with z = (value - loc) / scale"""
        return -(self._standardized(value) ** 2) / 2 - self.scale.log() - _LOG_ROOT_2PI

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`: (1 + erf(z / √2)) / 2"""
        return (1 + (self._standardized(value) / math.sqrt(2)).erf()) / 2

    def entropy(self) -> Tensor:
        """½ + log(scale · √2π)"""
        return self.scale.log() + (0.5 + _LOG_ROOT_2PI)
