"""The roll of a loaded die."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minitorch._tensor import Tensor
from minitorch.backend import dtypes
from minitorch.distributions.distribution import Discrete, short_of_certain
from minitorch.ops.casting import as_float

__all__ = ["Categorical"]


class Categorical(Discrete):
    """One of the classes along the last dimension, in proportion to `probs` or to e^logits.

    A logit of -inf rules a class out.
    """

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        x = self._given(probs, logits)
        if not isinstance(x, Tensor) or not x.ndim or not x.shape[-1]:
            raise ValueError("Categorical: expected a tensor with classes along its last dimension")
        super().__init__(x.shape[:-1], validate_args=validate_args)
        self._param = as_float(x).log_softmax(-1) if self._has_logits else x / x.sum(-1, True)
        if self._validate_args and self._has_logits:
            self._require(~self._param.isnan(), "logits must not be NaN, +inf, or all -inf")
        elif self._validate_args:
            rule = "probs must be finite, not negative and not all 0 (pass scores as logits=)"
            self._require((x >= 0) & self._param.isfinite(), rule)

    @property
    def probs(self) -> Tensor:
        """The probabilities, which add up to 1."""
        return self._param.exp() if self._has_logits else self._param

    @property
    def logits(self) -> Tensor:
        """The logarithms of the probabilities."""
        return self._param if self._has_logits else short_of_certain(self._param).log()

    @property
    def mode(self) -> Tensor:
        """The likeliest class."""
        return self._param.argmax(-1)

    @property
    def mean(self) -> Tensor:
        """NaN: classes are names, not amounts."""
        return self._param.new_full(self.batch_shape, math.nan)

    variance = stddev = mean

    def _table(self) -> tuple[Tensor, Tensor]:
        return self.probs, self.logits

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, rows = self._shape_of(sample_shape), self.probs.detach()
        if 0 in shape:
            return rows.new_zeros(shape, dtype=dtypes.int64)
        draws = rows.reshape(-1, rows.shape[-1]).multinomial(math.prod(sample_shape), True)
        return draws.t().reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        shape, classes = self._shape_with(value), self._param.shape[-1]
        index = value.long()
        if self._validate_args:
            is_class = (index == value) & (index >= 0) & (index < classes)
            self._require(is_class, f"a value must be a class from 0 to {classes - 1}")
        index = index.to(self._param.device).expand(shape)
        return self.logits.expand(*shape, classes).gather(-1, index[..., None])[..., 0]
