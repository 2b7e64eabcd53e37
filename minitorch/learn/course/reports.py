"""The words of a report: what a student's code printed, and why it failed."""

from __future__ import annotations

import bdb
import contextlib
import io
import textwrap
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

from minitorch.learn.course.lesson import Mistake

Write: TypeAlias = Callable[[str], object]  # adds text to the report

_ROOM = 4000  # how many characters a student's code may print, and an error's message may have


class _Limited(io.TextIOBase):
    """Passes on what a student prints, until there is so much that it would bury the report."""

    def __init__(self, write: Write) -> None:
        self.pass_on, self.room = write, _ROOM

    def write(self, text: str) -> int:
        if self.room > 0:
            self.pass_on(text[: self.room])
            self.room -= len(text)
            if self.room <= 0:
                self.pass_on("\n(the rest of what your code printed is left out)\n")
        return len(text)


@contextlib.contextmanager
def printing_to(write: Write) -> Iterator[None]:
    with contextlib.redirect_stdout(out := _Limited(write)), contextlib.redirect_stderr(out):
        yield


def failure(step: str, why: str) -> str:
    if len(why) > _ROOM:
        why = why[:_ROOM] + "\n(the rest is left out)"
    return f"FAILED {step}\n{textwrap.indent(why, '  ')}\n"


def _own(frames: Iterable[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """The last frames in a student's files, which alone are run under a name with no folder."""
    return [x for x in frames if x.filename == f"{Path(x.filename).stem}.py"][-3:]


def own_lines(frames: Iterable[traceback.FrameSummary]) -> str:
    lines = (f"{x.filename}, line {x.lineno}: {x.line}\n" for x in _own(frames))
    return "".join(dict.fromkeys(lines))  # a comprehension has a second frame on the same line


def explain(error: BaseException) -> str:
    """An error, with the student's lines that led to it and none of the library's."""
    frames = traceback.extract_tb(error.__traceback__)
    own, lines = _own(frames), own_lines(frames)
    if own and own[-1].line == "raise NotImplementedError":
        return f"{own[-1].filename}, line {own[-1].lineno}: {own[-1].name} is not written yet."
    if isinstance(error, SystemExit):
        return lines + "Your code ended the program. Return from the function instead."
    if isinstance(error, EOFError | bdb.BdbQuit):  # from input() and breakpoint()
        return lines + "Your code asked for input, but a check has nobody to type it."
    if isinstance(error, Mistake):
        return lines + str(error)
    if isinstance(error, AssertionError) and not own:  # a teacher's check
        return str(error) or f"This does not hold: {frames[-1].line}"
    if isinstance(error, AttributeError) and not own and _is_students(error.obj):
        return f"The file must define {error.name}, under that name."
    return lines + "".join(traceback.format_exception_only(error)).rstrip()


def _is_students(module: object) -> bool:
    return isinstance(module, ModuleType) and module.__name__.startswith("_course_")
