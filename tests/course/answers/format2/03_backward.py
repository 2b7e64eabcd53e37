from __future__ import annotations

import minitorch
from collections.abc import Sequence
from minitorch import Tensor
from minitorch.autograd.engine import match_node
from minitorch.autograd.node import Node


def reverse_topological_order(roots: list[Node], targets: set[Node] | None) -> list[Node]:
    finished, seen = [], set()
    stack = [(root, False) for root in roots]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((edge, False) for edge in node.edges if edge is not None)
    if targets is not None:
        leads = {}
        for node in finished:
            leads[node] = node in targets or any(leads.get(edge) for edge in node.edges)
        finished = [node for node in finished if leads[node]]
    return list(reversed(finished))


def propagate(
    seeds: Sequence[tuple[Node, Tensor]], targets: set[Node] | None, retain_graph: bool
) -> dict[Node, Tensor]:
    order = reverse_topological_order([root for root, _ in seeds], targets)
    total = dict.fromkeys(order, 0)
    for root, seed in seeds:
        total[root] = total.get(root, 0) + seed
    for node in order:
        needed = [edge in total for edge in node.edges]
        if not any(needed):
            continue
        for i, grad in enumerate(node.backward(total[node], needed)):
            if needed[i]:
                edge = node.edges[i]
                total[edge] = total[edge] + match_node(grad, edge)
        if not retain_graph:
            node.release()
    if targets is None:
        return {node: total[node] for node in order if node.grad_owner is not None}
    return {node: total[node] for node in order if node in targets}
