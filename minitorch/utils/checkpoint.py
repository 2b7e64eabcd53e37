"""Activation checkpointing: save memory by computing a part of the forward pass twice.

Most of the memory of training holds activations, which wait for the backward pass. A checkpointed
segment keeps only its inputs. When the backward pass reaches it, the segment runs again, and the
pass goes through that fresh graph. With √n segments of √n layers each, a network of n layers needs
O(√n) memory, for the price of one more forward pass. See Chen et al. (2016), "Training Deep Nets
with Sublinear Memory Cost".
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from minitorch._checks import at_least
from minitorch._tensor import Tensor
from minitorch._tree import tree_leaves, tree_map
from minitorch.autograd.engine import propagate
from minitorch.autograd.gradients import Gradient
from minitorch.autograd.modes import enable_grad, modes, textbook
from minitorch.autograd.node import Leaf, Node, Saved, record, sequence_numbers
from minitorch.autograd.outputs import record_outputs, stand_in
from minitorch.ops.random import get_rng_state, set_rng_state

__all__ = ["checkpoint", "checkpoint_sequential"]


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, but free its activations, and compute them again later.

    The function must do the same both times, and must not change its inputs. It gets the same
    random numbers, so dropout has the same masks, unless `preserve_rng_state` is False.

    `use_reentrant` chooses between PyTorch's two implementations of this. Ours serves for both.

    >>> block, x = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 4)), minitorch.ones(4)
    >>> out = minitorch.utils.checkpoint.checkpoint(block, x)
    >>> out.grad_fn.name()
    'CheckpointBackward0'
    """
    if not modes.grad:
        return function(*args, **kwargs)
    return Checkpoint(function, preserve_rng_state).apply(args, kwargs)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Run layers one after another, in `segments` checkpointed groups.

    The last group is not checkpointed, since the backward pass needs its activations at once.
    """
    layers = list(functions)
    if at_least(1, segments, "segments") > len(layers):
        raise ValueError(f"{len(layers)} layers cannot be split into {segments} segments")
    size = len(layers) // segments

    def run(group: list[Callable[[Any], Any]], x: Any) -> Any:
        for layer in group:
            x = layer(x)
        return x

    for start in range(0, size * (segments - 1), size):
        group = layers[start : start + size]
        input = checkpoint(run, group, input, preserve_rng_state=preserve_rng_state)
    return run(layers[size * (segments - 1) :], input)


class Checkpoint(Node):
    """out = function(x, ...);  dx = the gradient through the graph of a second run"""

    output_shapes: list[tuple[int, ...] | None]

    def __init__(self, function: Callable[..., Any], preserve_rng_state: bool) -> None:
        self.function, self.textbook = function, modes.textbook
        self.rng_state = get_rng_state() if preserve_rng_state else None
        self.interceptors = tuple(each for each in modes.interceptors if each.changes_results)

    def apply(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Run the function with a graph, and then put this one node in the place of that graph."""
        self.saved = {}
        self.arguments = tree_map(self.keep, (args, kwargs))
        start = next(sequence_numbers)
        result = self.function(*args, **kwargs)
        self.require_unchanged_inputs()
        outs = _computed(result, start)
        # A view would keep its base, and so the graph, alive.
        copies = {id(out): out.clone() for out in outs if out._view}
        outs = [copies.get(id(out), out) for out in outs]
        # These become the edges too, but an outer checkpoint may put gates on those.
        self.sources = sources = _sources(_nodes_since(start, outs), start)
        for i, source in enumerate(sources):  # so that a weight that is updated too soon is noticed
            weight = source.grad_owner() if isinstance(source, Leaf) and source.grad_owner else None
            if weight is not None:
                self.saved[f"weight {i}"] = Saved(weight)
        if outs:
            record_outputs(self, [stand_in(source) for source in sources], outs)
        return tree_map(lambda x: copies.get(id(x), x), result) if copies else result

    def keep(self, argument: Any) -> Any:
        """Save a tensor among the arguments, and note its name and its node in its place."""
        if not isinstance(argument, Tensor):
            return argument
        assert self.saved is not None
        name = f"input {len(self.saved)}"
        self.saved[name] = Saved(argument)
        return _Input(name, argument._current_node())

    def require_unchanged_inputs(self) -> None:
        for name, saved in (self.saved or {}).items():
            if name.startswith("input") and saved.version.count != saved.count:
                raise RuntimeError(
                    f"checkpoint(): the function changed its {name} in place, so it cannot be run "
                    "again; let it work on a clone(), or turn off a layer's inplace=True"
                )

    def backward(self, grad: Any, needed: Sequence[bool]) -> Sequence[Gradient]:
        start = next(sequence_numbers)
        outs = _computed(self.run_again(), start)
        if (shapes := [out._array.shape for out in outs]) != self.output_shapes:
            raise RuntimeError(
                f"checkpoint(): the function first returned shapes {self.output_shapes}, but "
                f"{shapes} when it was run again; it must not depend on state that has changed"
            )
        gates = _close_off(_nodes_since(start, outs), start)
        if any(source not in self.sources and source.sequence_number < start for source in gates):
            raise RuntimeError(
                "checkpoint(): the function used other tensors when it was run again; pass what it "
                "reads as arguments, and do not let it depend on state that has changed"
            )
        pairs = zip(outs, grad, strict=True)
        seeds: list[Any] = [(out._node, each) for out, each in pairs if each is not None]
        asked = zip(self.sources, needed, strict=True)
        wanted = [gates.get(source) if need else None for source, need in asked]
        results = propagate(seeds, set(filter(None, wanted)), retain_graph=modes.grad)
        return [results.get(gate) if gate else None for gate in wanted]

    def run_again(self) -> Any:
        for name in self.saved or [""]:  # at least once, to notice a graph that has been freed
            self.unpack(name, None)  # an error if it has been freed or overwritten
        args, kwargs = tree_map(
            lambda x: self.unpack(x.name, x.node) if isinstance(x, _Input) else x, self.arguments
        )
        with self.modes_of_first_run():
            return self.function(*args, **kwargs)

    @contextlib.contextmanager
    def modes_of_first_run(self) -> Iterator[None]:
        """The same random numbers, the same autocast, and a graph."""
        rng_state, interceptors = get_rng_state(), modes.interceptors
        try:
            if self.rng_state is not None:
                set_rng_state(self.rng_state)
            modes.interceptors = self.interceptors
            with enable_grad(), textbook(self.textbook):
                yield
        finally:
            modes.interceptors = interceptors
            if self.rng_state is not None:
                set_rng_state(rng_state)

    def release(self) -> None:
        self.saved = None


