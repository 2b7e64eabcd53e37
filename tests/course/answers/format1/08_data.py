from __future__ import annotations

import minitorch
from collections.abc import Iterator
from collections.abc import Sequence
from minitorch.utils.data.samplers import Sampler
from typing import Any


class RandomSampler(Sampler[int]):
    def __iter__(self) -> Iterator[int]:
        n, indices = len(self.data_source), []
        if self.replacement:
            indices = minitorch.randint(n, (self.num_samples,), generator=self.generator).tolist()
        while len(indices) < self.num_samples:
            indices += minitorch.randperm(n, generator=self.generator).tolist()
        return iter(indices[: self.num_samples])


class BatchSampler(Sampler[list[int]]):
    def __iter__(self) -> Iterator[list[int]]:
        indices = list(self.sampler)
        for start in range(0, len(indices), self.batch_size):
            batch = indices[start : start + self.batch_size]
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        spare = 0 if self.drop_last else self.batch_size - 1
        return (len(self.sampler) + spare) // self.batch_size


def _collate(batch: Sequence[Any], path: str) -> Any:
    match batch[0]:
        case minitorch.Tensor():
            return minitorch.stack(batch)
        case int():
            return minitorch.tensor(batch)
        case float():
            return minitorch.tensor(batch, dtype=minitorch.float64)
        case str():
            return batch
        case dict():
            return {key: _collate([sample[key] for sample in batch], path) for key in batch[0]}
    return [_collate(field, path) for field in zip(*batch, strict=True)]
