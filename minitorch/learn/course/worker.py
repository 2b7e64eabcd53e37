"""Grades one lesson, in a process of its own: `python -m ...worker LESSON SECONDS`.

What it prints is the report. It stops at the first wrong function, as later ones may build on it.
"""

from __future__ import annotations

import bdb
import contextlib
import io
import os
import sys
import threading
import traceback
from collections.abc import Iterable
from pathlib import Path

import minitorch
from minitorch.backend import process
from minitorch.learn.course import editions, format1, lessons, workspace
from minitorch.learn.course.lesson import Lesson, Mistake
from minitorch.learn.course.student import Student

PASSED, FAILED = 40, 41  # exit statuses that neither a crash nor a stray exit() gives
_ROOM = 4000  # how many characters a student's code may print


class _Limited(io.TextIOBase):
    """Passes on what a student prints, until there is so much that it would bury the report."""

    def __init__(self) -> None:
        self.room = _ROOM

    def write(self, text: str) -> int:
        if self.room > 0:
            report(text[: self.room], end="")
            self.room -= len(text)
            if self.room <= 0:
                report("\n(the rest of what your code printed is left out)")
        return len(text)


def report(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.__stdout__, flush=True)


def _own(frames: Iterable[traceback.FrameSummary], path: Path) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if frame.filename == str(path)][-3:]


def _lines(frames: Iterable[traceback.FrameSummary]) -> str:
    return "".join(f"{each.filename}, line {each.lineno}: {each.line}\n" for each in frames)


def _explain(error: BaseException, path: Path) -> str:
    """An error, with the student's lines that led to it and none of the library's."""
    frames = _own(traceback.extract_tb(error.__traceback__), path)
    if frames and frames[-1].line == "raise NotImplementedError":
        return f"{path}, line {frames[-1].lineno}: {frames[-1].name} is not written yet."
    if isinstance(error, SystemExit):
        return _lines(frames) + "Your code ended the program. Return from the function instead."
    if isinstance(error, EOFError | bdb.BdbQuit):  # from input() and breakpoint()
        return _lines(frames) + "Your code asked for input, but a check has nobody to type it."
    if isinstance(error, Mistake):
        return _lines(frames) + str(error)
    return _lines(frames) + "".join(traceback.format_exception_only(error)).rstrip()


def _give_up(path: Path, seconds: int) -> None:
    stack = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident or 0])
    report(
        f"{_lines(_own(stack, path))}Stopped after {seconds} s. Look for an endless loop, or for a "
        "loop over single elements. On a slow machine, allow more with --timeout."
    )
    os._exit(FAILED)


def _passes(lesson: Lesson, path: Path) -> bool:
    step = path.name
    try:
        student = Student(path, lesson)
        for function, check in lesson.checks.items():
            step = lesson.reworded(function.__qualname__)
            minitorch.manual_seed(0)
            check(student)
            report(f"ok     {step}")
        step = "training"
        report("Training on your code:")
        minitorch.manual_seed(0)
        student.calls.clear()
        with student.at_work():
            lesson.train(lambda line: report(f"  {line}"))
        calls = ", ".join(f"{name} {count}" for name, count in student.calls.items())
        report(f"  calls from the library: {calls}")
    except BaseException as error:
        report(f"FAILED {step}")
        report("  " + lesson.reworded(_explain(error, path)).replace("\n", "\n  "))
        return False
    return True


def main(name: str, seconds: str) -> None:
    lesson, path = lessons.find(name), Path(f"{name}.py")
    if workspace.require(Path()) == 1:
        lesson = format1.convert(lesson)
    lesson = editions.as_set(lesson, Path())
    process.use_one_thread()  # the arrays are small
    threading.Timer(int(seconds), _give_up, (path, int(seconds))).start()
    with contextlib.redirect_stdout(limited := _Limited()), contextlib.redirect_stderr(limited):
        passed = _passes(lesson, path)
    os._exit(PASSED if passed else FAILED)  # without waiting for the timer, or a student's threads


if __name__ == "__main__":
    main(*sys.argv[1:])
