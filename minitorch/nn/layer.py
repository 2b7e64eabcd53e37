"""What the built-in layers share."""

from __future__ import annotations

import inspect
from typing import TypedDict

from minitorch.backend import devices, dtypes
from minitorch.nn.module import Module
from minitorch.nn.parameter import Parameter
from minitorch.ops.creation import empty


class Placement(TypedDict, total=False):
    """The keywords that say where a layer's weights go."""

    device: devices.Place | None
    dtype: dtypes.dtype | None


def new_parameter(*shape: int, placement: Placement) -> Parameter:
    if unknown := placement.keys() - Placement.__optional_keys__:
        raise TypeError(f"this layer does not support the argument {unknown.pop()!r}")
    return Parameter(empty(shape, **placement))


class Layer(Module):
    """A module that stores its arguments under their own names, and prints the non-default ones."""

    def extra_repr(self) -> str:
        shown = []
        for name, argument in inspect.signature(type(self).__init__).parameters.items():
            value = vars(self).get(name, argument.default)
            if argument.default is True and not isinstance(value, bool):  # bias=True made a tensor
                value = value is not None
            items = set(value) if isinstance(value, tuple) else [value]
            is_plain = all(isinstance(item, int | float | str) for item in items)
            if is_plain and any(item != argument.default for item in items):
                shown.append(f"{name}={value!r}")
        return ", ".join(shown)
