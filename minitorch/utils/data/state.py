"""The state of a loader's parts: its samplers, its dataset, and the dataset's transforms.

A state is a flat dict, keyed by paths of attributes such as "loader.sampler.generator". A part
contributes its `state_dict()`, if it has one, and each random generator among its own attributes.
"""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator, Mapping
from typing import Any

from minitorch.nn.module import Module
from minitorch.ops.random import Generator

# The attributes through which one part holds others, by PyTorch's and torchvision's conventions.
_PARTS = (
    "sampler", "batch_sampler", "collate_fn", "dataset", "datasets",
    "transform", "target_transform", "transforms", "loader", "dataloader",
)  # fmt: skip


def is_stateful(x: Any) -> bool:
    """A module does not count. Its state is weights, which loading data must never rewind."""
    has_methods = hasattr(type(x), "state_dict") and hasattr(type(x), "load_state_dict")
    return has_methods and not isinstance(x, Module)


def _is_generator(x: Any) -> bool:
    if isinstance(x, random.SystemRandom):  # which has no state
        return False
    return isinstance(x, Generator | random.Random) or hasattr(type(x), "bit_generator")


def _holders(owner: Any, path: str, above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The generators and the stateful parts below `owner`, each with its path."""
    if id(owner) in above:  # such as a sampler that refers back to its loader
        return
    for name, value in getattr(owner, "__dict__", {}).items():
        if _is_generator(value):
            yield f"{path}.{name}", value
        elif name in _PARTS:
            for key, part in _members(name, value).items():
                if is_stateful(part) and not name.endswith("loader"):  # a wrapped one is replayed
                    yield f"{path}.{key}", part
                yield from _holders(part, f"{path}.{key}", (*above, id(owner)))


def _members(name: str, value: Any) -> dict[str, Any]:
    """The parts that one attribute holds, by their paths."""
    if name in ("datasets", "transforms") and isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {f"{name}.{key}": x for key, x in items}
    return {name: value}


def state_of_parts(loader: Any, path: str = "loader") -> dict[str, Any]:
    """A copy of the state of all that a loader holds. An object that is held twice counts once."""
    first_paths: dict[int, tuple[str, Any]] = {}
    for name, holder in _holders(loader, path):
        first_paths.setdefault(id(holder), (name, holder))
    return {name: _get_state(holder) for name, holder in first_paths.values()}


def restore_parts(loader: Any, states: Mapping[str, Any], path: str = "loader") -> None:
    """The reverse of `state_of_parts`. A path that leads nowhere in this loader is skipped."""
    for name, state in states.items():
        if name.startswith(f"{path}."):
            holder = loader
            for key in name.removeprefix(f"{path}.").split("."):
                if isinstance(holder, list | tuple) and key.isdigit() and int(key) < len(holder):
                    holder = holder[int(key)]
                elif isinstance(holder, dict) and key in holder:
                    holder = holder[key]
                else:
                    holder = getattr(holder, "__dict__", {}).get(key)
            _set_state(holder, state)


def _get_state(x: Any) -> Any:
    if isinstance(x, Generator):
        return x.get_state()
    if isinstance(x, random.Random):
        return x.getstate()
    return x.bit_generator.state if _is_generator(x) else copy.deepcopy(x.state_dict())


def _set_state(x: Any, state: Any) -> None:
    if isinstance(x, Generator):
        x.set_state(state)
    elif isinstance(x, random.Random):
        x.setstate(state)
    elif _is_generator(x):
        x.bit_generator.state = state
    elif is_stateful(x):
        x.load_state_dict(copy.deepcopy(state))
