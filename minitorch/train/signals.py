"""Ctrl-C and SIGTERM, put off until the step is over and the run has been saved."""

from __future__ import annotations

import signal
import threading
import traceback
from typing import Any

from minitorch.train import ranks
from minitorch.train.run import Run

_DEFAULTS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class StopSignals:
    """Within this block, a signal asks the run to stop, and its exception is raised later.

    Ctrl-C becomes KeyboardInterrupt, and a second Ctrl-C raises at once. SIGTERM becomes SystemExit
    with the status 143, which is what a shell reports for it. A launcher may send SIGTERM twice, so
    a second one changes nothing. A signal that has a handler of the user's own is left alone.
    """

    def __init__(self, run: Run, handle_sigterm: bool) -> None:
        self.run, self.received = run, set[int]()
        self.is_forced = False  # whether Ctrl-C was pressed twice
        self.is_agreed = False  # whether all the processes are raising together
        wanted = list(_DEFAULTS) if handle_sigterm else [signal.SIGINT]
        is_main = threading.current_thread() is threading.main_thread()
        self._handled = [x for x in wanted if is_main and signal.getsignal(x) is _DEFAULTS[x]]

    def __enter__(self) -> StopSignals:
        for number in self._handled:
            signal.signal(number, self._note)
        return self

    def _note(self, number: int, frame: object) -> None:
        if number == signal.SIGINT and number in self.received:
            self.is_forced = True
            raise KeyboardInterrupt
        self.received.add(number)
        self.run.stop("interrupted" if number == signal.SIGINT else "terminated")

    def raise_if_received(self, only_sigterm: bool = False) -> None:
        """If any process has had a signal, raise its exception on all of them."""
        received = set[int]().union(*ranks.gather(self.received))
        if signal.SIGTERM in received or (received and not only_sigterm):
            self.is_agreed = True
            raise _exception_for(received)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        for number in self._handled:
            signal.signal(number, _DEFAULTS[number])
        if signal.SIGTERM in self.received and isinstance(error, Exception):
            traceback.print_exception(error)  # the program must end, even if it catches errors
            raise _exception_for(self.received) from error
        if self.received and error is None:  # the signal came during the last callbacks
            raise _exception_for(self.received)


def _exception_for(received: set[int]) -> BaseException:
    return SystemExit(128 + signal.SIGTERM) if signal.SIGTERM in received else KeyboardInterrupt()
