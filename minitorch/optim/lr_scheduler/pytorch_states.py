"""Making a scheduler's state dict one that PyTorch loads, and loading one of PyTorch's.

A state dict is a scheduler's attributes, and most have the same names in both libraries. This file
translates the rest. Nobody who is learning about schedules needs to read it.

PyTorch copies every key of a state dict into an attribute, known or not. So one dict serves both
libraries, as long as it has the keys of both. Those of ours then come back in PyTorch's next state
dict, with the values that they had when PyTorch loaded them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

State: TypeAlias = dict[str, Any]

_MARKS_OF_PYTORCH = ["_get_lr_called_within_step", "_is_initial", "mode_worse"]
_ONLY_PYTORCH_NEEDS = [*_MARKS_OF_PYTORCH, "_last_lr", "use_beta1", "verbose"]


def for_both(scheduler: Any, state: State) -> State:
    """Our state, with the keys that PyTorch's scheduler of the same name has."""
    state.setdefault("_last_lr", [float(group["lr"]) for group in state["_groups"]])
    if translate := _rule(_TO_PYTORCH, scheduler):
        translate(state)
    return state


def as_ours(scheduler: Any, saved: Mapping[str, Any]) -> State:
    """The attributes to set, and "_groups" if the optimizer's rates are to be put back too."""
    state = {key: x for key, x in saved.items() if key != "_class"}
    if _is_from_pytorch(saved):
        state.pop("_groups", None)  # if it has these rates, they are from an earlier visit here
    for key in _ONLY_PYTORCH_NEEDS:
        if key not in vars(scheduler):  # a subclass may keep one of them
            state.pop(key, None)
    if translate := _rule(_FROM_PYTORCH, scheduler):
        translate(scheduler, state)
    return state


def _is_from_pytorch(state: Mapping[str, Any]) -> bool:
    parts = state.get("_schedulers", ())
    return any(key in state for key in _MARKS_OF_PYTORCH) or any(map(_is_from_pytorch, parts))


def _rule(table: Mapping[str, Callable[..., None]], scheduler: Any) -> Callable[..., None] | None:
    """The entry for a scheduler's class, or for the one of ours that it is a subclass of."""
    kinds = [kind.__name__ for kind in type(scheduler).__mro__ if is_built_in(kind)]
    return next((table[kind] for kind in kinds if kind in table), None)


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("minitorch.")


# To PyTorch's names


def _count_milestones(state: State) -> None:
    state["milestones"] = Counter(state["milestones"])


def _describe_cycle(state: State) -> None:
    state["total_size"] = float(state["step_size_up"] + state["step_size_down"])
    state["step_ratio"] = state["step_size_up"] / state["total_size"]
    state["base_lrs"] = list(state["min_lrs"])
    state["_scale_fn_custom"] = state.pop("scale_fn")  # there, scale_fn is a method


def _list_phases(state: State) -> None:
    peak, last = state["pct_start"] * state["total_steps"] - 1, state["total_steps"] - 1
    low, high = ("initial_lr", "max_momentum"), ("max_lr", "base_momentum")
    corners = [low, high, *[low] * state["three_phase"], ("min_lr", "max_momentum")]
    ends = [peak, 2 * peak, last] if state["three_phase"] else [peak, last]
    state["_schedule_phases"] = [
        dict(end_step=end, start_lr=a[0], end_lr=b[0], start_momentum=a[1], end_momentum=b[1])
        for end, a, b in zip(ends, corners[:-1], corners[1:], strict=True)
    ]
    state["_anneal_func_type"] = state["anneal_strategy"]


def _list_floors(state: State) -> None:
    floor = state["min_lr"]
    is_shared = not isinstance(floor, list)
    state["min_lrs"] = [floor] * len(state["_groups"]) if is_shared else list(floor)
    state["default_min_lr"] = floor if is_shared else None


