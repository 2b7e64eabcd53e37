"""What a Trainer needs of the other processes. With only one, each of these does nothing."""

from __future__ import annotations

from typing import TypeVar

from minitorch._tensor import Tensor
from minitorch.nn.module import Module

T = TypeVar("T")


def rank() -> int:
    return 0


def count() -> int:
    return 1


def gather(value: T) -> list[T]:
    """The value of each process, in the order of their ranks."""
    return [value]


def from_first(value: T) -> T:
    """The value of rank 0."""
    return value


def share_state(model: Module) -> None:
    """Give every process the weights and buffers of rank 0."""


def add_gradients(params: list[Tensor]) -> None:
    """Replace each gradient by its sum over the processes."""


def unwrapped(model: Module) -> Module:
    return model
