"""Serving batches: this process's share of them, from any place in an epoch."""

from __future__ import annotations

import collections
import itertools
import math
import random
from collections.abc import Generator as Generates
from collections.abc import Iterator
from typing import Any, cast

from minitorch.io.checkpoints import global_state, set_global_state
from minitorch.ops.random import set_rng_state
from minitorch.train import ranks, streams
from minitorch.utils.data import DataLoader, DistributedSampler, IterableDataset


def _is_indexed(loader: Any) -> bool:
    """Whether it is a DataLoader that lists indices, and no subclass with its own way to loop."""
    is_ours = getattr(type(loader), "__iter__", None) is DataLoader.__iter__
    return is_ours and not isinstance(loader.dataset, IterableDataset)


def _own_sampler(loader: Any) -> DistributedSampler | None:
    for owner in (loader, getattr(loader, "batch_sampler", None)):
        if isinstance(sampler := getattr(owner, "sampler", None), DistributedSampler):
            return sampler
    return None


def _is_shared(loader: Any) -> bool:
    """Whether the processes take turns at its batches. Any other is one process's share already."""
    can_share = isinstance(loader, list | tuple) or _is_indexed(loader)
    return ranks.count() > 1 and can_share and _own_sampler(loader) is None


def length(loader: Any) -> int | None:
    """The number of batches in the longest share, if that is known."""
    try:
        own = math.ceil(len(loader) / (ranks.count() if _is_shared(loader) else 1))
    except TypeError:
        own = -1
    lengths = ranks.gather(own)
    return None if -1 in lengths else max(lengths)


def share(loader: Any, unread: int = 0) -> Iterator[Any]:
    """Of P processes, rank r gets batches r, r + P, r + 2P...

    A DataLoader that lists indices can leave out the first `unread` of them without loading any.
    """
    if not hasattr(loader, "__iter__"):
        raise TypeError(f"expected a DataLoader or a list of batches, not {type(loader).__name__}")
    shared, turn = _is_shared(loader), slice(ranks.rank(), None, ranks.count())
    if not _is_indexed(loader):
        return cast(Iterator[Any], iter(loader[turn] if shared else loader))

    def select(keys: Iterator[Any]) -> Iterator[Any]:
        if shared:  # rank 0's order, so that the shares fit together whatever the sampler
            keys = iter(ranks.from_first(list(keys))[turn])
        return _after(unread, keys)

    seed = loader._draw_seed() + ranks.rank() * 2**32  # each rank's workers draw apart
    return cast(Iterator[Any], loader._epoch(seed, select))


def _after(count: int, items: Iterator[Any]) -> Iterator[Any]:
    """Use up the first items now, and not when the next one is asked for."""
    collections.deque(itertools.islice(items, count), maxlen=0)
    return items


def rounds(batches: Iterator[Any], size: int) -> Iterator[list[Any]]:
    """Lists of `size` batches. A process that has run out gets empty ones, until all have."""
    while any(ranks.gather(len(group := list(itertools.islice(batches, size))))):
        yield group


class Feed:
    """The training batches, and all that is needed to serve the rest of an epoch again.

    An epoch follows from the random state at its start. To resume one, go back to that state, pass
    over the batches that were served, and then go on to the random state of the last step.
    """

    def __init__(self) -> None:
        self.loader: Any = None
        self._start: dict[str, Any] = {}
        self._generators: dict[str, Any] = {}
        self._saved: dict[str, Any] = {}  # the generators' states, from a checkpoint

    def open(self, make: Any, epoch: int, served: int, prefetch: int) -> Generates[Any, None, None]:
        """The batches of an epoch after the first `served`. `make()` gives its loader."""
        now, latest = global_state(), self._latest()
        if served:
            set_global_state(self._start["global"])
        before, self.loader, self._saved = self.loader, make(), {}
        self._generators = generators = streams.generators_in(self.loader)
        if served:
            streams.set_states(generators, self._start["generators"])
        else:
            self._start = {"global": now, "generators": streams.states_of(generators)}
        if sampler := _own_sampler(self.loader):
            sampler.set_epoch(epoch)

        skip = 0 if isinstance(self.loader, Iterator) and self.loader is before else served
        if prefetch:  # the thread's streams find their place only by making every batch again
            batches = itertools.islice(share(self.loader), skip, None)
            if served:
                set_rng_state(now["minitorch"])
            start = bytes(self._start["global"]["minitorch"].tolist())
            seed = random.Random(start).getrandbits(64)  # without a draw from the streams in use
            return streams.read_ahead(batches, prefetch, seed)
        if _is_indexed(self.loader) and not self.loader.num_workers:
            rest = share(self.loader, unread=skip)
        else:  # and so do those of workers
            rest = _after(skip, share(self.loader))
        if served:
            set_global_state(now)
            streams.set_states(generators, latest)
        return (batch for batch in rest)

    def _latest(self) -> dict[str, Any]:
        return self._saved or streams.states_of(self._generators)

    def state_dict(self) -> dict[str, Any]:
        return {
            "global": global_state(),
            "generators": self._latest(),
            "start": self._start,
        }

    def load_state_dict(self, state: dict[str, Any], make: Any) -> None:
        if state["generators"]:  # those that outlast an epoch will be in the next loader too
            streams.set_states(streams.generators_in(make()), state["generators"])
        set_global_state(state["global"])
        self.loader, self._saved, self._start = None, state["generators"], state["start"]
