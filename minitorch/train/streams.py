"""The random streams that an epoch draws on, and a thread that reads ahead with one of its own."""

from __future__ import annotations

import queue
import random
import threading
from collections.abc import Generator as Generates
from collections.abc import Iterator
from typing import Any

from minitorch._tensor import Tensor
from minitorch.backend.random import Stream
from minitorch.ops.random import Generator, default_generator


def generators_in(x: Any, path: str = "loader", depth: int = 6) -> dict[str, Any]:
    """The generators that a loader, its samplers, its dataset and their transforms hold."""
    if isinstance(x, Generator | random.Random) or hasattr(type(x), "bit_generator"):
        return {path: x}
    if not depth or isinstance(x, Tensor | type):
        return {}
    if isinstance(x, list | tuple):  # a long one holds samples, and not transforms
        parts = dict(enumerate(x)) if len(x) <= 32 else {}
    else:
        parts = {k: v for k, v in getattr(x, "__dict__", {}).items() if k != "_kept"}
    found = (generators_in(part, f"{path}.{key}", depth - 1) for key, part in parts.items())
    return {name: generator for each in found for name, generator in each.items()}


def states_of(generators: dict[str, Any]) -> dict[str, Any]:
    def state(x: Any) -> Any:
        if isinstance(x, Generator):
            return x.get_state()
        return x.getstate() if isinstance(x, random.Random) else x.bit_generator.state

    return {name: state(x) for name, x in generators.items()}


def set_states(generators: dict[str, Any], states: dict[str, Any]) -> None:
    for name in generators.keys() & states.keys():
        if isinstance(x := generators[name], Generator):
            x.set_state(states[name])
        elif isinstance(x, random.Random):
            x.setstate(states[name])
        else:
            x.bit_generator.state = states[name]


class _PerThread(Stream, threading.local):
    """A stream that starts from its seed anew in each thread that draws from it."""


def read_ahead(batches: Iterator[Any], count: int, seed: int) -> Generates[Any, None, None]:
    """The same batches, of which a thread makes up to `count` in advance.

    For that thread, the default generator is a stream from `seed`. Otherwise its augmentation and
    this thread's dropout would take turns at one stream, in an order that is left to chance.
    """
    ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
    room, closed = threading.Semaphore(count), threading.Event()

    def read() -> None:
        try:
            while room.acquire() and not closed.is_set():
                ready.put((next(batches), None))
        except BaseException as error:  # StopIteration too
            ready.put((None, error))

    shared, split = default_generator._stream, _PerThread(seed)
    split.set_state(shared.get_state())
    default_generator._stream = split
    (thread := threading.Thread(target=read, name="prefetch", daemon=True)).start()
    try:
        while (item := ready.get())[1] is None:
            room.release()
            yield item[0]
        if not isinstance(item[1], StopIteration):
            raise item[1]
    finally:
        closed.set()
        room.release()
        thread.join()
        if default_generator._stream is split:
            shared.set_state(split.get_state())
            default_generator._stream = shared
