"""Watching the real engine make a backward pass, which changes no gradient and frees nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from minitorch._tensor import Tensor
from minitorch.autograd import engine
from minitorch.autograd.function import Output
from minitorch.autograd.modes import no_grad
from minitorch.autograd.node import Gradient, Node

SMALL = 8  # tensors with no more elements than this have their values shown


class Glimpse(NamedTuple):
    """What is worth keeping of a tensor."""

    shape: tuple[int, ...]
    size: float  # the largest magnitude, which is NaN if any element is
    text: str


def glimpse(x: Tensor) -> Glimpse:
    def spelled(values: Any) -> str:
        if isinstance(values, list):
            return f"[{', '.join(map(spelled, values))}]"
        return f"{values + 0:.4g}"  # adding 0 turns -0.0 into 0.0

    with no_grad():
        shape, size = tuple(x.shape), x.double().abs().max().item() if x.numel() else 0.0
    if 0 < x.numel() <= SMALL:
        return Glimpse(shape, size, spelled(x.tolist()))
    return Glimpse(shape, size, f"shape {shape}, {extent(size)}")


def extent(size: float) -> str:
    return "with NaN" if math.isnan(size) else f"up to {size:.3g}"


class Flow(NamedTuple):
    """The gradient that a step sends to one of its inputs."""

    position: int
    target: Node
    given: Glimpse  # as the rule gave it
    fitted: Glimpse  # after any sum over a broadcast
    is_part: bool  # it is the gradient of only some elements, and the rest get 0


class Watch(NamedTuple):
    """A whole backward pass."""

    totals: dict[Node, Glimpse]  # the gradient of each node's output
    flows: dict[Node, list[Flow]]  # in the order that the engine came to the nodes


def require_tensor(loss: object, caller: str) -> None:
    if not isinstance(loss, Tensor):
        raise TypeError(f"{caller}(): the loss must be a tensor, not {type(loss).__name__}")


def root_of(loss: Tensor, caller: str) -> Node:
    require_tensor(loss, caller)
    return behind(engine._nodes(loss, f"{caller}(): the loss")[0])


def behind(node: Node) -> Node:
    """A user's Function is one step, though each of its outputs has a node too."""
    return node.call if isinstance(node, Output) else node


def nodes_of(root: Node) -> list[Node]:
    """The steps and leaves of a graph, in the order that they were made."""
    order = engine._backward_order([root], None)
    return [node for node in reversed(order) if not isinstance(node, Output)]


def shape_of(node: Node) -> tuple[int, ...]:
    """The shape of a node's output, or of its first."""
    return next((tuple(kind[0]) for kind in getattr(node, "types", ()) if kind), node.shape)


def watch(loss: Tensor, caller: str) -> Watch:
    nodes, seen = nodes_of(root_of(loss, caller)), Watch({}, {})

    def spy(
        node: Node, backward: Callable[..., Sequence[Gradient]], grad: Any, needed: Sequence[bool]
    ) -> Sequence[Gradient]:
        incoming = grad if isinstance(grad, list) else [grad]  # a Function's outputs have one each
        seen.totals[node] = next(glimpse(each) for each in incoming if each is not None)
        grads, seen.flows[node] = backward(grad, needed), []
        for i, (edge, each) in enumerate(zip(node.edges, grads, strict=True)):
            if edge is not None and each is not None:
                for part in [piece for _, piece in each] if isinstance(each, list) else [each]:
                    fitted = part if isinstance(each, list) else engine._fit(part, edge)
                    flow = Flow(i, behind(edge), glimpse(part), glimpse(fitted), part is not each)
                    seen.flows[node].append(flow)
        return grads

    if loss.numel() != 1:
        raise RuntimeError(
            f"{caller}(): the loss must be one number, and this one has shape {tuple(loss.shape)}; "
            "reduce it with .sum() or .mean()"
        )
    try:
        for node in nodes:  # an attribute of the instance hides the method of the class
            vars(node)["backward"] = functools.partial(spy, node, node.backward)
        with no_grad():
            kept = engine.propagate(engine._seeds(loss, None, caller), None, retain_graph=True)
    finally:
        for node in nodes:
            vars(node).pop("backward", None)
    seen.totals.update({node: glimpse(grad) for node, grad in kept.items() if not node.edges})
    return seen


def watch_unless_spent(loss: Tensor, caller: str) -> Watch | None:
    """None if values that the graph saved have since been freed or overwritten."""
    try:
        return watch(loss, caller)
    except RuntimeError as error:
        if "graph was freed" in str(error) or "modified by an inplace" in str(error):
            return None
        raise


def nan_is_largest(size: float) -> tuple[bool, float]:
    """A key under which NaN is the largest of sizes."""
    return (True, 0) if math.isnan(size) else (False, size)
