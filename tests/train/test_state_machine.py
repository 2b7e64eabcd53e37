"""One run is driven through fits, failures, signals, manual changes and restarts.

Two things must hold after every move. No epoch that was completed is lost: it is in the Trainer,
and in the file unless saving was made to fail. And the weights are those that a plain loop, which
never stopped, has at the same step.
"""

import errno
import os
import signal
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import minitorch
from minitorch.train import EMA, Callback, EverySteps
from minitorch.utils._random_state import keeping_global_state
from minitorch.utils.data import DataLoader
from tests.train.common import Noisy, bits, default_signals, trainer

BATCHES = 3  # in an epoch


class Accident(Exception):
    pass


def slowly(optimizer):
    return minitorch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)


class Flaky(Noisy):
    """It fails once, after `fuse` more samples."""

    fuse = None

    def __getitem__(self, i):
        sample = super().__getitem__(i)
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.fuse = None
                raise Accident
        return sample


class Trap(Callback):
    """It acts at the first call of one event."""

    def __init__(self, event=None, action=None, priority=0):
        self.event, self.action, self.priority = event, action, priority

    def spring(self, event):
        if event == self.event:
            self.event = None
            self.action()

    def on_step(self, run):
        self.spring("step")

    def on_epoch_end(self, run):
        self.spring("epoch_end")


def fail():
    raise Accident


def unbroken(steps, momenta):
    """The plain loop's weights after so many steps. `momenta` has the manual changes, by step."""
    own, step = trainer(0, True, slowly), 0
    train, val = DataLoader(Noisy(), 8, shuffle=True), DataLoader(Noisy(), 11)
    while step < steps:
        for x, y in train:
            for group in own.optimizer.param_groups:
                group["momentum"] = momenta.get(step, group["momentum"])
            own.optimizer.zero_grad()
            own.loss_fn(own.model(x), y).backward()
            own.optimizer.step()
            if (step := step + 1) == steps:
                return bits(own.model)
        list(val)
        own.scheduler.step()
    return bits(own.model)


@contextmanager
def full_disk():
    with mock.patch.object(os, "fsync", side_effect=OSError(errno.ENOSPC, "No space left")):
        yield


class OneRun(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "last.safetensors")
        self.momenta = {}
        self.epochs = self.saved_step = 0  # the most that were completed; the step in the file
        self.is_saved = True  # whether the file should have all that the Trainer has

    def teardown(self):
        self.folder.cleanup()

    @initialize(when=st.sampled_from([None, EverySteps(2)]))
    def start(self, when):
        self.when = when
        self.build(0)

    def build(self, seed):
        self.trainer = trainer(seed, True, slowly)
        self.train = DataLoader(Flaky(), 8, shuffle=True)
        self.val = DataLoader(Flaky(), 11)

    def fit(self, more, trap=None, checkpoint=True, context=None):
        """Ask for `more` steps, with new callbacks, as a notebook's cell does when it is rerun."""
        before = max(self.trainer.global_step, self.saved_step)
        saving = {"checkpoint": self.path, "checkpoint_when": self.when} if checkpoint else {}
        callbacks = [trap or Trap(), EMA(0.5, apply=False)]
        try:
            with default_signals(), context or nullcontext():
                options = {"steps": before + more, "callbacks": callbacks, "progress": False}
                self.trainer.fit(self.train, self.val, **options, **saving)
            assert self.trainer.global_step == before + more
        except (Accident, KeyboardInterrupt, SystemExit):
            pass
        except OSError:
            assert context is not None
        self.train.dataset.fuse = self.val.dataset.fuse = None
        assert self.trainer.global_step >= before
        self.epochs = max(self.epochs, self.trainer.run.epoch)
        self.is_saved = checkpoint and context is None

    @rule(more=st.integers(1, 5))
    def fit_on(self, more):
        self.fit(more)

    @precondition(lambda self: self.trainer.global_step >= self.saved_step)
    @rule(more=st.integers(1, 4))
    def fit_without_the_file(self, more):
        self.fit(more, checkpoint=False)

    @rule(more=st.integers(1, 4))
    def saving_fails(self, more):
        self.fit(more, context=full_disk())

    @rule(event=st.sampled_from(["step", "epoch_end"]), priority=st.sampled_from([-200, -70, 70]))
    def a_callback_fails(self, event, priority):
        self.fit(4, Trap(event, fail, priority))

    @rule(which=st.sampled_from(["train", "val"]), after=st.integers(0, 21))
    def loading_fails(self, which, after):
        getattr(self, which).dataset.fuse = after
        self.fit(4)

    @rule(
        event=st.sampled_from(["step", "epoch_end"]),
        number=st.sampled_from([signal.SIGINT, signal.SIGTERM]),
    )
    def a_signal_comes(self, event, number):
        self.fit(4, Trap(event, lambda: signal.raise_signal(number), -200))

    @precondition(lambda self: self.trainer.global_step >= self.saved_step)
    @rule(momentum=st.sampled_from([0.0, 0.5, 0.8]))
    def change_by_hand(self, momentum):
        self.momenta[self.trainer.global_step] = momentum
        self.trainer.optimizer.param_groups[0]["momentum"] = momentum

    @rule()
    def restart(self):
        """The process ends. What was never saved, such as a last manual change, goes with it."""
        self.build(1 if self.path.exists() else 0)
        self.momenta = {step: x for step, x in self.momenta.items() if step < self.saved_step}
        if not self.is_saved:
            self.epochs = self.saved_epochs
        self.is_saved = False
        self.fit(1)

    @invariant()
    def no_epoch_is_lost(self):
        run = self.trainer.run
        saved = minitorch.load(self.path) if self.path.exists() else None
        step = saved["extra"]["trainer"]["step"] if saved else 0
        assert step >= self.saved_step
        self.saved_step, self.saved_epochs = step, saved["epoch"] if saved else 0
        assert run.epoch == self.epochs >= (run.step - 1) // BATCHES
        assert [record["step"] for record in run.history][: run.epoch] == [
            BATCHES * (i + 1) for i in range(run.epoch)
        ]
        assert all(
            "val_loss" in record for record in run.history[: max(0, run.epoch - bool(run.pending))]
        )
        if self.is_saved:
            assert (self.saved_step, self.saved_epochs) == (run.step, run.epoch)
        assert os.listdir(self.path.parent) in ([], [self.path.name])

    @invariant()
    def the_weights_are_an_unbroken_runs(self):
        with keeping_global_state():
            expected = unbroken(self.trainer.global_step, self.momenta)
        assert bits(self.trainer.model) == expected


TestOneRun = seed(0)(OneRun).TestCase
TestOneRun.settings = settings(max_examples=25, stateful_step_count=10, deadline=None)