_TO_PYTORCH: dict[str, Callable[[State], None]] = {
    "CyclicLR": _describe_cycle,
    "MultiStepLR": _count_milestones,
    "OneCycleLR": _list_phases,
    "ReduceLROnPlateau": _list_floors,
    "SWALR": lambda state: state.update(_anneal_strategy=state["anneal_strategy"]),
}


# From PyTorch's names. Where a state has both, ours are exact, and are the ones that count. What
# PyTorch does not save at all stays as the scheduler was built.


def _keep(scheduler: Any, state: State, *names: str) -> None:
    for name in names:
        state.setdefault(name, getattr(scheduler, name))


def _read_milestones(scheduler: Any, state: State) -> None:
    if isinstance(counts := state["milestones"], Mapping):
        steps = [float(t) for t in Counter(counts).elements()]  # JSON makes strings of keys
        state["milestones"] = sorted(int(t) if t.is_integer() else t for t in steps)


def _read_restarts(scheduler: Any, state: State) -> None:
    if isinstance(state["last_epoch"], int) and (fraction := state["T_cur"] % 1):
        state["last_epoch"] += fraction  # PyTorch rounds it down


def _read_cycle(scheduler: Any, state: State) -> None:
    if "total_size" in state:
        total, ratio = state.pop("total_size"), state.pop("step_ratio")
        state.setdefault("step_size_up", total * ratio)
        state.setdefault("step_size_down", total - total * ratio)
        state.setdefault("min_lrs", state["base_lrs"])
        state["scale_fn"] = state.pop("_scale_fn_custom", None)
    _keep(scheduler, state, "base_momentums", "max_momentums")


def _read_phases(scheduler: Any, state: State) -> None:
    if phases := state.pop("_schedule_phases", None):
        state.setdefault("pct_start", (phases[0]["end_step"] + 1) / state["total_steps"])
        state.setdefault("three_phase", len(phases) == 3)
    state.setdefault("anneal_strategy", state.pop("_anneal_func_type", scheduler.anneal_strategy))
    # PyTorch keeps the rest in the optimizer's groups.
    groups = scheduler.optimizer.param_groups
    for key in "max_lr", "base_momentum", "max_momentum":
        if all(key in group for group in groups):
            state.setdefault(f"{key}s", [group[key] for group in groups])
    if groups[0].get("min_lr"):
        state.setdefault("final_div_factor", groups[0]["initial_lr"] / groups[0]["min_lr"])
    _keep(scheduler, state, "max_lrs", "base_momentums", "max_momentums", "final_div_factor")


def _read_floors(scheduler: Any, state: State) -> None:
    floors, shared = state.pop("min_lrs", None), state.pop("default_min_lr", None)
    if floors is not None:
        state.setdefault("min_lr", floors if shared is None else shared)
    _keep(scheduler, state, "base_lrs")


def _read_sequence(scheduler: Any, state: State) -> None:
    if "_milestones" not in state:
        raise KeyError("_milestones")
    _keep(scheduler, state, "base_lrs")


def _read_chain(scheduler: Any, state: State) -> None:
    if "_milestones" in state:
        raise ValueError("it is a SequentialLR's")
    if "_groups" not in state:  # PyTorch counts the steps only in the parts
        state["last_epoch"] = state["_schedulers"][0].get("last_epoch", 0)
    _keep(scheduler, state, "base_lrs")


def _read_annealing(scheduler: Any, state: State) -> None:
    state.setdefault("anneal_strategy", state.pop("_anneal_strategy", scheduler.anneal_strategy))


_FROM_PYTORCH: dict[str, Callable[[Any, State], None]] = {
    "ChainedScheduler": _read_chain,
    "CosineAnnealingWarmRestarts": _read_restarts,
    "CyclicLR": _read_cycle,
    "MultiStepLR": _read_milestones,
    "OneCycleLR": _read_phases,
    "ReduceLROnPlateau": _read_floors,
    "SWALR": _read_annealing,
    "SequentialLR": _read_sequence,
}
