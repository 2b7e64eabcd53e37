from __future__ import annotations

import minitorch
from collections.abc import Sequence
from minitorch import Tensor
from minitorch.autograd.node import Node
from minitorch.ops.checks import integers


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


def sum_to_size(input: Tensor, *size: int | Sequence[int]) -> Tensor:
    shape = integers(size)
    if broadcast_shapes(shape, input.shape) != input.shape:
        raise RuntimeError("too large")
    while input.ndim > len(shape):
        input = input.sum(0)
    for dim, n in enumerate(shape):
        if n == 1:
            input = input.sum(dim, keepdim=True)
    return input


def _fit(grad: Tensor, node: Node) -> Tensor:
    return sum_to_size(grad, node.shape).to(node.device, node.dtype)
