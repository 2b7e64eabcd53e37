from __future__ import annotations

import minitorch
from collections.abc import Sequence
from minitorch import Tensor
from minitorch.autograd.node import Node


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    ndim = max(len(shape) for shape in shapes)
    padded = [[1] * (ndim - len(shape)) + list(shape) for shape in shapes]
    result = []
    for column in zip(*padded, strict=True):
        sizes = set(column) - {1}
        if len(sizes) > 1:
            raise RuntimeError("no fit")
        result.append(sizes.pop() if sizes else 1)
    return tuple(result)


def unbroadcast(grad: Tensor, shape: tuple[int, ...]) -> Tensor:
    while grad.ndim > len(shape):
        grad = grad.sum(0)
    for dim, n in enumerate(shape):
        if n == 1:
            grad = grad.sum(dim, keepdim=True)
    return grad


def match_node(grad: Tensor, node: Node) -> Tensor:
    return unbroadcast(grad, node.shape).to(node.device, node.dtype)
