"""The DataLoader."""

from __future__ import annotations

import itertools
import multiprocessing
import weakref
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import BaseContext
from typing import Any, Generic, TypeVar, cast

from minitorch._checks import at_least
from minitorch.backend import dtypes
from minitorch.ops.random import Generator, randint
from minitorch.utils.data.collate import convert, default_collate
from minitorch.utils.data.datasets import Dataset, IterableDataset
from minitorch.utils.data.fetch import Fetcher
from minitorch.utils.data.pool import Pool, PoolEpoch
from minitorch.utils.data.samplers import BatchSampler, RandomSampler, SequentialSampler, redirected
from minitorch.utils.data.worker import Job

__all__ = ["DataLoader"]

T_co = TypeVar("T_co", covariant=True)

_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")


class DataLoader(Generic[T_co]):
    """Serves a dataset in batches: once through, in a new order if shuffled, for each `for` loop.

    Args:
        dataset: anything with `__getitem__` and `__len__`, or an `IterableDataset`.
        batch_size: the samples in a batch. None serves them singly, with no new dimension.
        shuffle: whether each epoch has a new random order.
        sampler: the indices to serve, in place of `shuffle`.
        batch_sampler: the list of indices for each batch, in place of the three above.
        num_workers: the processes that make batches ahead. With 0, this one makes each on demand.
        collate_fn: makes a batch of a list of samples; by default, `default_collate`.
        pin_memory: does nothing. In PyTorch it speeds up copies to a GPU, and changes no result.
        drop_last: whether to leave out a short last batch.
        timeout: the seconds to wait for a worker's batch. 0 means no limit.
        worker_init_fn: called in each worker with its number, once it is seeded.
        multiprocessing_context: how workers start: "fork" on Linux by default, else "spawn".
        generator: the source of the shuffling and the workers' seeds; by default, the global one.
        prefetch_factor: the batches that each worker makes ahead; by default, 2.
        persistent_workers: whether the workers stay for the next epoch.
    """

    def __init__(
        self,
        dataset: Dataset[T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        self.dataset = cast(Any, dataset)
        self.num_workers = at_least(0, num_workers, "num_workers")
        if num_workers:
            prefetch_factor = 2 if prefetch_factor is None else prefetch_factor
            at_least(1, prefetch_factor, "prefetch_factor")
        else:
            _refuse(
                "num_workers=0",
                timeout=timeout,
                multiprocessing_context=multiprocessing_context,
                prefetch_factor=prefetch_factor is not None,
                persistent_workers=persistent_workers,
            )
        if not timeout >= 0:
            raise ValueError(f"timeout must be 0 or more seconds, not {timeout}")
        if not isinstance(generator, Generator | None):
            raise TypeError(f"generator must be a minitorch.Generator, not {generator!r}")
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        if not isinstance(multiprocessing_context, BaseContext | None):
            raise TypeError(
                "multiprocessing_context must be a context or a name such as 'spawn', not "
                f"{multiprocessing_context!r}"
            )

        ordering = {"shuffle": shuffle, "sampler": sampler is not None}
        if sampler is not None:
            _refuse("a sampler", shuffle=shuffle)
        if batch_sampler is not None:
            _refuse("a batch_sampler", batch_size=batch_size != 1, drop_last=drop_last, **ordering)
            batch_size = None
        if batch_size is None:
            _refuse("batch_size=None", drop_last=drop_last)
        if isinstance(dataset, IterableDataset):
            _refuse("an IterableDataset", batch_sampler=batch_sampler is not None, **ordering)
        elif not hasattr(dataset, "__getitem__"):
            raise TypeError(
                f"a {type(dataset).__name__} has no __getitem__, so it is no dataset; make a list "
                "of it, or subclass IterableDataset"
            )
        elif shuffle:
            sampler = RandomSampler(self.dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(self.dataset)
        if batch_size is not None:  # of indices; or, as a stream has none, of its samples
            source = self.dataset if sampler is None else sampler
            batch_sampler = BatchSampler(source, batch_size, drop_last)

        self.batch_size, self.drop_last = batch_size, drop_last
        self.sampler, self.batch_sampler, self.generator = sampler, batch_sampler, generator
        self.collate_fn = collate_fn or (convert if batch_sampler is None else default_collate)
        self.pin_memory, self.timeout, self.worker_init_fn = pin_memory, timeout, worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.prefetch_factor, self.persistent_workers = prefetch_factor, persistent_workers
        self._kept: tuple[Pool, weakref.ref[PoolEpoch]] | None = None  # and its latest user

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_kept" in vars(self):
            raise ValueError(f"a DataLoader's {name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    @property
    def _source(self) -> Any:
        """What gives one item for each batch."""
        if self.batch_sampler is not None:
            return self.batch_sampler
        return self.dataset if self.sampler is None else self.sampler

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Any]:
        return self._epoch(self._draw_seed())

    def _draw_seed(self) -> int:
        """The one number that an epoch takes from the loader's generator."""
        return int(randint(2**62, (), generator=self.generator, device="cpu"))

    def _epoch(self, seed: int, select: Callable[[Any], Iterator[Any]] = iter) -> Iterator[Any]:
        """The epoch whose shuffle and workers' streams follow from `seed`.

        `select` gets an iterator of each batch's indices, and gives those that are to be loaded.
        """
        is_stream = isinstance(self.dataset, IterableDataset)
        source = redirected(self._source, self.generator, Generator().manual_seed(seed))
        batched = self.batch_sampler is not None
        fetcher = Fetcher(self.dataset, self.collate_fn, batched, source if is_stream else None)
        if not self.num_workers:
            return _Epoch(map(fetcher.fetch, select(iter(source))), source)
        keys = itertools.repeat(None) if is_stream else select(iter(source))
        pool = self._idle_pool() or Pool(
            Job(fetcher, self.num_workers, self.worker_init_fn, dtypes.get_default_dtype()),
            self.multiprocessing_context,
            self.timeout,
        )
        epoch = PoolEpoch(pool, keys, seed + 1, self.prefetch_factor or 2, self.persistent_workers)
        if self.persistent_workers:
            self._kept = pool, weakref.ref(epoch)
        return _Epoch(epoch, source)

    def _idle_pool(self) -> Pool | None:
        """The persistent workers, unless they have ended or another loop is still using them."""
        if self._kept is None:
            return None
        pool, user = self._kept[0], self._kept[1]()
        return pool if pool.close.alive and not (user and user.pool) else None


class _Epoch(Iterator[Any]):
    """An iterator with a length. Unlike a generator, it goes on after a batch that raised."""

    def __init__(self, batches: Iterator[Any], source: Any) -> None:
        self._batches, self._source = batches, source

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._source)


def _refuse(cause: str, **given: object) -> None:
    """Raise if any of these arguments was given, since `cause` leaves it nothing to do."""
    if names := [name for name, value in given.items() if value]:
        raise ValueError(f"with {cause}, {' and '.join(names)} would have no effect; leave it out")
