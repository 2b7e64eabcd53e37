"""The Trainer. `fit` is the loop; `steps.py` has the update that it repeats."""

from __future__ import annotations

import functools
import itertools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from minitorch._checks import at_least
from minitorch._tensor import Tensor
from minitorch.autograd.modes import no_grad
from minitorch.backend import devices
from minitorch.nn.module import Module
from minitorch.optim.optimizer import Optimizer
from minitorch.train import feed, ranks
from minitorch.train.batches import Batch, moved
from minitorch.train.callbacks import Callback, Callbacks, Trigger
from minitorch.train.history import History
from minitorch.train.progress import Progress
from minitorch.train.resume import Checkpoints, Interruption, part_streams
from minitorch.train.run import Run
from minitorch.train.schedule import Schedule
from minitorch.train.scores import Tally, named_metrics
from minitorch.train.steps import Stepper, concatenated, in_mode
from minitorch.train.validation import Validation

__all__ = ["Trainer"]


class Trainer:
    """Trains a model, and scores it.

    A batch is (x, y), (x1, x2, y), ((x1, x2), (y1, y2)) or ({"name": x}, y). Its loss is
    `loss_fn(model(*inputs), *labels)`, plus any terms that modules gave to `add_loss`.

    Args:
        scheduler: stepped by the Trainer. `ReduceLROnPlateau` gets the validation loss.
        metrics: a list, or a dict by name, of `Metric`s and functions of (output, *labels).
        accumulate: the batches that make one update.
        clip_norm: the greatest norm that the gradients may have, as one long vector.
        device: where the model and each batch go. By default, where the model is.
        scheduler_interval: "epoch" or "step". The default is "step" only for `OneCycleLR` and
            `CyclicLR`.
        constraints: functions of the model, called without a graph after each update.
    """

    def __init__(
        self,
        model: Module,
        loss_fn: Callable[..., Tensor],
        optimizer: Optimizer,
        scheduler: Any = None,
        metrics: Mapping[str, Any] | Iterable[Any] = (),
        accumulate: int = 1,
        clip_norm: float | None = None,
        device: devices.Place | None = None,
        *,
        scheduler_interval: str | None = None,
        constraints: Iterable[Callable[[Module], object]] = (),
    ) -> None:
        _check_arguments(model, loss_fn, optimizer, clip_norm)
        self.model, self.loss_fn = ranks.unwrapped(model), loss_fn
        self.optimizer, self.scheduler = optimizer, scheduler
        self.accumulate, self.constraints = at_least(1, accumulate, "accumulate"), list(constraints)
        if device is not None:
            for module in (self.model, loss_fn):
                if isinstance(module, Module):
                    module.to(device)
        self.device = next(self.model.parameters(), optimizer.param_groups[0]["params"][0]).device
        self._metrics = named_metrics(metrics)
        self._stepper = Stepper(
            self.model, loss_fn, optimizer, self._metrics, clip_norm, self.device
        )
        self._schedule = Schedule(scheduler, scheduler_interval)
        self._feed, self._tally = feed.Feed(), self._new_tally()
        self.run = Run(self)

    @property
    def global_step(self) -> int:
        """The number of updates so far."""
        return self.run.step

    def fit(
        self,
        train_loader: Any,
        val_loader: Any = None,
        epochs: int | None = None,
        *,
        steps: int | None = None,
        callbacks: Iterable[Callback] = (),
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_when: Trigger | None = None,
        prefetch: int = 0,
        progress: bool = True,
    ) -> History:
        """Train until `epochs` or `steps` are done in all, with those of earlier calls counted.

        Args:
            train_loader: batches, or a function of (epoch, val_loss, best_val_loss) giving them.
            val_loader: batches to score after each epoch, or a dict of such sets by name.
            checkpoint: the file to save to, and to carry on from if it exists.
            checkpoint_when: a trigger for saving, in place of each epoch's end.
            prefetch: the batches that a thread loads ahead.
            progress: whether to show a progress bar.
        """
        run, saver = self.run, Checkpoints(checkpoint, checkpoint_when)
        self._set_goal(epochs, steps, prefetch)
        hooks = saver.hooks = self._hooks(val_loader, callbacks, saver, progress)
        with closing(hooks), Interruption(run) as interruption:
            self._prepare(train_loader, saver)
            hooks.call("on_start", run)
            while run._goes_on() or self._is_owed_its_end(train_loader):
                epoch = run.epoch
                for group in self._groups(prefetch):
                    self._update(group)
                    hooks.call("on_step", run)
                if run.epoch > epoch:  # or else the run ends within this one
                    self._end_epoch(hooks)
            saver.save(run)  # before the last hooks, which may swap the weights for better ones
            interruption.raise_if_any()
            if run.batch:
                self._end_epoch(hooks)
            ranks.share_state(self.model)  # each process has batch-norm statistics of its own
            hooks.call("on_end", run)
        return run.history

    def train_step(self, *batches: Any) -> dict[str, Any]:
        """Make one update from one batch, or from several as if they were one, and give scores."""
        if not batches and ranks.count() == 1:
            raise TypeError("train_step() needs a batch, such as (x, y)")
        if not self.run.step:
            ranks.share_state(self.model)
        if not self.model.training:
            self.model.train()
        return self._new_tally().add(self._apply(batches)).scores()

    def eval_step(self, batch: Any) -> dict[str, Any]:
        """The loss and the metrics of one batch."""
        with in_mode(self.model, training=False):
            return self._new_tally().add(self._stepper.score([batch])).scores()

    def evaluate(self, loader: Any) -> dict[str, Any]:
        """The loss and the metrics of all the batches, as if they were one."""
        tally = self._new_tally()
        with in_mode(self.model, training=False):
            for group in self._rounds(loader):
                tally.add(self._stepper.score(group))
        return tally.scores()

    def predict(self, loader: Any) -> Any:
        """The outputs for all the batches, in order, joined on the CPU. Labels are passed over."""
        outputs: list[Any] = []
        with in_mode(self.model, training=False), no_grad():
            for group in self._rounds(loader):
                own = [Batch.of(batch).to(self.device).output_of(self.model) for batch in group]
                outputs += itertools.chain(*ranks.gather(moved(own, devices.CPU)))
        return concatenated(outputs)

    # The parts of `fit`

    def _set_goal(self, epochs: int | None, steps: int | None, prefetch: int) -> None:
        if (epochs is None) == (steps is None):
            raise ValueError("fit() needs either epochs= or steps=, and not both")
        at_least(0, prefetch, "prefetch")
        self.run.epochs = None if epochs is None else at_least(1, epochs, "epochs")
        self.run.steps = None if steps is None else at_least(1, steps, "steps")
        self.run.stop_reason, self.run.scheduling = None, True

    def _hooks(
        self, val_loader: Any, callbacks: Iterable[Callback], saver: Checkpoints, progress: bool
    ) -> Callbacks:
        hooks = [*([] if val_loader is None else [Validation(val_loader)]), *callbacks]
        count = sum(isinstance(hook, Validation) for hook in hooks)
        if count > 1:
            raise ValueError(
                "give one val_loader or one Validation; either takes a dict of loaders"
            )
        self.run._validates = bool(count)
        shown = [Progress()] if progress and self.run.is_main else []
        return Callbacks([*hooks, self._schedule, *shown, saver])

    def _prepare(self, loader: Any, saver: Checkpoints) -> None:
        run = self.run
        run._make_loader = functools.partial(self._loader_now, loader)
        if not saver.resume(run) and not run.step:
            part_streams()
        ranks.share_state(self.model)
        if not self.model.training:
            self.model.train()
        run.start_step, run.end_step = run.step, run.steps
        if run.epochs is not None and (length := feed.length(loader)) is not None:
            left = math.ceil(length / self.accumulate) * (run.epochs - run.epoch)
            run.end_step = run.step + max(0, left - math.ceil(run.batch / self.accumulate))

    def _is_owed_its_end(self, loader: Any) -> bool:
        """Whether all the batches of an epoch are done, but it has not been counted yet."""
        return self.run.batch > 0 and self.run.batch == feed.length(loader)

    def _groups(self, prefetch: int) -> Iterator[list[Any]]:
        """The batches for each update that is left in this epoch. At its end, count the epoch."""
        run = self.run
        with closing(self._feed.open(run._make_loader, run.epoch, run.batch, prefetch)) as batches:
            run.loader, groups = self._feed.loader, feed.rounds(batches, self.accumulate)
            # An epoch that has drawn its seed makes a step, or it would draw again on resuming.
            while goes_on := not run.batch or run._goes_on():
                self._began = time.perf_counter()
                if (group := next(groups, None)) is None:
                    break
                run.batch += max(ranks.gather(len(group)))
                yield group
        if goes_on and not run.batch:
            raise ValueError(_empty(f"the loader for epoch {run.epoch + 1}", run.loader))
        if goes_on or self._is_owed_its_end(run.loader):
            run.epoch, run.batch = run.epoch + 1, 0

    def _loader_now(self, loader: Any) -> Any:
        if callable(loader) and not isinstance(loader, Iterable):
            run = self.run
            epoch = run.epoch - (run.epoch == run.epochs)  # SWA asks once more, after the last
            return loader(epoch, run.val_loss, run.best_val_loss)
        return loader

    def _update(self, group: list[Any]) -> None:
        self._tally.add(self._apply(group))
        self.run.durations.append(time.perf_counter() - self._began)
        self.run._seconds += self.run.durations[-1]

    def _apply(self, group: Any) -> list[Any]:
        results = self.run._results = self._stepper.update(group, self.run.step + 1)
        self.run.step, self.run._rate = self.run.step + 1, self.optimizer.lr
        for constrain in self.constraints:
            no_grad(constrain)(self.model)
        self._schedule.after_update(self.run)
        return results

    def _end_epoch(self, hooks: Callbacks) -> None:
        run = self.run
        number = run.epoch + bool(run.batch)
        run.record = {"epoch": number, "step": run.step, "lr": run._rate, "seconds": run._seconds}
        run.record |= self._tally.scores()
        run.history.records[number - 1 :] = [run.record]  # in place of one for a part of it
        if not run.batch:
            self._tally, run._seconds = self._new_tally(), 0.0
        run._validated = False
        hooks.call("on_epoch_end", run)

    def _rounds(self, loader: Any) -> Iterator[list[Any]]:
        """A batch at a time, or none for a process that has run out."""
        ranks.share_state(self.model)
        groups = feed.rounds(feed.share(loader), 1)
        if (first := next(groups, None)) is None:
            raise ValueError(_empty("the loader to evaluate", loader))
        return itertools.chain([first], groups)

    def _new_tally(self) -> Tally:
        return Tally(self._metrics, self._stepper.summed)


def _empty(what: str, loader: Any) -> str:
    if isinstance(loader, Iterator):
        return (
            f"{what} gave no batches: it is an iterator, which serves only once; pass a DataLoader "
            "or a list, or to fit() a function that makes a new one for each epoch"
        )
    return f"{what} is empty; check its dataset, and whether drop_last leaves it a batch"


def _check_arguments(model: Any, loss_fn: Any, optimizer: Any, clip_norm: float | None) -> None:
    is_function = callable(loss_fn) and not isinstance(loss_fn, type)
    if not (isinstance(model, Module) and is_function and isinstance(optimizer, Optimizer)):
        got = ", ".join(type(x).__name__ for x in (model, loss_fn, optimizer))
        raise TypeError(
            "a Trainer takes a model, a loss such as nn.MSELoss() and an optimizer, in that order, "
            f"not {got}"
        )
    if clip_norm is not None and not clip_norm > 0:
        raise ValueError(f"clip_norm must be above 0, or None, not {clip_norm}")
