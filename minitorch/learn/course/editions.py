"""Workspaces from the first edition of the course, which had twelve lessons and no GPT to write.

Their `course.json` names no edition. They are graded on the work that they were set, and on the
newer work as soon as `start` has added its files.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path

from minitorch.learn.course.lesson import Lesson
from minitorch.learn.course.lessons import attention
from minitorch.learn.course.source import exercise_file

EDITION = 2


def _is_first(folder: Path) -> bool:
    return "edition" not in json.loads((folder / "course.json").read_bytes())


def is_set(lesson: Lesson, folder: Path) -> bool:
    """Whether a lesson counts when the whole of a workspace is graded."""
    is_new = lesson.name[:2].isdigit() and 12 < int(lesson.name[:2]) <= 20
    if is_new and _is_first(folder):
        return (folder / f"{lesson.name}.py").exists()
    return True


def as_set(lesson: Lesson, folder: Path) -> Lesson:
    """The lesson as it was assigned. The first edition's lesson 12 had no methods to write."""
    path = folder / f"{lesson.name}.py"
    if lesson.name != attention.LESSON.name or not _is_first(folder):
        return lesson
    if path.is_file() and re.search(rb"^# From minitorch/text/gpt\.py", path.read_bytes(), re.M):
        return lesson
    checks = {f: check for f, check in lesson.checks.items() if "." not in f.__qualname__}
    return replace(lesson, checks=checks)


def functions_to_add(lesson: Lesson, folder: Path, solved: bool) -> str:
    """What a first edition's file lacks, with its imports, as text to put at the file's end."""
    had = as_set(lesson, folder).checks
    checks = {function: check for function, check in lesson.checks.items() if function not in had}
    if not checks:
        return ""
    text = exercise_file(replace(lesson, checks=checks), solved)
    return "\n" + text.partition("from __future__ import annotations\n")[2]
