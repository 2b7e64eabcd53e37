"""Grading the lessons in the current folder, and writing the grades for Gradescope."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minitorch.learn.course import worker, workspace
from minitorch.learn.course.lesson import CourseError, Lesson

_GRACE = 10  # seconds for a worker to start, and to say itself where it was when time ran out


class Grade(NamedTuple):
    lesson: Lesson
    passed: bool
    report: str


def grade(lesson: Lesson, seconds: int) -> Grade:
    """Run a lesson in its own process, so that nothing in a student's code can stop the others."""
    if not Path(f"{lesson.name}.py").is_file():
        missing = f"{lesson.name}.py is missing. For a blank one, run: minitorch course start .\n"
        return Grade(lesson, False, missing)
    # With -P, a file of the student's such as random.py cannot stand in for a module.
    command = [sys.executable, "-P", "-X", "utf8", "-m", worker.__name__, lesson.name, str(seconds)]
    with tempfile.TemporaryFile() as output:  # a pipe would wait for any process that it started
        try:
            status = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=seconds + _GRACE,
            ).returncode
            ending = f"Python crashed or was ended, with status {status}, in the step after this.\n"
        except subprocess.TimeoutExpired:
            status, ending = None, f"Stopped after {seconds} s, within one long operation.\n"
        output.seek(0)
        report = output.read(50_000).decode(errors="replace").replace("\r\n", "\n")
        if output.read(1):
            report += "\n(the rest is left out)\n"
    if status not in (worker.PASSED, worker.FAILED):
        report += ending
    return Grade(lesson, status == worker.PASSED, report)


def require_writable(path: Path) -> None:
    """Find out before the grading, and not after it. No file of the workspace is at risk."""
    if path.suffix != ".json" or path.resolve() == Path(workspace.MARKER).resolve():
        raise CourseError(f"the results need a .json file of their own, not {path}")
    try:
        path.open("a").close()
    except OSError as error:
        raise CourseError(f"cannot write the results to {path}: {error.strerror}") from None


def write_results(path: Path, grades: Sequence[Grade]) -> None:
    """Gradescope's results.json, with one test for each lesson, worth one point."""
    tests = [
        {
            "name": lesson.title,
            "score": int(passed),
            "max_score": 1,
            "status": "passed" if passed else "failed",
            "output": report,
            "visibility": "visible",
        }
        for lesson, passed, report in grades
    ]
    path.write_text(json.dumps({"tests": tests}, indent=2) + "\n")
