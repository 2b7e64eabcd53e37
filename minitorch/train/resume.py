"""Saving a run and carrying on from the file, which docs/file-format.md specifies; and Ctrl-C."""

from __future__ import annotations

import math
import os
import signal
import sys
import threading
from typing import Any

from tqdm import tqdm

from minitorch.io.checkpoints import load_checkpoint, save_checkpoint
from minitorch.io.objects import load
from minitorch.io.reading import unreadable
from minitorch.ops.random import manual_seed, randint
from minitorch.train import ranks
from minitorch.train.callbacks import Callback, Callbacks, Trigger, require_trigger
from minitorch.train.run import Run

VERSION = 1
_FIELDS = {"step", "batch", "val_loss", "best_val_loss", "shared"}
_KEYS = _FIELDS | {"version", "seconds", "lr", "history", "tally", "callbacks", "processes"}


class Checkpoints(Callback):
    """Saves after each epoch, or at the steps that a trigger picks. With no path, it is idle."""

    priority = math.inf
    hooks: Callbacks

    def __init__(self, path: str | os.PathLike[str] | None, when: Trigger | None) -> None:
        if require_trigger(when) is not None and path is None:
            raise ValueError("checkpoint_when needs a file to save to; give checkpoint=")
        self.path, self.when = None if path is None else os.fspath(path), when
        self._saved_at: tuple[int, int] | None = None

    def on_step(self, run: Run) -> None:
        if self.when is not None and self.when(run):
            self.save(run)

    def on_epoch_end(self, run: Run) -> None:
        if self.when is None and not run.batch:
            self.save(run)

    def save(self, run: Run) -> None:
        if self.path is None or self._saved_at == (run.step, run.epoch):
            return
        trainer, self._saved_at = run.trainer, (run.step, run.epoch)
        states = {name: hook.state_dict() for name, hook in self.hooks.named.items()}
        state = {name: getattr(run, name) for name in sorted(_FIELDS)} | {
            "version": VERSION,
            "seconds": run._seconds,
            "lr": run._rate,
            "history": run.history.records[: run.epoch],
            "tally": trainer._tally.state_dict(),
            "callbacks": {name: state for name, state in states.items() if state},
            "processes": ranks.gather(trainer._feed.state_dict()),
        }
        if run.is_main:
            parts = run.model, run.optimizer, trainer.scheduler
            save_checkpoint(self.path, *parts, run.epoch, {"trainer": state})
        ranks.gather(None)  # no process goes on, and perhaps reads the file, until it is written

    def resume(self, run: Run) -> bool:
        """Load the file if there is one, and say whether there was."""
        if self.path is None or not any(found := ranks.gather(os.path.exists(self.path))):
            return False
        if not all(found):
            raise FileNotFoundError(f"only some processes see {self.path}; put it on a shared disk")
        trainer, state = run.trainer, _read(self.path)
        processes = state["processes"]
        if state["batch"] and len(processes) != ranks.count():
            cause = (
                f"it is from within an epoch of {len(processes)} process(es); resume with as many"
            )
            raise unreadable(self.path, cause)
        try:
            loaded = load_checkpoint(self.path, run.model, run.optimizer, trainer.scheduler)
        except RuntimeError as error:
            error.add_note("If it is from another model, delete it or give another checkpoint=.")
            raise
        vars(run).update({name: state[name] for name in _FIELDS}, epoch=loaded.epoch)
        run._seconds, run._rate = state["seconds"], state["lr"]
        run.history.records = state["history"]
        run.record = run.history[-1] if run.history else {}
        trainer._tally.load_state_dict(state["tally"])
        for name, hook in self.hooks.named.items():
            if name in state["callbacks"]:
                hook.load_state_dict(state["callbacks"][name])
        trainer._feed.load_state_dict(processes[ranks.rank() % len(processes)], run._make_loader)
        if ranks.rank() >= len(processes):
            part_streams()
        self._saved_at = run.step, run.epoch
        if run.is_main:
            place = f"{run.epoch} epoch(s) and {run.step} step(s)"
            tqdm.write(f"Resuming from {self.path}, after {place}.", file=sys.stderr)
        return True


def part_streams() -> None:
    """Give this process a random stream of its own. Seeded alike, all would drop out alike."""
    if ranks.rank():
        manual_seed(int(randint(2**62, (), device="cpu")) + ranks.rank())


def _read(path: str) -> dict[str, Any]:
    """The Trainer's part of a checkpoint, checked before anything is changed."""
    match load(path, "cpu"):
        case {"extra": {"trainer": {"version": int(version)} as state}}:
            if version > VERSION:
                raise unreadable(path, f"a newer Trainer wrote it, in version {version}; upgrade")
            if missing := _KEYS - state.keys():
                raise unreadable(path, f"its Trainer's state lacks {sorted(missing)}")
            return dict(state)
    raise unreadable(
        path, "a Trainer did not write it; give another checkpoint=, and use load_into()"
    )


class Interruption:
    """Within this block, Ctrl-C asks the run to stop and is raised later. A second acts at once."""

    REASON = "interrupted"

    def __init__(self, run: Run) -> None:
        self.run, self.pressed = run, False
        is_main = threading.current_thread() is threading.main_thread()
        self.listens = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler

    def __enter__(self) -> Interruption:
        if self.listens:
            signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, *details: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.pressed = True
        self.run.stop(self.REASON)

    def raise_if_any(self) -> None:
        if any(ranks.gather(self.pressed)):
            raise KeyboardInterrupt

    def __exit__(self, kind: object, *error: object) -> None:
        if self.listens:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.pressed and kind is None:  # during the last hooks
            raise KeyboardInterrupt
