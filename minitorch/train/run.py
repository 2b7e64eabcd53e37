"""Where a run stands: what callbacks read, and the little that they may change."""

from __future__ import annotations

import collections
import statistics
from typing import TYPE_CHECKING, Any

from minitorch.train import ranks
from minitorch.train.history import History
from minitorch.train.scores import Result, Tally

if TYPE_CHECKING:
    from minitorch.train.trainer import Trainer

__all__ = ["Run"]


class Run:
    """The state of a Trainer's training. It carries on from one `fit` to the next.

    Attributes:
        trainer: the Trainer that this is the state of.
        model: its model.
        optimizer: its optimizer.
        step: the optimizer's updates so far.
        epoch: the epochs that are complete.
        batch: the batches of this epoch that are done; 0 between epochs.
        epochs: the total of epochs that `fit` was given, or None.
        steps: the total of steps that `fit` was given, or None.
        start_step: the step at which this `fit` began.
        end_step: the step at which it will end; None if that cannot be known.
        loader: the loader of this epoch.
        record: the row of the history for the last epoch. At an epoch's end, hooks may add to it.
        history: all the rows.
        val_loss: the last validation loss; None before the first.
        best_val_loss: the lowest so far, or None.
        durations: the seconds that each of the last 1000 steps took, with loading but not hooks.
        shared: a dict in which callbacks leave things for each other. It is saved in checkpoints.
        scheduling: whether the scheduler is stepped. A callback that sets the rate turns it off.
        stop_reason: what `stop` was given, or None.
    """

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.model, self.optimizer = trainer, trainer.model, trainer.optimizer
        self.step = self.epoch = self.batch = self.start_step = 0
        self.epochs: int | None = None
        self.steps: int | None = None
        self.end_step: int | None = None
        self.loader: Any = None
        self.record: dict[str, Any] = {}
        self.history = History(trainer._metrics)
        self.val_loss: float | None = None
        self.best_val_loss: float | None = None
        self.durations: collections.deque[float] = collections.deque(maxlen=1000)
        self.shared: dict[str, Any] = {}
        self.scheduling = True
        self.stop_reason: str | None = None
        self._seconds = 0.0  # of this epoch's steps
        self._results: list[Result] = []  # of the last update
        self._rate = 0.0  # of the last update
        self._validates = self._validated = False  # ever, and in this epoch
        self._make_loader: Any = None  # a function that gives the loader for the next epoch
        self._short_names: dict[str, str] = {}

    @property
    def is_main(self) -> bool:
        """Whether this is the process that prints and saves: the only one, or rank 0."""
        return ranks.rank() == 0

    @property
    def scores(self) -> dict[str, Any]:
        """The loss of the last step; and "base_loss", if it had extra terms."""
        return Tally({}, self.trainer._stepper.summed).add(self._results).scores()

    @property
    def median_duration(self) -> float | None:
        """The seconds that a typical recent step took."""
        return statistics.median(self.durations) if self.durations else None

    def stop(self, reason: str = "a callback asked for it") -> None:
        """End the run before its next step, on every process."""
        self.stop_reason = reason

    def _goes_on(self) -> bool:
        """Whether there is another step to make. The processes agree on it."""
        reasons = [reason for reason in ranks.gather(self.stop_reason) if reason is not None]
        if reasons:
            self.stop_reason = reasons[0]
        return not (reasons or reached(self.step, self.steps) or reached(self.epoch, self.epochs))


def reached(count: int, total: int | None) -> bool:
    return total is not None and count >= total
