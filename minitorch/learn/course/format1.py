"""Workspaces of format 1, in which five lessons have functions with other names or arguments.

A student's answer is adapted to today's function, and graded by today's checks. `pages/format1/`
has those lessons' pages and solved files, so that `start` can restore one that was deleted.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import minitorch
from minitorch import Tensor
from minitorch._old_names import OLD_NAMES
from minitorch.autograd.engine import match_node
from minitorch.learn.course.compare import compare, refuses, sample
from minitorch.learn.course.lesson import Lesson, require
from minitorch.learn.course.lessons import broadcasting
from minitorch.learn.course.student import Student
from minitorch.ops.checks import broadcast_shapes
from minitorch.ops.reductions import sum_to_size

CHANGED = ("03_backward", "04_broadcasting", "05_linear", "07_optimizers", "11_recurrence")

# Today's words, and what format 1 called them
_WORDS = {
    new.partition(":")[2] or new: old.partition(":")[2].rpartition(".")[2]
    for old, new in OLD_NAMES.items()
    if old.startswith(("autograd.engine:", "autograd.node:Node."))
} | {
    "init_weights": "Weighted.reset_parameters",
    "unbroadcast": "sum_to_size",
    "`state`": "`kept`",
    "a pair of tensors, each (T, N, H)": "(2, T, N, H)",
}


def _init_weights(answer: Callable[..., None], owner: type, weight: Tensor, bias: Any) -> None:
    layer: Any = object.__new__(owner)
    minitorch.nn.Module.__init__(layer)
    layer.weight, layer.bias = weight, bias
    answer(layer)
    require(
        layer.weight is weight and layer.bias is bias,
        "A parameter was replaced. init.uniform_(tensor, low, high) fills in place.",
    )


def _update(
    answer: Callable[..., None], owner: type, self: Any, p: Any, grad: Any, state: Any, *rest: Any
) -> None:
    group, t = rest
    answer(self, p, grad, *state.values(), group=group, t=t)


def _lstm(answer: Callable[..., Any], owner: None, *args: Any) -> Any:
    result = answer(*args)
    require(
        result is None or (isinstance(result, Tensor) and result.shape[:1] == (2,)),
        "The result is one tensor of shape (2, T, N, H): the hidden states, then the cell states.",
    )
    return result if result is None else result.unbind()


_ADAPTERS: dict[str, Callable[..., Any]] = {
    "init_weights": _init_weights,
    "SGD._update": _update,
    "Adam._update": _update,
    "lstm": _lstm,
}


def _check_sum_to_size(student: Student) -> None:
    broadcasting.check_unbroadcast(student, sum_to_size)
    x = sample(2, 3)
    compare(student, sum_to_size, x, 1, 3, hint="integers(size) gives the shape in either form.")
    hint = "Refuse a shape that does not broadcast to that of the input."
    for size in (2,), (3, 2), (1, 2, 3):
        refuses(student, f"Summing shape (2, 3) to {size}", partial(sum_to_size, x, size), hint)


def convert(lesson: Lesson) -> Lesson:
    """The lesson as a workspace of format 1 has it."""
    if lesson is broadcasting.LESSON:
        checks = {
            broadcast_shapes: broadcasting.check_shapes,
            sum_to_size: _check_sum_to_size,
            match_node: broadcasting.check_match,
        }
        lesson = replace(lesson, checks=checks)
    return replace(lesson, old_words=_WORDS, adapters=_ADAPTERS)
