"""Forward-mode automatic differentiation: the Jacobian times a vector, in the forward direction.

Reverse mode asks how one output depends on every input. Forward mode asks how every output changes
when the inputs move in one direction. It carries a tangent, the rate of change, along with each
value. So it is the cheaper of the two for a function with few inputs and many outputs.

It needs no second set of rules. A rule maps u to Jᵀu, which is linear in u, and the derivative of a
linear map is its transpose. So differentiating a node's own rule with respect to u, in the
direction of the inputs' tangents t, gives J t: the tangent of the node's output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from minitorch._tensor import Tensor, wrap
from minitorch._tree import tree_leaves
from minitorch.autograd.engine import match_node, propagate, reverse_topological_order
from minitorch.autograd.function import FunctionNode
from minitorch.autograd.gradients import PartialGrad
from minitorch.autograd.interceptors import Interceptor, run_rules
from minitorch.autograd.modes import enable_grad
from minitorch.autograd.node import Node
from minitorch.autograd.outputs import Output
from minitorch.backend import devices


class Tangents(Interceptor):
    """Within its `with` block, works out the tangent of each result as soon as it is computed.

    Tangents belong to nodes, not to tensors. The graph already knows what views and in-place writes
    do, so they need no special care here. `seeds` has the tangents of the inputs' nodes.
    """

    def __init__(self, seeds: dict[Node, Tensor]) -> None:
        self.known: dict[Node, Any] = dict(seeds)
        self.oldest = min(node.sequence_number for node in seeds)

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        result = function(*args, **kwargs)
        for x in [*tree_leaves(result), *args[:1]]:  # an in-place write changes the first argument
            if isinstance(x, Tensor):
                self.of(x)  # now, since a later write may overwrite what the rules read
        return result

    def of(self, x: Tensor) -> Tensor | None:
        """The tangent of a tensor, or None if the tensor does not depend on the inputs."""
        root = x._current_node()
        new, stack = set(), [root]
        while stack:
            node = stack.pop()
            is_new = node and node.sequence_number > self.oldest and node not in self.known
            if node and is_new and node not in new:
                new.add(node)
                stack += node.edges
        for node in sorted(new, key=lambda node: node.sequence_number):  # a topological order
            self.known[node] = _push(node, [edge and self.known.get(edge) for edge in node.edges])
        return self.known.get(root) if root else None


@enable_grad
def _push(node: Node, tangents: Sequence[Any]) -> Any:
    """The tangent of a node's output, given those of its inputs. None stands for zero."""
    needed = [tangent is not None for tangent in tangents]
    if not any(needed):
        return None
    if isinstance(node, Output):  # the operation's tangent is a tuple, with one for each output
        return tangents[0][node.position]
    if isinstance(node, FunctionNode) and hasattr(node.function, "jvp"):
        return node.jvp(tangents)

    types = getattr(node, "output_types", None)
    us = [kind and _variable(*kind) for kind in types or [(node.shape, node.dtype, node.device)]]
    grads = input_gradients(node, tuple(us) if types else us[0], needed)  # Jᵀu, with a graph
    seeds = []
    for grad, tangent in zip(grads, tangents, strict=True):
        if grad is not None:
            _require_linear(grad, node, us)
            if root := grad._current_node():
                seeds.append((root, tangent))
    results = propagate(seeds, {u._node for u in us if u is not None}, retain_graph=True)
    outs = tuple(u if u is None else results.get(u._node) for u in us)
    return outs if types else outs[0]


def input_gradients(node: Node, grad: Any, needed: Sequence[bool]) -> list[Tensor | None]:
    """A node's rules for `grad`: a tensor like each input that is `needed`, and otherwise None."""
    results: list[Tensor | None] = []
    for edge, each, need in zip(node.edges, run_rules(node, grad, needed), needed, strict=True):
        if edge is None or each is None or not need:
            results.append(None)
        elif isinstance(each, PartialGrad):
            results.append(each.to_dense(edge))
        else:
            results.append(match_node(each, edge))
    return results


def _variable(shape: tuple[int, ...], dtype: Any, device: devices.device) -> Any:
    """A u to differentiate by. Its values do not matter to J t, since the rule is linear."""
    return wrap(devices.full(shape, 1, dtype._numpy, device)).requires_grad_()


def _require_linear(grad: Tensor, node: Node, us: Sequence[Tensor | None]) -> None:
    """A rule's result must be differentiable with respect to u, unless it is zero."""
    if isinstance(node, FunctionNode) or not grad.requires_grad:
        root, targets = grad._current_node(), {u._node for u in us if u is not None and u._node}
        if not (root and reverse_topological_order([root], targets)) and grad.any():
            raise NotImplementedError(
                f"{node.name()} has no forward derivative, since its backward is not made of "
                "differentiable tensor operations; write it with those, or give the Function a "
                "static method jvp(ctx, *tangents)"
            )
