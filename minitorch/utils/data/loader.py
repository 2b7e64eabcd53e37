"""The DataLoader."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from minitorch.ops.random import Generator, randperm
from minitorch.utils.data.collate import default_collate
from minitorch.utils.data.datasets import TensorDataset


class DataLoader:
    """Serves a dataset in batches: once through, in a new order if shuffled, for each `for` loop."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        drop_last: bool = False,
        generator: Generator | None = None,
    ) -> None:
        if not isinstance(batch_size, int) or batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}")
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle
        self.collate_fn = collate_fn or default_collate
        self.drop_last, self.generator = drop_last, generator

    def __len__(self) -> int:
        whole, rest = divmod(len(self.dataset), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        n, size = len(self.dataset), self.batch_size
        order = (
            randperm(n, generator=self.generator, device="cpu").tolist()
            if self.shuffle
            else list(range(n))
        )
        for i in range(len(self)):
            indices = order[i * size : (i + 1) * size]
            if type(self.dataset) is TensorDataset and self.collate_fn is default_collate:
                yield list(self.dataset[indices])  # one indexing operation, not one per sample
            else:
                yield self.collate_fn([self.dataset[index] for index in indices])
