"""Arrays in memory that child processes share, where they would otherwise get a copy."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

from minitorch.backend import Array
from minitorch.backend.strides import address


def shared_copy(array: Array) -> Array:
    """A row-major copy of an array, in a new block of shared memory."""
    from multiprocessing.sharedctypes import RawArray

    strides = np.empty_like(array).strides  # the same order in memory, without any gaps
    block = RawArray("b", max(array.nbytes, 1))
    out: Array = np.ndarray(array.shape, array.dtype, block, strides=strides)
    out[...] = array
    return out


def shared_block(array: Array) -> Any:
    """The block of shared memory that an array lies in, or None."""
    while array is not None and not isinstance(array, ctypes.Array):
        array = getattr(array, "base", None)
    return array if hasattr(array, "_wrapper") else None  # which is how multiprocessing marks one


def for_child(array: Array) -> tuple[Any, ...] | None:
    """While a process is being spawned, what `attach` needs there to find a shared array."""
    context = sys.modules.get("multiprocessing.context")
    if not (context and context.get_spawning_popen()) or (block := shared_block(array)) is None:
        return None
    return array.shape, array.dtype, block, address(array) - ctypes.addressof(block), array.strides


def attach(description: tuple[Any, ...]) -> Array:
    """In a child process, the shared array that `for_child` described."""
    return np.ndarray(*description)
