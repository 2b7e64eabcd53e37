"""Tensor: an array that can remember how it was computed.

This file holds a tensor's state. Its operations are in `ops/`, and `ops/methods.py` lists them.
"""

from __future__ import annotations

import copy
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Self

from minitorch.autograd import aliasing, clues, engine
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.autograd.modes import modes
from minitorch.autograd.node import Leaf, Node, compute, wrap
from minitorch.backend import Array, devices, dtypes, xp
from minitorch.ops.creation import legacy_tensor, tensor
from minitorch.ops.methods import Methods
from minitorch.ops.shapes import Size


class Version:
    """Counts the writes to a block of memory. All the tensors that share the block share this."""

    count = 0
    written_at: clues.Line | None = None  # the last write, if that was under detect_anomaly

    def bump(self) -> None:
        self.count += 1
        self.written_at = clues.user_line() if modes.anomaly else None


class Tensor(Methods):
    """An n-dimensional array on the CPU or a GPU, which records what is needed to differentiate it.

    Make one with `minitorch.tensor(data)`, or with a factory such as `zeros` or `randn`. As in
    PyTorch, `Tensor(data)` gives floats, and `Tensor(2, 3)` a tensor of that shape.
    """

    __slots__ = ("_array", "_grad", "_history", "_leaf", "_origin", "_shared", "_version")

    def __init__(self, *data: Any) -> None:
        self._hold(legacy_tensor(data, dtypes.get_default_dtype())._array)

    def _hold(self, array: Array) -> None:
        self._array: Array = array
        self._version = Version()
        self._shared = False  # whether anything else may look at this memory
        self._origin: aliasing.Origin | None = None  # set for a view
        self._history: Node | None = None  # set if a gradient is required; read it as _node
        self._leaf: Leaf | None = None  # outlives requires_grad=False, and so do its hooks
        self._grad: Tensor | None = None

    # What the array is

    @property
    def shape(self) -> Size:
        """The length of each dimension."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._array.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.FROM_NUMPY[self._array.dtype]

    @property
    def device(self) -> devices.device:
        """Where the elements are stored."""
        return devices.device_of(self._array)

    def _is_like(self, other: Tensor) -> bool:
        return (self.shape, self.dtype, self.device) == (other.shape, other.dtype, other.device)

    def _describe(self) -> str:
        place = "" if self.device is devices.CPU else f" on {self.device}"
        article = "an" if self._array.dtype.kind == "i" else "a"
        return f"{article} {self._array.dtype} tensor of shape {self._array.shape}{place}"

    # Sharing its memory

    def _share(self) -> Array:
        """Return the array, for something else to look at.

        Until then its layout is private, and is whatever was fastest to compute. From then on it
        is row-major, so that views and NumPy see what they would expect.
        """
        if not self._shared:
            self._array, self._shared = devices.run(xp.contiguous, self._array), True
        return self._array

    def detach(self) -> Tensor:
        """A tensor that shares this one's memory but not its history: no gradient flows through."""
        if self._history and modes.grad:
            clues.note_cut(self._history)
        alias = wrap(self._share())
        alias._version, alias._shared = self._version, True
        return alias

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. Assigning to it swaps the values in, unseen by autograd."""
        return self.detach()

    @data.setter
    def data(self, new: Tensor) -> None:
        if not isinstance(new, Tensor):
            raise TypeError(f"data must be a tensor, not {type(new).__name__}")
        if new._array is self._array and new._version is self._version:  # as after x.data *= 2
            return
        changes_type = not new._is_like(self)
        if self.requires_grad and changes_type and not (self.is_leaf and new.is_floating_point()):
            raise RuntimeError(
                f"{self._describe()} that requires grad cannot become {new._describe()}"
            )
        self._array, self._version = new._share(), new._version
        self._shared, self._origin = True, None
        if changes_type and (old := self._leaf):  # earlier graphs were made for the old type
            self._leaf = Leaf(self)
            self._leaf.hooks, self._leaf.after_accumulate = old.hooks, old.after_accumulate
            self._history = self._history and self._leaf

    # Its place in the graph

    @property
    def _node(self) -> Node | None:
        if self._origin:
            aliasing.catch_up(self)
        return self._history

    def _continue_from(self, node: Node | None) -> None:
        """Take a new history, after a write in place."""
        if node and self._history and self._history.keeper:
            node.keeper, self._history.keeper = self._history.keeper, None
        self._history = node

    @property
    def grad_fn(self) -> Node | None:
        """The operation that made this tensor, if it was recorded."""
        return None if isinstance(self._node, Leaf) else self._node

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded operation made this tensor. Only leaves keep their `.grad`."""
        return self.grad_fn is None

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are recorded."""
        return self._node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        if not isinstance(requires_grad, bool):
            raise TypeError(f"requires_grad must be True or False, not {requires_grad!r}")
        if requires_grad == self.requires_grad:
            return self
        if not self.is_leaf:
            raise RuntimeError("requires_grad can be turned off only on a leaf; use detach()")
        if not self.dtype.is_floating_point:
            raise RuntimeError(
                f"only floating-point tensors can require gradients, and this is {self._describe()}"
                "; write 1.0 for 1, or call .float()"
            )
        self._leaf = self._leaf or Leaf(self)
        self._history, self._origin = self._leaf if requires_grad else None, None
        return self

    def detach_(self) -> Self:
        """Forget this tensor's history, making it a leaf that needs no gradient."""
        if self._node and aliasing.origin_of(self).base is not self:
            raise RuntimeError("detach_(): a view cannot leave its base's history; use detach()")
        if self._history:
            clues.note_cut(self._history)
        self._history = None
        return self

    # Its gradient

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: engine.Tensors | None = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it depends on."""
        engine.backward(self, [gradient], retain_graph, create_graph, inputs=inputs)

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients from the backward passes so far, or None before the first."""
        if self._grad is None and self._history and not self._history.keeper:
            message = "a tensor that is not a leaf keeps no .grad; call retain_grad() on it first"
            warnings.warn(message, stacklevel=2)
        return self._grad

    @grad.setter
    def grad(self, new: Tensor | None) -> None:
        if new is not None and not isinstance(new, Tensor):
            raise TypeError(f"grad must be a tensor or None, not {type(new).__name__}")
        if new is not None and not new._is_like(self):
            raise RuntimeError(f"the grad of {self._describe()} cannot be {new._describe()}")
        self._grad = new

    def _accumulate(self, grad: Tensor) -> None:
        if not grad._is_like(self):  # this tensor was changed, as by Module.to(), since it was used
            if grad.shape != self.shape:
                raise RuntimeError(
                    f"backward(): {self._describe()} had another shape when it was used"
                )
            grad = grad.to(self)
        if modes.grad:  # create_graph: the sum is part of the graph
            self._grad = grad.clone() if self._grad is None else self._grad + grad
        elif self._grad is None:  # a copy, since a rule may have handed this tensor to others too
            self._grad = compute(lambda array: array.copy(order="C"), grad)
        elif self._grad.requires_grad:
            self._grad = self._grad + grad
        else:
            self._grad.add_(grad)

    def _required_node(self, caller: str) -> Node:
        if self._node is None:
            raise RuntimeError(f"{caller}(): this tensor does not require grad, so it gets none")
        return self._node

    def retain_grad(self) -> None:
        """Keep this tensor's gradient in `.grad` although it is not a leaf."""
        node = self._required_node("retain_grad")
        node.keeper = node.keeper or weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(grad)` when this tensor's gradient is complete. It may return another."""
        node = self._required_node("register_hook")
        node.hooks = Hooks() if node.hooks is None else node.hooks
        return node.hooks.add(hook)

    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        """Call `hook(tensor)` each time that a backward pass has updated this leaf's `.grad`."""
        node = self._required_node("register_post_accumulate_grad_hook")
        if not isinstance(node, Leaf):
            raise RuntimeError("register_post_accumulate_grad_hook(): this tensor is not a leaf")
        return node.after_accumulate.add(hook)

    # Copying it

    def __getstate__(self) -> dict[str, Any]:
        """What a pickle holds. A graph cannot be saved, so it loads as a leaf."""
        return {
            "values": self.detach().cpu().numpy(),
            "device": str(self.device),
            "requires_grad": self.requires_grad,
            "attributes": vars(self),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(tensor(state["values"], device=state["device"])._array)
        vars(self.requires_grad_(state["requires_grad"])).update(state["attributes"])

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin._hold(self._array)
        twin.data = self
        vars(twin).update(vars(self))
        return twin.requires_grad_(self.requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError("deepcopy(): only leaf tensors can be copied; use detach().clone()")
        twin = memo[id(self)] = copy.copy(self)
        twin.data = self.detach().clone()
        twin._grad = None if self._grad is None else self._grad.detach().clone()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


Tensor.__module__ = "minitorch"  # pickles then hold the public name
