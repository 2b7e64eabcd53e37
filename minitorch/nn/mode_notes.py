"""A note of how a layer such as Dropout was called outside training, for `diagnose`.

A call in training mode that records a graph is ordinary training, and never comes here. A call is
likely to be a mistake if it is in training mode with no graph, or in evaluation mode with one.
"""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, NamedTuple

from minitorch.autograd import debug


class ModeNote(NamedTuple):
    """A layer's latest unbroken run of such calls, all in one mode. Times are sequence numbers."""

    training: bool
    last: int
    wrong_since: int = -1  # the first call of the run that was likely to be a mistake
    line: str = ""  # the user's line that made that call


@functools.cache
def reads_mode(kind: type) -> bool:
    """Whether a class of module looks at `self.training` when it computes."""
    return any(
        "training" in getattr(getattr(member, "__code__", None), "co_names", ())
        for base in kind.__mro__
        for name, member in vars(base).items()
        if name not in ("__init__", "_before_call", "train")
    )


def note_of(module: Any) -> ModeNote | None:
    note = vars(module).get("_mode_note")
    return ModeNote(*note) if note else None


def note_call(module: Any, now: int, records_graph: bool) -> None:
    if not reads_mode(type(module)):  # type: ignore[arg-type]
        return
    training, last, since, line = vars(module).get("_mode_note") or (None, None, -1, "")
    if training != module.training or last != module._last_call[0]:
        since, line = -1, ""
    if module.training != records_graph and since < 0:
        since, line = now, _line_that_called_the_model()
    vars(module)["_mode_note"] = module.training, now, since, line  # a plain tuple, for pickles


def _line_that_called_the_model() -> str:
    """The user's line above the outermost module that is running, or "" if the call is meant."""
    frame: FrameType | None = sys._getframe(1)
    line: debug.Line | None = None
    is_in_module = False
    while frame:
        code = frame.f_code
        if not debug.is_ours(code.co_filename):
            line = (code, frame.f_lasti, []) if is_in_module else line
            is_in_module = False
        elif code.co_name == "update_bn":  # which needs training mode, and no graph
            return ""
        elif code.co_qualname == "Module.__call__":
            is_in_module = True
        frame = frame.f_back
    return debug.describe(line) if line else ""
