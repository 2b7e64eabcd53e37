"""Plain definitions and their fused twins.

A function such as convolution is defined once as a textbook has it, in a few primitives. Its twin
is a kernel that gets the same result and gradient faster, as a single node. The twin runs by
default. The plain definition runs under `textbook()`, and is what gets differentiated under
`create_graph=True`, so no kernel needs a second derivative.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

from minitorch.autograd import engine
from minitorch.autograd.modes import modes, textbook
from minitorch.autograd.node import Gradient, Node, Saved, is_tensor, wrap
from minitorch.backend import devices, dtypes
from minitorch.kernels import Backward, Kernel

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

Reads: TypeAlias = Literal["inputs", "output", "other factor"]
F = TypeVar("F", bound=Callable[..., Any])


def fused(kernel: Kernel, reads: Reads = "inputs") -> Callable[[F], F]:
    """Pair the decorated plain definition with a kernel.

    Both take tensors (or None) by position and options by keyword, and have no side effects. If
    they return a tuple, only its first item has a gradient. `reads` is what the kernel's backward
    function needs unchanged: the "inputs", the "output", or, for a product, the "other factor".
    """

    def pair(plain: F) -> F:
        @functools.wraps(plain)
        def call(*inputs: Any, **options: Any) -> Any:
            if inputs[0].dtype is dtypes.float16:  # sums need the range and precision of float32
                wide = [x.float() if x is not None and x.is_floating_point() else x for x in inputs]
                result = call(*wide, **options)
                return (result[0].half(), *result[1:]) if type(result) is tuple else result.half()
            options = {k: x.item() if is_tensor(x) else x for k, x in options.items()}
            if modes.textbook:
                return plain(*inputs, **options)
            return Twin(plain, kernel, options, reads).apply(inputs)

        return cast(F, call)

    return pair


class Twin(Node):
    """The one node that stands for a whole plain definition."""

    def __init__(
        self, plain: Callable[..., Any], kernel: Kernel, options: dict[str, Any], reads: Reads
    ) -> None:
        self.plain, self.kernel, self.options, self.reads = plain, kernel, options, reads

    def apply(self, inputs: Sequence[Tensor | None]) -> Tensor | tuple[Tensor, ...]:
        arrays = [None if x is None else x._array for x in inputs]
        result, backward = devices.run(functools.partial(self.kernel, **self.options), *arrays)
        out, *extras = map(wrap, result if type(result) is tuple else [result])
        edges = [None if x is None else x._node for x in inputs] if modes.grad else []
        if any(edges):
            out._history = self.connect(edges, out)
            self.kernel_backward: Backward = backward
            self._saved = {i: Saved(x, f"input {i}") for i, x in enumerate(inputs) if x is not None}
            self.given = list(self._saved)
            if self.reads == "output":
                self._saved[-1] = Saved(out, "its output")
        return (out, *extras) if extras else out

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        if modes.grad:
            return self.replay(grad, needed)
        if self.reads == "other factor":
            keys = [1 - i for i in (0, 1) if needed[i]]
        else:
            keys = [-1] if self.reads == "output" else self.given
        for key in keys:
            self.unchanged(key)
        if self._saved is None:
            self.unchanged(0)  # which says that the graph was freed
        grads = devices.run(lambda array: self.kernel_backward(array, needed), grad._array)
        return [wrap(each) if need else None for each, need in zip(grads, needed, strict=True)]

    def replay(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        """Differentiate the plain definition instead, which leaves a graph of primitives."""
        # Each input gets a node of its own, in case one tensor was given twice.
        inputs = {i: self.saved(i, self.edges[i])[...] for i in self.given}
        with textbook():
            out = self.plain(*map(inputs.get, range(len(needed))), **self.options)
        wanted = [i for i in inputs if needed[i]]
        out = out[0] if type(out) is tuple else out
        grads = engine.grad(
            out, [inputs[i] for i in wanted], grad, create_graph=True, allow_unused=True
        )
        return [grads[wanted.index(i)] if need else None for i, need in enumerate(needed)]

    def release(self) -> None:
        self._saved = None
        del self.kernel_backward

    def name(self) -> str:
        return self.plain.__name__.title().replace("_", "") + "Backward0"
