"""A student's functions, and how they take the library's place."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import sys
import traceback
import types
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from minitorch.autograd.modes import textbook
from minitorch.learn.course.lesson import Lesson, Mistake


def _relay(*args: Any, _answer: Callable[..., Any], **options: Any) -> Any:
    return _answer(*args, **options)


def run_file(path: Path) -> types.ModuleType:
    """Run a file afresh, as a module. No bytecode is cached, so the latest edit always counts."""
    module = types.ModuleType(f"_course_{path.stem}")
    sys.modules[module.__name__], module.__file__ = module, str(path)
    linecache.checkcache(str(path))  # tracebacks must quote the new text
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


class Student:
    """The answers in a lesson's file, to the library's functions that the lesson names."""

    def __init__(self, path: Path, lesson: Lesson) -> None:
        module = run_file(path)
        self.calls: Counter[str] = Counter()
        self.changes: list[tuple[Any, str, Any]] = []  # an object, an attribute and its value
        for function in lesson.functions:
            self._adopt(function, module, lesson)

    def _adopt(self, function: Any, module: types.ModuleType, lesson: Lesson) -> None:
        """Plan the changes that put the student's answer in the place of one function."""
        name = lesson.reworded(function.__qualname__)
        class_name, _, own_name = name.rpartition(".")
        scope = getattr(module, class_name, None) if class_name else module
        answer: Any = getattr(scope, own_name, None)
        code = getattr(inspect.unwrap(answer), "__code__", None)
        if code is None or code.co_filename != module.__file__:
            raise Mistake(f"The file must define {name} itself, under that name.")
        if adapter := lesson.adapters.get(function.__qualname__):
            answer = functools.partial(adapter, answer, scope)

        def guarded(*args: Any, **options: Any) -> Any:
            if any(frame.f_code is code for frame, _ in traceback.walk_stack(sys._getframe())):
                raise Mistake(
                    f"This calls the library's own {name}, directly or through another function. "
                    "That is the one you are writing, so build it from simpler operations."
                )
            self.calls[name] += 1
            return answer(*args, **options)

        if owner := function.__qualname__.rpartition(".")[0]:
            # With the method come the class's helpers, and maybe other `saves`.
            target = getattr(sys.modules[function.__module__], owner)
            self.changes.append((target, function.__name__, guarded))
            self.changes += [
                (target, key, value)
                for key, value in vars(scope).items()
                if not key.startswith("__") and not inspect.isfunction(vars(target).get(key))
            ]
        else:  # swapping a function's code reaches every name that it was imported under
            self.changes += [
                (function, "__code__", _relay.__code__),
                (function, "__kwdefaults__", {"_answer": guarded}),
            ]

    @contextlib.contextmanager
    def at_work(self) -> Iterator[None]:
        """Within this block the library runs on the student's code, with no kernel to hide it."""
        with textbook(), contextlib.ExitStack() as undo:
            for target, key, value in self.changes:
                if hasattr(target, key):
                    undo.callback(setattr, target, key, getattr(target, key))
                else:
                    undo.callback(delattr, target, key)
                setattr(target, key, value)
            yield
