"""What a lesson is made of, and the two ways in which things go wrong."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any, TypeAlias

Say: TypeAlias = Callable[[str], None]  # adds a line to the report


class CourseError(Exception):
    """A command cannot be carried out."""


class Mistake(Exception):
    """A student's answer is wrong. The message says how."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Mistake(message)


def read_page(name: str) -> str:
    return resources.files(__package__).joinpath("pages", f"{name}.md").read_text("utf-8")


@dataclass(frozen=True)
class Lesson:
    name: str  # that of its files, such as "06_softmax"
    checks: Mapping[Any, Callable[[Any], None]]  # each function to write, and its check(student)
    train: Callable[[Say], None]  # runs on the student's code once the checks have passed
    imports: tuple[str, ...] = ()  # the helpers that the page offers

    @property
    def functions(self) -> list[Any]:
        """The functions to write, without their decorators."""
        return [inspect.unwrap(function) for function in self.checks]

    @property
    def title(self) -> str:
        return read_page(self.name).partition("\n")[0].removeprefix("# ")
