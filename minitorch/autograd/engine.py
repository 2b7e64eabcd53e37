"""The backward pass: the chain rule, applied to a graph from its outputs to its leaves."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from minitorch.autograd import clues
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.autograd.modes import modes, set_grad_enabled
from minitorch.autograd.node import Gradient, Leaf, Node, Pieces, is_tensor

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

Tensors: TypeAlias = "Tensor | Iterable[Tensor]"
Seeds: TypeAlias = "Tensor | Iterable[Tensor | None] | None"

_after_backward = Hooks()
_accumulating = threading.Lock()  # threads may add to the same .grad


def propagate(
    seeds: Sequence[tuple[Node, Tensor]], targets: set[Node] | None, retain_graph: bool
) -> dict[Node, Tensor]:
    """Carry gradients back from the seeds. Returns the targets', or all that are kept."""
    order = _backward_order([node for node, _ in seeds], targets)
    wanted = set(order)
    totals: dict[Node, Tensor] = {}
    pieces: dict[Node, Pieces] = {}
    results: dict[Node, Tensor] = {}

    def send(node: Node, grad: Gradient) -> None:
        """A tensor that was used several times gets the sum of the gradients of its uses."""
        if isinstance(grad, list):
            pieces.setdefault(node, []).extend(grad)
        elif grad is not None:
            grad = _fit(grad, node)
            totals[node] = totals[node] + grad if node in totals else grad

    for node, seed in seeds:
        send(node, seed)
    for node in order:
        grad = totals.pop(node, None)
        if node in pieces:
            grad = node.assemble(grad, pieces.pop(node))
        if grad is None:
            continue
        if node.hooks:
            grad = _run_hooks(node.hooks, grad)
        is_result = node.keeper is not None if targets is None else node in targets
        if is_result:
            results[node] = grad
        needed = [edge in wanted for edge in node.edges]
        if any(needed):
            for edge, edge_grad in zip(node.edges, node.backward(grad, needed), strict=True):
                if edge in wanted:
                    if modes.anomaly:
                        _refuse_nan(edge_grad, node)
                    send(edge, edge_grad)
            if not retain_graph:
                node.release()
    return results


def _backward_order(roots: list[Node], targets: set[Node] | None) -> list[Node]:
    """The nodes between the roots and the targets, each after all that used its output."""
    oldest = min(node.number for node in targets) if targets else 0
    found, stack = set(roots), list(roots)
    while stack:
        for edge in stack.pop().edges:
            if edge is not None and edge not in found and edge.number >= oldest:
                found.add(edge)
                stack.append(edge)
    order = sorted(found, key=lambda node: node.number)  # the order of the forward pass
    if targets is not None:
        useful = set(targets)
        for node in order:
            if not useful.isdisjoint(node.edges):
                useful.add(node)
        order = [node for node in order if node in useful]
    return order[::-1]


def _fit(grad: Tensor, node: Node) -> Tensor:
    """Undo what was done to an input to make it suit the others: broadcasting and casting."""
    if grad._array.shape != node.shape:
        grad = grad.sum_to_size(node.shape)
    if grad.dtype is not node.dtype or grad.device is not node.device:
        grad = grad.to(node.device, node.dtype)
    return grad


def _run_hooks(hooks: Hooks, grad: Tensor) -> Tensor:
    grad = grad.clone()  # other branches may hold the same tensor, and a hook may write to it
    for hook in hooks:
        if (new := hook(grad)) is not None:
            if not is_tensor(new) or not new._is_like(grad):
                raise RuntimeError(
                    f"a hook must return None or, as it was given, {grad._describe()}"
                )
            grad = new
    return grad


def _refuse_nan(grad: Gradient, node: Node) -> None:
    if is_tensor(grad) and grad.isnan().any():
        _refuse_forward_nan(node)
        raise RuntimeError(
            f"backward(): {node.name()} returned nan values. It was made at "
            + clues.describe(node.made_at)
        )


def _refuse_forward_nan(node: Node) -> None:
    if node.nan_source:
        raise RuntimeError(
            f"backward(): the forward pass has nan values, first in the output of {node.nan_source}"
        )


