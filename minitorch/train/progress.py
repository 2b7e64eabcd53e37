"""The progress bar."""

from __future__ import annotations

import sys
import time
from typing import Any

from tqdm import tqdm

from minitorch.metrics import MovingAverage
from minitorch.train.callbacks import Callback
from minitorch.train.history import COUNTERS
from minitorch.train.run import Run

_LOG_SECONDS = 30
_BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left, {rate_fmt}{postfix}"


class Progress(Callback):
    """A line for each epoch, on stderr; and below it a bar, in a terminal or a notebook.

    A file cannot redraw a line, so it gets the bar's figures on a new one now and then.
    """

    priority = 100
    _bar: Any = None

    def on_start(self, run: Run) -> None:
        self._is_live = sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__
        self._loss, self._shown_at = MovingAverage(0.95), time.monotonic()
        self._began = self._shown_at
        if self._is_live:
            self._bar = tqdm(
                desc=_epoch(run, run.epoch + 1),
                total=run.end_step,
                initial=run.step,
                unit="step",
                leave=False,
                bar_format=None if run.end_step is None else _BAR,
                dynamic_ncols=True,
            )

    def on_step(self, run: Run) -> None:
        for result in run._results:  # there are none if every label was ignored
            self._loss.update(result.loss, result.weight)
        if time.monotonic() - self._shown_at < (0.1 if self._is_live else _LOG_SECONDS):
            return
        self._shown_at, scores = time.monotonic(), run.trainer._tally.scores()
        if run._results:
            scores["loss"] = self._loss.compute()
        title, text = _epoch(run, run.epoch + 1), _describe(scores, run)
        if self._is_live:
            self._bar.set_description_str(title, refresh=False)
            self._bar.set_postfix_str(text, refresh=False)
            self._bar.update(run.step - self._bar.n)
        else:
            self._say(f"{title}  {_pace(run, self._shown_at - self._began)}  {text}")

    def on_epoch_end(self, run: Run) -> None:
        title = _epoch(run, run.record["epoch"]) + (" (in part)" if run.batch else "")
        self._say(f"{title}  {_describe(run.record, run)}")

    def on_end(self, run: Run) -> None:
        if run.stop_reason is not None:
            self._say(f"Stopped at step {run.step}: {run.stop_reason}.")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)  # above the bar
        sys.stderr.flush()


def _epoch(run: Run, number: int) -> str:
    if run.epochs is None:
        return f"epoch {number}"
    return f"epoch {number:{len(str(run.epochs))}}/{run.epochs}"


def _pace(run: Run, seconds: float) -> str:
    rate = (run.step - run.start_step) / seconds
    if run.end_step is None:
        return f"step {run.step}  {rate:.3g} step/s"
    left = tqdm.format_interval((run.end_step - run.step) / rate)
    return f"step {run.step}/{run.end_step}  {rate:.3g} step/s  {left} left"


def _describe(scores: dict[str, Any], run: Run) -> str:
    def short(name: str) -> str:
        sets = [full for full in run._short_names if name.startswith(f"{full}_")]
        full = max(sets, key=len, default="")
        return run._short_names.get(full, "") + name.removeprefix(full)

    return " ".join(
        f"{short(name)}={value:{'.4f' if 1e-3 <= abs(value) < 1e4 else '.3g'}}"
        for name, value in scores.items()
        if name not in COUNTERS and isinstance(value, int | float)
    )
