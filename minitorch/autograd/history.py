"""Notes that a training loop leaves on each weight's node, from which `diagnose` retraces the loop.

They are only counts that tensors keep anyway. No value is read, and no gradient depends on them.
"""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from minitorch._tensor import Tensor
from minitorch.autograd.debug import user_line

if TYPE_CHECKING:
    from minitorch.autograd.node import Node

PASSES_KEPT = 64

_memory_numbers = itertools.count()


def memory_number(x: Tensor) -> int:
    """A number that stands for the memory of `x`, and is the same for every view of that memory.

    A note must not hold the memory's `Version` instead. That can keep the memory itself alive, by
    way of `_whole_blocks` in `views.py`.
    """
    number: int = vars(x._version).setdefault("number", next(_memory_numbers))
    return number


def note_pass(updated: list[tuple[Tensor, Any]], when: int) -> None:
    """Note the state of each tensor that a backward pass has reached, and of its gradient.

    `Pass`, in `learn/mistakes/case.py`, names the fields of a note.
    """
    line = user_line()
    for x, node in updated:
        if node.passes is None:
            node.passes = deque(maxlen=PASSES_KEPT)
        grad = x._grad
        assert grad is not None
        if grad_writes := grad._version.count:
            grad_writes -= getattr(grad._version, "rescalings", 0)
        node.passes.append(
            (when, line, memory_number(x), x._version.count, memory_number(grad), grad_writes)
        )


def note_rescaling(grad: Tensor) -> None:
    """Note that a write has clipped a gradient. Any other write is taken to have cleared it."""
    notes = vars(grad._version)
    notes["rescalings"] = notes.get("rescalings", 0) + 1


def note_optimizer(optimizer: object, params: Iterable[Tensor]) -> None:
    """Note which optimizer holds these parameters, and the line that gave them to it."""
    note = weakref.ref(optimizer), user_line()
    leaves: list[Node | None] = [p._leaf for p in params]
    for leaf in filter(None, leaves):
        leaf.optimized_by = note
