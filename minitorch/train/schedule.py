"""The callback that steps a Trainer's scheduler."""

from __future__ import annotations

from typing import Any

from minitorch._checks import one_of
from minitorch.optim import lr_scheduler
from minitorch.train.callbacks import Callback
from minitorch.train.run import Run


class Schedule(Callback):
    """Steps a scheduler after each "epoch" or each "step", or one for plateaus after validation."""

    priority = -50

    def __init__(self, scheduler: Any, interval: str | None) -> None:
        if scheduler is None and interval is not None:
            raise ValueError("with no scheduler, scheduler_interval would have no effect")
        if scheduler is not None and not hasattr(scheduler, "step"):
            raise TypeError(f"expected a scheduler or None, not {type(scheduler).__name__}")
        counts_steps = isinstance(scheduler, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
        interval = interval or ("step" if counts_steps else "epoch")
        self.scheduler = scheduler
        self.interval = one_of(["epoch", "step"], interval, "scheduler_interval")
        self.watches = isinstance(scheduler, lr_scheduler.ReduceLROnPlateau)
        if self.watches and (interval == "step" or scheduler.mode == "max"):
            raise ValueError(
                "ReduceLROnPlateau gets the validation loss, so it needs mode='min' and "
                "scheduler_interval='epoch'; step any other from a Hook"
            )

    def on_start(self, run: Run) -> None:
        if self.watches and not run._validates:
            raise ValueError("ReduceLROnPlateau needs a validation loss; give fit() a val_loader")

    def after_update(self, run: Run) -> None:
        if self.interval == "step" and run.scheduling:
            self.scheduler.step()

    def on_epoch_end(self, run: Run) -> None:
        if self.scheduler is None or self.interval == "step" or run.batch or not run.scheduling:
            return
        if not self.watches:
            self.scheduler.step()
        elif run._validated:
            self.scheduler.step(run.val_loss)
