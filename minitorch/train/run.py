"""Where a run stands: what callbacks read, and the little that they may change."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.train import ranks
from minitorch.train.history import History
from minitorch.train.scores import Result, RunningScores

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
        last_lr: the learning rate of the last update.
        record: the row of the history for the last epoch. At an epoch's end, hooks may add to it.
        history: all the rows.
        val_loss: the last validation loss; None before the first.
        best_val_loss: the lowest so far, or None.
        has_validation: whether this `fit` has a validation set.
        validated: whether the epoch that has just ended was validated.
        durations: the seconds that each of the last 1000 steps took, with loading but not hooks.
        shared: a dict in which callbacks leave things for each other. It is saved in checkpoints.
        scheduling: whether the scheduler is stepped. A callback that sets the learning rate itself
            turns this off.
        stop_reason: what `stop` was given, or None.
    """

    def __init__(self, trainer: Trainer, epoch_scores: RunningScores | None = None) -> None:
        epoch_scores = epoch_scores or RunningScores({}, summed=False)
        self.trainer, self.model, self.optimizer = trainer, trainer.model, trainer.optimizer
        self.step = self.epoch = self.batch = self.start_step = 0
        self.epochs: int | None = None
        self.steps: int | None = None
        self.end_step: int | None = None
        self.loader: Any = None
        self.last_lr = 0.0
        self.record: dict[str, Any] = {}
        self.history = History(epoch_scores.metrics)
        self.val_loss: float | None = None
        self.best_val_loss: float | None = None
        self.has_validation = self.validated = False
        self.durations: collections.deque[float] = collections.deque(maxlen=1000)
        self.shared: dict[str, Any] = {}
        self.scheduling = True
        self.stop_reason: str | None = None

        # The rest is for the Trainer and its built-in callbacks.
        self.epoch_scores, self.epoch_seconds = epoch_scores, 0.0  # of this epoch so far
        self.last_results: list[Result] = []  # one for each batch of the last update
        self.pending: list[tuple[str, str]] = []  # each (event, callback's name) still to be called
        self.make_loader: Callable[[], Any] = list  # gives the loader for the next epoch

    @property
    def is_main(self) -> bool:
        """Whether this is the process that prints and saves: the only one, or rank 0."""
        return ranks.rank() == 0

    @property
    def scores(self) -> dict[str, Any]:
        """The loss of the last step; and "base_loss", if it had extra terms."""
        return RunningScores({}, self.epoch_scores.summed).add(self.last_results).scores()

    @property
    def median_duration(self) -> float | None:
        """The seconds that a typical recent step took."""
        return statistics.median(self.durations) if self.durations else None

    @property
    def reached_goal(self) -> bool:
        """Whether the epochs or the steps that `fit` was given are all done."""
        if self.steps is not None and self.step >= self.steps:
            return True
        return self.epochs is not None and self.epoch >= self.epochs

    def stop(self, reason: str = "a callback asked for it") -> None:
        """End the run before its next step, on every process."""
        self.stop_reason = reason


def state_of_run(run: Run) -> dict[str, Any]:
    """The part of a checkpoint that says where the run stands. The epoch is stored beside it."""
    return {
        "step": run.step,
        "batch": run.batch,
        "seconds": run.epoch_seconds,
        "lr": run.last_lr,
        "tally": run.epoch_scores.state_dict(),
        "losses": [(x.weight, x.loss, x.base_loss) for x in run.last_results],
        "history": run.history.records[: run.epoch],
        "val_loss": run.val_loss,
        "best_val_loss": run.best_val_loss,
        "validated": run.validated,
        "shared": run.shared,
        "pending": run.pending,
    }


def restore_run(run: Run, epoch: int, state: dict[str, Any]) -> None:
    run.epoch, run.step, run.batch = epoch, state["step"], state["batch"]
    run.epoch_seconds, run.last_lr = state["seconds"], state["lr"]
    run.epoch_scores.load_state_dict(state["tally"])
    run.last_results = [Result(weight, loss, base, {}) for weight, loss, base in state["losses"]]
    run.history.records = state["history"]
    run.record = run.history[-1] if run.history else {}
    run.val_loss, run.best_val_loss = state["val_loss"], state["best_val_loss"]
    run.validated, run.shared, run.pending = state["validated"], state["shared"], state["pending"]
