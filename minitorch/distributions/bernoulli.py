"""The toss of a bent coin."""

from __future__ import annotations

from collections.abc import Sequence

from minitorch._tensor import Tensor
from minitorch.distributions.distribution import Discrete, short_of_certain
from minitorch.nn.functional import logsigmoid
from minitorch.nn.loss import times_log
from minitorch.ops.casting import as_float
from minitorch.ops.creation import as_tensor
from minitorch.ops.rearranging import stack

__all__ = ["Bernoulli"]


class Bernoulli(Discrete):
    """1 with the probability `probs`, which is sigmoid(logits), and otherwise 0."""

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        x = self._given(probs, logits)
        self._param = x = as_float(x if isinstance(x, Tensor) else as_tensor(x))
        super().__init__(x.shape, validate_args=validate_args)
        if self._validate_args and self._has_logits:
            self._require(~x.isnan(), "logits must not be NaN")
        elif self._validate_args:
            self._require((x >= 0) & (x <= 1), "probs must be from 0 to 1 (pass scores as logits=)")

    @property
    def probs(self) -> Tensor:
        """p, the probability of a 1."""
        return self._param.sigmoid() if self._has_logits else self._param

    @property
    def logits(self) -> Tensor:
        """log(p / (1 - p))"""
        if self._has_logits:
            return self._param
        p = short_of_certain(self._param)
        return p.log() - (-p).log1p()

    mean = probs

    @property
    def variance(self) -> Tensor:
        """p · (1 - p)"""
        return self._table()[0].prod(-1)

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return self.variance.sqrt()

    def _table(self) -> tuple[Tensor, Tensor]:
        logs = logsigmoid(stack([-self.logits, self.logits], -1))
        return logs.exp() if self._has_logits else stack([1 - self.probs, self.probs], -1), logs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._shape_of(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        """value · log p + (1 - value) · log(1 - p)"""
        self._shape_with(value)
        if self._validate_args:
            self._require((value == 0) | (value == 1), "a value must be 0 or 1")
        y, x = value.to(self._param.dtype), self.logits
        return times_log(y, logsigmoid(x)) + times_log(1 - y, logsigmoid(-x))
