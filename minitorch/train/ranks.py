"""What a Trainer needs of the other processes. With only one, each of these does nothing."""

from __future__ import annotations

from typing import TypeVar

from minitorch import distributed
from minitorch._tensor import Tensor
from minitorch.nn.module import Module
from minitorch.nn.parallel import DistributedDataParallel, sync

T = TypeVar("T")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def gather(value: T) -> list[T]:
    """The value of each process, in the order of their ranks."""
    if not distributed.is_initialized():
        return [value]
    values = [value] * count()
    distributed.all_gather_object(values, value)
    return values


def from_first(value: T) -> T:
    """The value of rank 0."""
    box = [value]
    if count() > 1:
        distributed.broadcast_object_list(box, src=0)
    return box[0]


def share_state(model: Module) -> None:
    """Give every process the weights and buffers of rank 0."""
    if count() > 1:
        sync.broadcast_state(model)


def add_gradients(params: list[Tensor]) -> None:
    """Replace each gradient by its sum over the processes."""
    if count() > 1:
        sync.sum_gradients(params)


def unwrapped(model: Module) -> Module:
    """The Trainer weighs the gradients itself, so the wrapper must not average them."""
    return model._unwrap() if isinstance(model, DistributedDataParallel) else model
