"""Checkpoints: all that a run needs to go on exactly as if it had never stopped."""

from __future__ import annotations

import copy
import operator
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from minitorch._tensor import Tensor
from minitorch.backend import devices, storage
from minitorch.io.names import NameMapping
from minitorch.io.objects import read_object, save_as
from minitorch.io.reading import Reader, unreadable
from minitorch.io.weights import DictSource, Loading, tensors_of, weights_of
from minitorch.io.writing import File, name_of
from minitorch.nn import structure
from minitorch.nn.module import Module
from minitorch.ops.random import get_rng_state, set_rng_state
from minitorch.optim.optimizer import Optimizer

__all__ = ["Checkpoint", "load_checkpoint", "save_checkpoint"]


@dataclass(frozen=True)
class Checkpoint:
    """What `load_checkpoint` returns: the `epoch` and the `extra` that were saved."""

    epoch: int
    extra: Any


def save_checkpoint(
    path: File,
    model: Module,
    optimizer: Optimizer,
    scheduler: Any = None,
    epoch: int = 0,
    extra: Any = None,
) -> None:
    """Write the model, the optimizer, the scheduler and the random state to one file, atomically.

    `extra` is anything that `save` takes, such as a history or a loader's own `Generator`.
    """
    _check_arguments(path, model, optimizer, scheduler)
    if not hasattr(epoch, "__index__"):
        raise TypeError(f"epoch must be an integer, not {epoch!r}; put anything else in extra")
    names = {x: name for name, x in structure.once_each(tensors_of(model).items())}
    contents = {
        "model": weights_of(model),
        "optimizer": {"kind": _kind(optimizer), "state_dict": _by_name(optimizer, names)},
        "scheduler": scheduler and {"kind": _kind(scheduler), "state_dict": scheduler.state_dict()},
        "random": global_state(),
        "epoch": operator.index(epoch),
        "extra": extra,
    }
    save_as("checkpoint", contents, path)


def load_checkpoint(
    path: File, model: Module, optimizer: Optimizer, scheduler: Any = None
) -> Checkpoint:
    """Restore all that `save_checkpoint` wrote, or after an error none of it.

    The weights and the optimizer's state go to the model's device, and `extra` to the CPU.
    """
    _check_arguments(path, model, optimizer, scheduler)
    name, own = name_of(path), tensors_of(model)
    saved = _read(path)
    _require_kind(name, "optimizer", saved["optimizer"], optimizer)
    _require_kind(name, "scheduler", saved["scheduler"], scheduler)
    loading = Loading(own, DictSource(saved["model"], own, name), NameMapping([]))
    report = loading.check(strict=True)
    with _undone_on_error(optimizer, scheduler):
        if scheduler is not None:  # before the optimizer, whose rates may have been set by hand
            with _blaming(name, "scheduler"):
                scheduler.load_state_dict(saved["scheduler"]["state_dict"])
        with _blaming(name, "optimizer"):
            optimizer.load_state_dict(_by_key(optimizer, own, saved["optimizer"]["state_dict"]))
        with _blaming(name, "random state"):
            set_global_state(saved["random"])
    loading.copy(report)
    return Checkpoint(saved["epoch"], saved["extra"])


def _check_arguments(path: File, model: Module, optimizer: Optimizer, scheduler: Any) -> None:
    name, own = name_of(path), set(tensors_of(model).values())
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{name}: expected an optimizer, not {type(optimizer).__name__}")
    if scheduler is not None and not hasattr(scheduler, "load_state_dict"):
        raise TypeError(f"{name}: expected a scheduler or None, not {type(scheduler).__name__}")
    for p in _keys(optimizer):
        if p not in own:
            raise ValueError(
                f"{name}: the optimizer updates {p._describe()} that is not in the model, and so "
                "has no name; is it another model's? To save several, pass an nn.ModuleDict of them"
            )


