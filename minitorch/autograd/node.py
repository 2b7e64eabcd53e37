"""The graph. Each tensor that needs a gradient has a node, which knows how the tensor was made.

A tensor points to its node, and a node to the nodes of its inputs. Nothing points back, so a graph
is freed as soon as its last tensor is, with no help from the garbage collector.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from minitorch import _tensor  # Tensor's methods are made of nodes, so it is looked up at call time
from minitorch.autograd import clues
from minitorch.autograd.hooks import Hooks
from minitorch.autograd.modes import modes
from minitorch.backend import Array, devices, xp

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from minitorch._tensor import Tensor

Pieces: TypeAlias = "list[tuple[Any, Tensor]]"
"""A gradient that is zero but for some parts, as (index, gradient of that part) pairs."""

Gradient: TypeAlias = "Tensor | Pieces | None"


def is_tensor(obj: object) -> TypeIs[Tensor]:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, _tensor.Tensor)


def wrap(array: Array) -> Tensor:
    """A tensor, with no history, of an array that nobody else holds."""
    tensor = object.__new__(_tensor.Tensor)
    tensor._hold(xp.asarray(array))
    return tensor


def compute(function: Callable[..., Array], *inputs: Tensor) -> Tensor:
    """Apply a function of arrays to tensors. The result is a constant: no graph is recorded."""
    return wrap(devices.run(function, *[x._array for x in inputs]))


class Node:
    """One step of the graph. A node with no edges stands for a leaf, such as a parameter."""

    shape: tuple[int, ...]
    edges: Sequence[Node | None] = ()  # one per input; None where that needs no gradient
    hooks: Hooks | None = None
    keeper: weakref.ref[Tensor] | None = None  # the tensor that keeps this gradient in its .grad
    cut: tuple[int, clues.Line] | None = None  # when and where a result of it was last detached
    nan_source = ""  # under detect_anomaly, where a NaN in its output comes from
    _saved: dict[int, Saved] | None = None

    def connect(self, edges: Sequence[Node | None], output: Tensor) -> Node:
        """Enter the graph, as the step from `edges` to `output`."""
        self.edges = edges
        self.number = next(clues.clock)  # so every node has a higher number than its inputs have
        self.shape, self.dtype, self.device = output._array.shape, output.dtype, output.device
        self.made_at = clues.user_line()
        if modes.anomaly and edges:
            self.nan_source = clues.first_nan(self, output)
        return self

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        """From the gradient of the output, the gradient of each input that is `needed`."""
        raise NotImplementedError

    def filled(self, value: float) -> Tensor:
        """A tensor like the output, with one value throughout."""
        return wrap(devices.full(self.shape, value, self.dtype._numpy, self.device))

    def assemble(self, total: Tensor | None, pieces: Pieces) -> Any:
        """Join the gradients of parts of the output, and of all of it, into one tensor."""
        whole = self.filled(0)
        for index, grad in pieces:
            whole[index].add_(grad)
        return whole if total is None else whole + total

    def saved(self, key: int, node: Node | None) -> Tensor:
        """A tensor that the forward pass saved, with `node` as its history."""
        return self.unchanged(key).rebuild(node)

    def unchanged(self, key: int) -> Saved:
        """What was saved, after making sure that it is still as it was."""
        if self._saved is None:
            raise RuntimeError(
                f"backward(): this graph was freed by an earlier backward pass, and {self.name()} "
                "needs its values a second time. Run the forward pass again, or pass "
                "retain_graph=True the first time; detach() what one step carries to the next."
            )
        saved = self._saved[key]
        if saved.version.count != saved.count:
            line = saved.version.written_at
            culprit = clues.describe(line) if line else "a line that detect_anomaly() will show"
            raise RuntimeError(
                f"backward(): {self.name()} needs {saved.role}, a {saved.array.dtype} tensor of "
                f"shape {saved.array.shape}, which has since been modified by an inplace operation "
                f"(it is at version {saved.version.count}, not {saved.count}). Write y = y + z "
                "for y += z, modify a clone(), or step the optimizer only after backward().\n"
                f"  saved at {clues.describe(self.made_at)}\n  overwritten at {culprit}"
            )
        return saved

    def release(self) -> None:
        """Free what was saved for the backward pass."""
        if self._saved:
            self._saved = None

    def name(self) -> str:
        return f"{type(self).__name__}Backward0"

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """The edges, in PyTorch's form."""
        return tuple((edge, 0) for edge in self.edges)

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


class Leaf(Node):
    """The node of a tensor that the user made with `requires_grad=True`."""

    def __init__(self, tensor: Tensor) -> None:
        self.keeper = weakref.ref(tensor)
        self.after_accumulate = Hooks()
        self.connect((), tensor)

    def name(self) -> str:
        return "AccumulateGrad"


class Saved:
    """A tensor's values, kept for the backward pass, and how often they had been written to.

    It holds the array and not the tensor: a node that held its own output would form a cycle.
    """

    def __init__(self, tensor: Tensor, role: str) -> None:
        self.array, self.shared, self.role = tensor._array, tensor._shared, role
        self.version, self.count = tensor._version, tensor._version.count

    def rebuild(self, node: Node | None) -> Tensor:
        tensor = wrap(self.array)
        tensor._version, tensor._shared, tensor._history = self.version, self.shared, node
        return tensor


class Op(Node):
    """A primitive operation, `out = forward(x)` or `out = forward(x, y)`, and its derivative.

    A subclass gives `forward`, on arrays, and a rule for each input: `backward_x` turns `grad`, the
    gradient of `out`, into the gradient of `x`. Rules are written with tensors, so they can be
    differentiated in turn. They may read whichever of `self.x`, `self.y` and `self.out` the class
    names in `saves`. Broadcasting and dtypes are not their concern: the engine sees to those.
    """

    saves: ClassVar[tuple[str, ...]] = ()
    forward: Callable[..., Array]
    backward_x: Callable[..., Gradient]
    backward_y: Callable[..., Gradient]

    def apply(self, *inputs: Tensor) -> Tensor:
        """Compute the output, and become its node if it needs one."""
        out = compute(self.forward, *inputs)
        if modes.grad and out.dtype.is_floating_point:
            edges = [x._node for x in inputs]
            if any(edges):
                out._history = self.connect(edges, out)
                self._saved = {}
                for name in self.saves:
                    key, role = _SAVABLE[name]
                    self._saved[key] = Saved((*inputs, out)[key], role)
        return out

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        grad_x = self.backward_x(grad) if needed[0] else None
        if len(needed) == 1:
            return (grad_x,)
        return grad_x, self.backward_y(grad) if needed[1] else None

    @property
    def x(self) -> Tensor:
        return self.saved(0, self.edges[0])

    @property
    def y(self) -> Tensor:
        return self.saved(1, self.edges[1])

    @property
    def out(self) -> Tensor:
        return self.saved(-1, self)

    @property
    def x_shape(self) -> tuple[int, ...]:
        """The shape of `x`, which its node knows, so that it need not be saved."""
        assert self.edges[0] is not None
        return self.edges[0].shape


_SAVABLE = {"x": (0, "its first input"), "y": (1, "its second input"), "out": (-1, "its output")}
