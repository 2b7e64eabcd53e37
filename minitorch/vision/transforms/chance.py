"""Drawing a transform's random numbers, and running transforms by chance."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeAlias

from minitorch.backend import dtypes
from minitorch.nn.module import Module
from minitorch.ops.random import rand
from minitorch.vision.transforms.fixed import Compose, Transform, checked_steps

__all__ = ["RandomApply", "RandomChoice"]

Range: TypeAlias = float | Sequence[float]


def uniform(low: float = 0, high: float = 1) -> float:
    """A number from `low` up to `high`, drawn from the generator that `manual_seed` sets."""
    return low + (high - low) * float(rand((), dtype=dtypes.float64, device="cpu"))


def as_range(value: Range, name: str, middle: float = 0) -> tuple[float, float]:
    """(low, high), from that pair or from the largest distance to either side of `middle`."""
    ends = tuple(value) if isinstance(value, Sequence) else (middle - value, middle + value)
    if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
        raise ValueError(f"{name} must be a number of at least 0, or (low, high), not {value}")
    return ends[0], ends[1]


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"p must be a probability, from 0 to 1, not {p}")


@dataclass(eq=False)
class Sometimes(Transform):
    """A transform that acts with probability `p`."""

    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability(self.p)


@dataclass(eq=False)
class RandomApply(Transform):
    """With probability `p` run all of the transforms in turn, and otherwise none of them."""

    transforms: Iterable[Callable[[Any], Any]]
    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability(self.p)
        steps = checked_steps(self, self.transforms)
        if not isinstance(self.transforms, Module):  # a ModuleList stays a part of this module
            self.transforms = steps

    def forward(self, img: Any) -> Any:
        return Compose(self.transforms)(img) if uniform() < self.p else img


@dataclass(eq=False)
class RandomChoice(Transform):
    """Run one of the transforms. All are equally likely, unless `p` gives each a weight."""

    transforms: Sequence[Callable[[Any], Any]]
    p: Sequence[float] | None = None

    def __post_init__(self) -> None:
        count = len(checked_steps(self, self.transforms))
        if count == 0:
            raise ValueError("RandomChoice needs at least one transform")
        if self.p is not None and not (
            isinstance(self.p, Sequence) and len(self.p) == count and min(self.p) >= 0 < sum(self.p)
        ):
            raise ValueError(
                f"p must be {count} weights, none negative and not all 0, not {self.p}"
            )

    def forward(self, img: Any) -> Any:
        ends = list(accumulate(self.p or [1] * len(self.transforms)))
        return self.transforms[bisect(ends, uniform(0, ends[-1]))](img)
