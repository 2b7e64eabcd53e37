"""Notes that a training loop leaves on each weight's node, from which `diagnose` retraces the loop.

They are only counts that tensors keep anyway. No value is read, and no gradient depends on them.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from minitorch._tensor import Tensor
from minitorch.autograd.debug import user_line

if TYPE_CHECKING:
    from minitorch.autograd.node import Node

PASSES_KEPT = 64


def note_pass(updated: list[tuple[Tensor, Any]], when: int) -> None:
    """Note the versions of each tensor that a backward pass has reached, and of its gradient."""
    line = user_line()
    for x, node in updated:
        if node.passes is None:
            node.passes = deque(maxlen=PASSES_KEPT)
        own, grad = x._version, x._grad._version  # type: ignore[union-attr]
        writes = grad.count and grad.count - getattr(grad, "rescalings", 0)
        node.passes.append((when, line, own, own.count, grad, writes))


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
