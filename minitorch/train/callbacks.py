"""Callbacks: code that runs at the start, after each step, at each epoch's end and at the end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias

from minitorch._checks import one_of
from minitorch.train.run import Run

__all__ = ["Callback", "Hook"]

Trigger: TypeAlias = Callable[[Run], bool]


class Callback:
    """The base of callbacks. A subclass defines the methods that it needs.

    Those of a lower `priority` run first, and ties in the order given. Validation has -100, and
    so comes before the default of 0; logs have 100, and the checkpoint comes last.
    """

    priority: float = 0
    name = ""  # for errors and checkpoints; by default, that of the class

    def on_start(self, run: Run) -> None:
        """Before the first step of a `fit`, and after any checkpoint was loaded."""

    def on_step(self, run: Run) -> None:
        """After each update."""

    def on_epoch_end(self, run: Run) -> None:
        """After each epoch; and after a last one that was cut short, when `run.batch` is not 0."""

    def on_end(self, run: Run) -> None:
        """After the last epoch, unless there was an error or Ctrl-C."""

    def close(self) -> None:
        """Release files and the like, however the run ended."""

    def state_dict(self) -> dict[str, Any]:
        """What to keep in a checkpoint: anything that `minitorch.save` takes."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back what `state_dict` gave."""


class Hook(Callback):
    """A callback that calls `function(run)` at one event. `when` is a trigger that picks steps."""

    def __init__(
        self,
        function: Callable[[Run], object],
        on: Literal["start", "step", "epoch_end", "end"] = "step",
        *,
        when: Trigger | None = None,
        name: str | None = None,
        priority: float = 0,
    ) -> None:
        if not callable(function):
            raise TypeError(f"a Hook needs a function of the run, not {function!r}")
        self.on = one_of(["start", "step", "epoch_end", "end"], on, "on")
        if require_trigger(when) is not None and on != "step":
            raise ValueError(f"a trigger picks steps, so it has no effect with on={on!r}")
        self.function, self.when, self.priority = function, when, priority
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self._owed = False  # whether there were steps since the last call

    def on_start(self, run: Run) -> None:
        self._owed = False
        if self.on == "start":
            self.function(run)

    def on_step(self, run: Run) -> None:
        if self.on == "step":
            self._owed = self.when is not None and not self.when(run)
            if not self._owed:
                self.function(run)

    def on_epoch_end(self, run: Run) -> None:
        if self.on == "epoch_end":
            self.function(run)

    def on_end(self, run: Run) -> None:
        if self.on == "end" or (self._owed and getattr(self.when, "at_end", False)):
            self.function(run)


def require_trigger(when: Trigger | None) -> Trigger | None:
    if when is not None and (not callable(when) or isinstance(when, type)):
        raise TypeError(f"expected a trigger such as EverySteps(100), not {when!r}")
    return when


class Callbacks:
    """The callbacks of one `fit`, in the order in which they run, each under a name of its own."""

    def __init__(self, callbacks: Iterable[Callback]) -> None:
        named: dict[str, Callback] = {}
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(
                    f"expected an instance of Callback, not {callback!r}; a function needs "
                    "Hook(function)"
                )
            name = callback.name or type(callback).__name__
            while name in named:
                name += "'"
            named[name] = callback
        self.named = dict(sorted(named.items(), key=lambda item: item[1].priority))

    def call(self, event: str, run: Run) -> None:
        for name, callback in self.named.items():
            try:
                getattr(callback, event)(run)
            except Exception as error:
                error.add_note(f"It was raised by the hook {name!r}, {event}, at step {run.step}.")
                raise

    def close(self) -> None:
        for callback in self.named.values():
            callback.close()
