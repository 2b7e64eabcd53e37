"""Turning a list of samples into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from minitorch._tensor import Tensor
from minitorch.backend import host
from minitorch.ops.creation import tensor
from minitorch.ops.rearranging import stack


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples along a new first dimension, field by field. Strings stay in a list."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, int | float) or hasattr(first, "__array__"):
        return stack([tensor(host.plain(sample), device="cpu") for sample in batch])
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if len({len(sample) for sample in batch}) > 1:
            raise RuntimeError("the samples of a batch differ in length; pad them in a collate_fn")
        return [default_collate(field) for field in zip(*batch, strict=True)]
    raise TypeError(f"cannot make a batch of {type(first).__name__}; pass a collate_fn")
