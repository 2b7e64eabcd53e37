"""A student's code in a script or a notebook that runs in the workspace."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from minitorch.learn.course import editions, format1, lessons, workspace
from minitorch.learn.course.student import Student, run_file


def load(lesson: int | str) -> ModuleType:
    """Import a lesson's file as it is now. `import` cannot, since the name begins with a digit."""
    workspace.require(Path())
    return run_file(Path(f"{lessons.find(str(lesson)).name}.py"))


@contextlib.contextmanager
def using(*names: int | str) -> Iterator[None]:
    """Within this block the library runs on your code from these lessons, with no fused kernel."""
    with contextlib.ExitStack() as stack:
        for name in names:
            lesson = lessons.find(str(name))
            if workspace.require(Path()) == 1:
                lesson = format1.convert(lesson)
            lesson = editions.as_set(lesson, Path())
            stack.enter_context(Student(Path(f"{lesson.name}.py"), lesson).at_work())
        yield