class _Input:
    """Stands for a saved tensor among a checkpoint's arguments."""

    def __init__(self, name: str, node: Node | None) -> None:
        self.name, self.node = name, node


def _is_inside(node: Node | None, start: int) -> bool:
    """Whether a node is an operation that was recorded after the sequence number `start`."""
    return node is not None and node.sequence_number > start and not isinstance(node, Leaf)


def _computed(result: Any, start: int) -> list[Tensor]:
    """The tensors in a result that the function computed and that have a gradient, each once."""
    tensors = {id(x): x for x in tree_leaves(result) if isinstance(x, Tensor)}
    return [x for x in tensors.values() if _is_inside(x._current_node(), start)]


def _nodes_since(start: int, outs: list[Tensor]) -> list[Node]:
    """The graph of the segment."""
    found: dict[Node, None] = {}
    stack: list[Any] = [out._node for out in outs]
    while stack:
        if (node := stack.pop()) not in found:
            found[node] = None
            stack += [edge for edge in node.edges if _is_inside(edge, start)]
    return list(found)


def _sources(nodes: list[Node], start: int) -> list[Node]:
    """The nodes outside the segment that it reads: those of its inputs, and of its weights."""
    edges = [edge for node in nodes for edge in node.edges if edge]
    return list(dict.fromkeys(edge for edge in edges if not _is_inside(edge, start)))


class _Gate(Node):
    """out = x;  dx = grad"""

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        return [grad]


def _close_off(nodes: list[Node], start: int) -> dict[Node, Node]:
    """Put a gate on each edge that leaves the segment, and return the gate of each source.

    The inner backward pass has the gates as its targets, and so stops there. If it went on to the
    sources themselves, their hooks would run twice, and a tied weight would be counted twice.
    """
    gates: dict[Node, Node] = {}
    for source in _sources(nodes, start):
        gate = gates[source] = _Gate()
        record(gate, [stand_in(source)], stand_in())
        gate.shape, gate.dtype, gate.device = source.shape, source.dtype, source.device
        gate.sequence_number = start  # it must come before the nodes that read it
    for node in nodes:
        node.edges = [gates.get(edge, edge) if edge else None for edge in node.edges]
    return gates
