"""Copying tensors, pickling them, and sharing them with other processes."""

from __future__ import annotations

import copy
from typing import Any

from minitorch._tensor import Tensor, wrap
from minitorch.autograd.views import share, view_info
from minitorch.backend import Array, shared_memory
from minitorch.ops.creation import from_numpy, tensor
from minitorch.ops.dispatch import public

FIELDS = [name for name in Tensor.__slots__ if not name.startswith("__")]


def initialize(x: Tensor, array: Array) -> None:
    """What `wrap` does, for an object that exists already, as it does in an `__init__`."""
    become(x, wrap(array))


def become(x: Tensor, fresh: Tensor) -> None:
    """Give `x` the values and the history of a new tensor, which is then dropped."""
    for name in FIELDS:
        setattr(x, name, getattr(fresh, name))


def get_state(x: Tensor) -> dict[str, Any]:
    """What a pickle holds. A graph cannot be saved, so the tensor is loaded as a leaf."""
    values = x.detach().cpu().numpy()
    return {
        "values": shared_memory.for_child(values) or values,
        "device": str(x.device),
        "requires_grad": x.requires_grad,
        "attributes": vars(x),
    }


def set_state(x: Tensor, state: dict[str, Any]) -> None:
    if isinstance(values := state["values"], tuple):
        become(x, from_numpy(shared_memory.attach(values)))
    else:
        initialize(x, tensor(values, device=state["device"])._array)
    x.requires_grad_(state["requires_grad"])
    vars(x).update(state["attributes"])


def shallow_copy(x: Tensor) -> Tensor:
    """A new leaf of the same class, on the same memory."""
    duplicate = object.__new__(type(x))
    initialize(duplicate, x._array)
    duplicate.data = x
    vars(duplicate).update(vars(x))
    return duplicate.requires_grad_(x.requires_grad)


def deep_copy(x: Tensor, memo: dict[int, Any]) -> Tensor:
    """A new leaf of the same class, with its own copy of the values and of the gradient."""
    if not x.is_leaf:
        raise RuntimeError("deepcopy(): only leaf tensors can be copied; use detach().clone()")
    duplicate = memo[id(x)] = copy.copy(x)
    duplicate.data = x.detach().clone()
    duplicate._grad = None if x._grad is None else x._grad.detach().clone()
    vars(duplicate).update(copy.deepcopy(vars(x), memo))
    return duplicate


@public
def share_memory_(input: Tensor) -> Tensor:
    """Move the elements to memory that processes started from now on will share with this one.

    Pass the tensor as an argument of `multiprocessing.Process`, and keep it alive here. A queue
    still carries a copy. Views that were taken earlier stay on the old memory.
    """
    if input.is_cuda:
        raise RuntimeError("a GPU's memory cannot be shared between processes; call .cpu() first")
    if not is_shared(input):
        if view_info(input):
            raise RuntimeError("a view cannot leave its base; share the base, or a clone()")
        input.data = from_numpy(shared_memory.shared_copy(share(input)))
    return input


def is_shared(input: Tensor) -> bool:
    """Whether the tensor is in the memory that `share_memory_` moves it to."""
    return shared_memory.shared_block(input._array) is not None
