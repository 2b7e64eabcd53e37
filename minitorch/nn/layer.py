"""What the built-in layers share."""

from __future__ import annotations

import inspect

from minitorch.backend import devices, dtypes
from minitorch.nn.module import Module
from minitorch.nn.parameter import Parameter
from minitorch.ops.creation import empty


def new_parameter(
    *shape: int, device: devices.Place | None = None, dtype: dtypes.dtype | None = None
) -> Parameter:
    return Parameter(empty(shape, device=device, dtype=dtype))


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
