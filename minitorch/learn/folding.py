"""Grouping a graph's nodes into few enough boxes to look at."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from minitorch.autograd.node import Node
from minitorch.learn.watching import behind


class Box(NamedTuple):
    """One node, or with a title, steps that follow one another and the leaves that they use."""

    nodes: list[Node]
    title: str = ""


def inputs_of(node: Node) -> list[Node]:
    return [behind(edge) for edge in node.edges if edge]


def fold(nodes: list[Node], parameters: dict[Node, str], most: int) -> list[Box]:
    """Fold the innermost modules first, and then ever larger ones, until few boxes remain."""
    boxes = [Box([node]) for node in nodes]
    for depth in range(max((name.count(".") for name in parameters.values()), default=0), 0, -1):
        if len(boxes) > most:
            modules = {
                leaf: ".".join(name.split(".")[:-1][:depth]) for leaf, name in parameters.items()
            }
            boxes = _with_leaves(list(_by_module(nodes, modules)), nodes)
    return boxes if len(boxes) <= most else _without_middle(boxes, nodes, most)


def _by_module(nodes: list[Node], modules: dict[Node, str]) -> Iterator[Box]:
    """A module's box reaches from the first use of its parameters to the last before another's."""
    steps, done = [node for node in nodes if node.edges], 0
    uses = [
        (modules[leaves[0]], i)
        for i, step in enumerate(steps)
        if (leaves := [node for node in inputs_of(step) if modules.get(node)])
    ]
    for module, run in itertools.groupby(uses, key=lambda use: use[0]):
        places = [i for _, i in run]
        yield from (Box([step]) for step in steps[done : places[0]])
        done = places[-1] + 1
        yield Box(steps[places[0] : done], module)
    yield from (Box([step]) for step in steps[done:])


def _with_leaves(boxes: list[Box], nodes: list[Node]) -> list[Box]:
    """Put each leaf where it is first used: inside a folded box, or else just before its step."""
    result, waiting = [], {node for node in nodes if not node.edges}
    for steps, title in boxes:
        leaves = [*{leaf: None for step in steps for leaf in inputs_of(step) if leaf in waiting}]
        waiting.difference_update(leaves)
        result += [Box(leaves + steps, title)] if title else [Box([n]) for n in leaves + steps]
    return result


def _without_middle(boxes: list[Box], nodes: list[Node], most: int) -> list[Box]:
    """The last resort: keep as much of the start and the end as fits."""
    runs = [Box(steps, title) for box, title in boxes if (steps := [n for n in box if n.edges])]
    for kept in range(min(most, len(runs) - 1) // 2, -1, -1):
        end = len(runs) - kept
        middle = Box([step for run in runs[kept:end] for step in run.nodes], "…")
        boxes = _with_leaves([*runs[:kept], middle, *runs[end:]], nodes)
        if len(boxes) <= most:
            break
    return boxes
