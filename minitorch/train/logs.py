"""Callbacks that write the scores out as a run goes."""

from __future__ import annotations

import os
from typing import Any

from minitorch.train.callbacks import Callback, Trigger, require_trigger
from minitorch.train.history import require_table
from minitorch.train.run import Run
from minitorch.train.triggers import EverySteps

__all__ = ["SaveHistory", "TensorBoard"]


class SaveHistory(Callback):
    """Keeps a ".csv" or ".jsonl" file up to date. A resumed run repeats no row."""

    priority = 100

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = require_table(path)

    def on_epoch_end(self, run: Run) -> None:
        run.history.save(self.path)


class TensorBoard(Callback):
    """Logs each epoch's scores, and the loss and the rate at the steps that `when` picks."""

    priority = 100

    def __init__(self, log_dir: str | os.PathLike[str], when: Trigger | None = None) -> None:
        self.log_dir, self.when = os.fspath(log_dir), require_trigger(when) or EverySteps(10)
        self._writer: Any = None

    def on_start(self, run: Run) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError:
            raise ImportError("TensorBoard needs tensorboardX: pip install tensorboardX") from None
        if run.is_main:  # steps after the checkpoint are made again, so the old ones are hidden
            self._writer = SummaryWriter(
                self.log_dir, purge_step=run.step + 1 if run.step else None
            )

    def on_step(self, run: Run) -> None:
        if self.when(run):
            self._write("step", run.scores | {"lr": run._rate}, run)

    def on_epoch_end(self, run: Run) -> None:
        self._write("epoch", run.record, run)

    def _write(self, group: str, scores: dict[str, Any], run: Run) -> None:
        for name, value in scores.items():
            if run.is_main and name != "step" and isinstance(value, int | float):
                self._writer.add_scalar(f"{group}/{name}", value, run.step)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None
