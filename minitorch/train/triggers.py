"""Triggers say at which steps something happens. Each is a function from the run to a bool."""

from __future__ import annotations

import math
import time

from minitorch._checks import at_least
from minitorch.train import ranks
from minitorch.train.run import Run

__all__ = ["EverySeconds", "EverySteps", "GrowingGaps", "Times"]


class EverySteps:
    """At steps n, 2n, 3n..."""

    def __init__(self, n: int) -> None:
        self.n = at_least(1, n, "n")

    def __call__(self, run: Run) -> bool:
        return run.step % self.n == 0


class Times:
    """Exactly n times in a run, evenly spread, with the last step among them."""

    def __init__(self, n: int) -> None:
        self.n = at_least(1, n, "n")

    def __call__(self, run: Run) -> bool:
        if (total := run.end_step) is None:
            raise ValueError("Times needs to know the length of the run; give fit() steps=")
        if total < self.n:
            raise ValueError(f"Times({self.n}) cannot fire that often in a run of {total} steps")
        return run.step * self.n // total > (run.step - 1) * self.n // total


class EverySeconds:
    """At the first step that is so long after the last firing; with `at_end`, at the end too."""

    def __init__(self, seconds: float, at_end: bool = False) -> None:
        if not seconds > 0:
            raise ValueError(f"seconds must be above 0, not {seconds}")
        self.seconds, self.at_end = seconds, at_end
        self._last: float | None = None

    def __call__(self, run: Run) -> bool:
        now = time.monotonic()
        if self._last is None or run.step == run.start_step + 1:
            self._last = now - run.durations[-1]
        if due := ranks.from_first(now - self._last >= self.seconds):  # clocks differ
            self._last = now
        return due


class GrowingGaps:
    """After gaps of start, start · factor, start · factor²... steps: 100, 220, 364, 537...

    With `at_end`, at the end too.
    """

    def __init__(self, start: int = 100, factor: float = 1.2, at_end: bool = False) -> None:
        if not 1 <= factor < math.inf:
            raise ValueError(f"factor must be at least 1, not {factor}")
        self.start, self.factor, self.at_end = at_least(1, start, "start"), factor, at_end
        self._due = self._gap = float(start)

    def __call__(self, run: Run) -> bool:
        if run.step == run.start_step + 1:  # counting from 0 again needs nothing to be saved
            self._due = self._gap = float(self.start)
        while round(self._due) < run.step:
            self._gap *= self.factor
            self._due += self._gap
        return round(self._due) == run.step
