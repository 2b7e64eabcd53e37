"""The three global random streams, minitorch's, NumPy's and Python's, saved and restored as one."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minitorch.backend import storage
from minitorch.ops.random import get_rng_state, set_rng_state


def global_state() -> dict[str, Any]:
    numpy = storage.get_global_random_state()
    return {"minitorch": get_rng_state(), "numpy": numpy, "python": random.getstate()}


def set_global_state(state: dict[str, Any]) -> None:
    set_rng_state(state["minitorch"])
    storage.set_global_random_state(state["numpy"])
    random.setstate(state["python"])


@contextmanager
def keeping_global_state() -> Iterator[None]:
    """Undo, at the end of the block, all the draws that were made in it."""
    before = global_state()
    try:
        yield
    finally:
        set_global_state(before)
