"""What every distribution has, and what the discrete ones share."""

from __future__ import annotations

from collections.abc import Sequence

from minitorch._size import Size
from minitorch._tensor import Tensor
from minitorch.autograd.modes import no_grad
from minitorch.backend import dtypes
from minitorch.nn.loss import times_log
from minitorch.ops.checks import broadcast_shapes

__all__ = ["Distribution"]


class Distribution:
    """A batch of distributions, of shape `batch_shape`. One draw from one has `event_shape`.

    Parameters and values are checked unless `validate_args` is False, which spares a GPU a wait.
    """

    has_rsample = False
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose what `validate_args=None` means."""
        Distribution._validate_args = value

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape + batch_shape + event_shape`, with no gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws through which gradients flow to the parameters."""
        raise NotImplementedError(
            f"a draw from {type(self).__name__} has no gradient; use sample() and log_prob()"
        )

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the probability, or of the density, of each value."""
        raise NotImplementedError(f"{type(self).__name__} must define log_prob()")

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        raise NotImplementedError(f"{type(self).__name__} must define entropy()")

    def _shape_of(self, sample_shape: Sequence[int]) -> tuple[int, ...]:
        if not isinstance(sample_shape, Sequence):
            raise TypeError(f"sample_shape must be a tuple such as (10,), not {sample_shape!r}")
        return (*sample_shape, *self.batch_shape, *self.event_shape)

    def _require(self, is_valid: Tensor, rule: str) -> None:
        if not is_valid.all():
            raise ValueError(
                f"{type(self).__name__}: {rule}; that fails for {int((~is_valid).sum())} of "
                f"{is_valid.numel()}"
            )

    def _shape_with(self, value: Tensor) -> tuple[int, ...]:
        """The shape of `log_prob(value)`."""
        if not isinstance(value, Tensor):
            raise ValueError(f"log_prob() takes a Tensor, not {type(value).__name__}; use tensor()")
        try:
            return broadcast_shapes(value.shape, self.batch_shape)
        except RuntimeError as error:
            raise ValueError(f"log_prob(): the value does not fit the batch; {error}") from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_shape={tuple(self.batch_shape)})"


class Discrete(Distribution):
    """A distribution over a few outcomes, which is given by either `probs` or `logits`."""

    _has_logits: bool

    def _given(self, probs: Tensor | float | None, logits: Tensor | float | None) -> Tensor | float:
        given = [x for x in (probs, logits) if x is not None]
        if len(given) != 1:
            raise ValueError(f"{type(self).__name__}: give one of probs and logits")
        self._has_logits = logits is not None
        return given[0]

    def _table(self) -> tuple[Tensor, Tensor]:
        """The probabilities of all the outcomes, along a last dimension, and their logarithms."""
        raise NotImplementedError

    def entropy(self) -> Tensor:
        """-Σ p · log p"""
        return -times_log(*self._table()).sum(-1)


def short_of_certain(probs: Tensor) -> Tensor:
    """Probabilities a rounding error away from 0 and 1, so that their logarithms are finite."""
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)