def _read(path: File) -> dict[str, Any]:
    with Reader(path) as reader:
        if reader.manifest is None or reader.manifest["kind"] != "checkpoint":
            cause = "save_checkpoint() did not write it; use load_into() or load()"
            raise unreadable(reader.name, cause)
        match saved := read_object(reader, devices.CPU):
            case {
                "model": dict(weights),
                "optimizer": {"kind": str(), "state_dict": _},
                "scheduler": None | {"kind": str(), "state_dict": _},
                "random": _,
                "epoch": int(),
                "extra": _,
            } if all(isinstance(k, str) and isinstance(x, Tensor) for k, x in weights.items()):
                return dict(saved)
        raise unreadable(reader.name, "its metadata is damaged (a part of a checkpoint is wrong)")


def _kind(x: Any) -> str | None:
    return None if x is None else type(x).__name__


def _require_kind(name: str, part: str, saved: dict[str, Any] | None, given: Any) -> None:
    if (kind := saved and saved["kind"]) != _kind(given):
        raise unreadable(
            name,
            f"its {part} is {kind}, but the one given is {_kind(given)}; to take only the weights, "
            "use load_into()",
        )


# An optimizer's state_dict() has a key for each parameter, which is usually just its position.
# That changes when a model's attributes are reordered, so a checkpoint has names in their place.


def _keys(optimizer: Optimizer) -> dict[Tensor, Any]:
    pairs = zip(optimizer.param_groups, optimizer.state_dict()["param_groups"], strict=True)
    return {p: key for a, b in pairs for p, key in zip(a["params"], b["params"], strict=True)}


def _by_name(optimizer: Optimizer, names: dict[Tensor, str]) -> dict[str, Any]:
    name_for = {key: names[p] for p, key in _keys(optimizer).items()}
    state = optimizer.state_dict()
    groups = [
        {setting: x for setting, x in group.items() if setting != "param_names"}
        | {"params": [name_for[key] for key in group["params"]]}
        for group in state["param_groups"]
    ]
    kept = {name_for[key]: x for key, x in state["state"].items()}
    return state | {"state": kept, "param_groups": groups}


def _by_key(optimizer: Optimizer, own: dict[str, Tensor], saved: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `_by_name`, for an optimizer that may list its parameters in another order."""
    keys, groups = _keys(optimizer), []
    if (count := len(saved["param_groups"])) != len(optimizer.param_groups):
        raise ValueError(f"it has {count} parameter group(s), not {len(optimizer.param_groups)}")
    for i, group in enumerate(saved["param_groups"]):
        params = optimizer.param_groups[i]["params"]
        if odd := {own[name] for name in group["params"]} ^ set(params):
            names = ", ".join(name for name, x in own.items() if x in odd)
            raise ValueError(f"only one of the two optimizers has {names} in group {i}")
        groups.append(group | {"params": [keys[p] for p in params]})
    kept = {keys[own[name]]: x for name, x in saved["state"].items()}
    return saved | {"state": kept, "param_groups": groups}


def global_state() -> dict[str, Any]:
    """The state of minitorch's, NumPy's and Python's default random streams."""
    numpy = storage.get_global_random_state()
    return {"minitorch": get_rng_state(), "numpy": numpy, "python": random.getstate()}


def set_global_state(state: dict[str, Any]) -> None:
    set_rng_state(state["minitorch"])
    storage.set_global_random_state(state["numpy"])
    random.setstate(state["python"])


@contextmanager
def _blaming(name: str, part: str) -> Iterator[None]:
    """Add the file and the part to an error from code that knows neither."""
    try:
        yield
    except Exception as error:
        raise unreadable(name, f"its {part} does not fit: {error!r}") from error


@contextmanager
def _undone_on_error(optimizer: Optimizer, scheduler: Any) -> Iterator[None]:
    """Loading replaces an optimizer's tensors and never writes to them, so they need no copy."""
    randomness, schedule = global_state(), scheduler and copy.deepcopy(scheduler.state_dict())
    state, groups = optimizer.state, [(group, dict(group)) for group in optimizer.param_groups]
    try:
        yield
    except BaseException:
        set_global_state(randomness)
        if scheduler is not None:
            scheduler.load_state_dict(schedule)
        for group, settings in groups:
            group.clear()
            group.update(settings)
        optimizer.state, optimizer.param_groups = state, [group for group, _ in groups]
        raise
