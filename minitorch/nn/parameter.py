"""The tensors that a module trains."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.ops.copying import initialize
from minitorch.ops.creation import empty


class Parameter(Tensor):
    """A leaf tensor that a Module lists in `parameters()`. It shares the memory of `data`."""

    __slots__ = ()

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(
                f"Parameter(): expected a tensor, not {type(data).__name__}; use tensor()"
            )
        data = empty(0) if data is None else data
        initialize(self, data._array)
        self.data = data
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return "Parameter containing:\n" + repr(self.detach().requires_grad_(self.requires_grad))
