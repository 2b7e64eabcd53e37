"""Checking saved state against a module, before any of it is copied."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from minitorch._tensor import Tensor
from minitorch.backend import dtypes


class IncompatibleKeys(NamedTuple):
    """The names that only the module has, and those that only the state has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def validate(own: Mapping[str, Tensor], given: Mapping[str, Any], strict: bool) -> IncompatibleKeys:
    """Raise one error that lists every problem. Any one name of a tied tensor is enough."""
    supplied = {id(own[name]) for name in given if name in own}
    keys = IncompatibleKeys(
        [name for name, x in own.items() if id(x) not in supplied],
        [name for name in given if name not in own],
    )
    problems = []
    if strict and keys.missing_keys:
        problems.append(f"Missing key(s): {', '.join(keys.missing_keys)}")
    if strict and keys.unexpected_keys:
        problems.append(f"Unexpected key(s): {', '.join(map(str, keys.unexpected_keys))}")
    for name, x in given.items():
        if name not in own:
            continue
        if not isinstance(x, Tensor):
            problems.append(f"{name} must be a Tensor, not {type(x).__name__}")
        elif x.shape != own[name].shape:
            problems.append(
                f"size mismatch for {name}: got {tuple(x.shape)}, but the module has {tuple(own[name].shape)}"
            )
        elif not dtypes.can_cast(x.dtype, own[name].dtype):
            problems.append(
                f"dtype mismatch for {name}: got {x.dtype}, but the module has {own[name].dtype}"
            )
    if problems:
        raise RuntimeError(
            "\n  ".join(["load_state_dict(): nothing was loaded, because of:", *problems])
        )
    return keys
