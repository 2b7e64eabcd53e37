from __future__ import annotations

import minitorch
from collections.abc import Sequence
from minitorch import Tensor
from minitorch.autograd.engine import reverse_topological_order
from minitorch.autograd.forward import input_gradients
from minitorch.autograd.interceptors import Interceptor
from minitorch.autograd.node import Node
from minitorch.func import jacrev
from minitorch.func import jvp
from minitorch.func.derivatives import Argnums
from minitorch.func.derivatives import Function
from typing import Any


def _push(node: Node, tangents: Sequence[Any]) -> Any:
    needed = [t is not None for t in tangents]
    if not any(needed):
        return None
    u = node.full_like_output(1).requires_grad_()
    s = 0
    for g, t in zip(input_gradients(node, u, needed), tangents, strict=True):
        if t is not None:
            s = s + (g * t).sum()
    return minitorch.autograd.grad(s, u)[0]


class Tangents(Interceptor):
    def of(self, x: Tensor) -> Tensor | None:
        root = x._current_node()
        if root is None:
            return None
        for node in reversed(reverse_topological_order([root], None)):
            if node not in self.known:
                self.known[node] = _push(node, [self.known.get(edge) for edge in node.edges])
        return self.known[root]


def jacfwd(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    def jacobian(x):
        units = minitorch.eye(x.numel(), dtype=x.dtype)
        columns = [jvp(func, (x,), (unit.reshape(x.shape),))[1] for unit in units]
        return minitorch.stack(columns, -1).reshape(columns[0].shape + x.shape)

    return jacobian


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    return jacfwd(jacrev(func))
