"""Copying and pickling tensors: what `copy.copy`, `copy.deepcopy` and `pickle` call."""

from __future__ import annotations

import copy
from typing import Any

from minitorch._tensor import Tensor, wrap
from minitorch.backend import Array
from minitorch.ops.creation import tensor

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
    return {
        "values": x.detach().cpu().numpy(),
        "device": str(x.device),
        "requires_grad": x.requires_grad,
        "attributes": vars(x),
    }


def set_state(x: Tensor, state: dict[str, Any]) -> None:
    initialize(x, tensor(state["values"], device=state["device"])._array)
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