def _nodes(tensors: Tensors, what: str) -> list[Node]:
    nodes = []
    for x in [tensors] if is_tensor(tensors) else tensors:
        if not is_tensor(x):
            raise TypeError(f"{what} must be a tensor, not {type(x).__name__}")
        if x._node is None:
            raise RuntimeError(
                f"{what}, {x._describe()}, does not require grad and has no grad_fn. Set "
                "requires_grad=True on what you differentiate by, and look for a detach(), an "
                "item(), an integer dtype or a no_grad block on the way."
            )
        nodes.append(x._node)
    if not nodes:
        raise RuntimeError(f"{what} is missing: the list of tensors is empty")
    return nodes


def _seeds(outputs: Tensors, grads: Seeds, caller: str) -> list[tuple[Node, Tensor]]:
    """Pair each output with the gradient that it starts from, which for a scalar is 1."""
    outputs = [outputs] if is_tensor(outputs) else list(outputs)
    nodes = _nodes(outputs, f"{caller}(): the output")
    grads = [None] * len(nodes) if grads is None else [grads] if is_tensor(grads) else list(grads)
    if len(grads) != len(nodes):
        raise RuntimeError(f"{caller}(): got {len(nodes)} outputs but {len(grads)} gradients")
    seeds = []
    for out, node, grad in zip(outputs, nodes, grads, strict=True):
        if modes.anomaly:
            _refuse_forward_nan(node)
        if grad is None:
            if out.numel() != 1:
                raise RuntimeError(
                    f"{caller}(): only a scalar output needs no gradient argument, and this one "
                    f"has shape {node.shape}; reduce it with .sum() or .mean(), or pass a gradient"
                )
            grad = node.filled(1)
        if not is_tensor(grad):
            raise TypeError(f"{caller}(): a gradient must be a tensor, not {type(grad).__name__}")
        if grad.shape != node.shape or (grad.ndim and grad.device is not node.device):
            raise RuntimeError(
                f"{caller}(): the gradient, {grad._describe()}, must have the shape and the device "
                f"of the output, {out._describe()}"
            )
        seeds.append((node, grad))
    return seeds


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of each leaf, or only to that of the `inputs`.

    The values that the graph saved are freed unless `retain_graph` is set. With `create_graph`,
    the pass is itself recorded, so that the gradients can be differentiated.
    """
    seeds = _seeds(tensors, grad_tensors, "backward")
    targets = None
    if inputs is not None:
        inputs = [inputs] if is_tensor(inputs) else list(inputs)
        targets = set(_nodes(inputs, "backward(): an input"))
        for x in inputs:
            x.retain_grad()
    leaves = []
    with set_grad_enabled(bool(create_graph)):
        keep = create_graph if retain_graph is None else retain_graph
        results = propagate(seeds, targets, keep)
        with _accumulating:  # only now, so that a pass that fails changes no gradient
            while results:
                node, grad = results.popitem()
                keeper = node.keeper() if node.keeper else None
                if keeper is not None and keeper.requires_grad:
                    keeper._accumulate(grad)
                    leaves += [(keeper, node.after_accumulate)] if isinstance(node, Leaf) else []
        for leaf, hooks in leaves:
            for hook in hooks:
                hook(leaf)
        for hook in _after_backward:
            hook([leaf for leaf, _ in leaves])


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    *,
    materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]:
    """Return the gradient of `outputs` with respect to each input, and leave `.grad` alone.

    An input that the outputs do not depend on is an error. With `allow_unused` it gets None, and
    with `materialize_grads` zeros.
    """
    if not only_inputs:
        raise NotImplementedError("grad(): only_inputs=False is not supported; use backward()")
    seeds = _seeds(outputs, grad_outputs, "grad")
    inputs = [inputs] if is_tensor(inputs) else list(inputs)
    nodes = _nodes(inputs, "grad(): an input")
    with set_grad_enabled(bool(create_graph)):
        keep = create_graph if retain_graph is None else retain_graph
        results = propagate(seeds, set(nodes), keep)
        # Rules hand one tensor to several inputs, so each result becomes a copy of its own.
        grads = [results[node].clone() if node in results else None for node in nodes]
    for i, x in enumerate(inputs):
        if grads[i] is None and materialize_grads:
            grads[i] = x.new_zeros(x.shape, requires_grad=create_graph)
        elif grads[i] is None and not allow_unused:
            raise RuntimeError(
                f"grad(): input {i}, {x._describe()}, was not used to compute the outputs; pass "
                "allow_unused=True if that is intended"
            )
    return tuple(grads)


def register_post_backward_hook(hook: Callable[[list[Tensor]], None]) -> RemovableHandle:
    """Call `hook(leaves)` at the end of each `backward()`, with the leaves that got a gradient."""
    return _after_backward.add(hook)
