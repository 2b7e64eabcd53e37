"""What to call the nodes of a graph, their inputs and their rules."""

from __future__ import annotations

import inspect
from collections import ChainMap
from types import FrameType

from minitorch._tensor import Tensor
from minitorch.autograd.function import FunctionNode
from minitorch.autograd.fused import FusedNode
from minitorch.autograd.node import Leaf, Node
from minitorch.learn.report import printable
from minitorch.nn import Module


def require_model(model: object, caller: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"{caller}(): the model must be an nn.Module, not {type(model).__name__}")


def tensor_names(model: Module | None, scope: FrameType) -> dict[Node, str]:
    """The names that a model, or else the variables of the calling code, give to tensors."""
    named: list[tuple[str, Tensor]] = [] if model is None else list(model.named_parameters())
    variables = [
        (name, x)
        for name, x in ChainMap(dict(scope.f_locals), scope.f_globals).items()
        if name.isidentifier() and not name.startswith("_")
    ]
    variables.sort(key=lambda item: item[0] not in scope.f_locals)
    for name, x in variables:  # before the tensors, since a loop may have left a parameter in `p`
        if issubclass(type(x), Module) and "_ignored" in vars(x):
            named += x.named_parameters(prefix=name)
    named += [(name, x) for name, x in variables if issubclass(type(x), Tensor)]
    return {x._node: printable(name) for name, x in reversed(named) if x._node}


def operation(node: Node) -> str:
    """A node's kind, such as "Mul"."""
    name = node.name().removesuffix("0").removesuffix("Backward")
    return "leaf" if isinstance(node, Leaf) else printable(name)


def rule(node: Node) -> str:
    """The first paragraph of the docstring of the code that works out the node's gradients."""
    source: object = type(node)
    if isinstance(node, FusedNode):
        source = node.fusion.kernel
    elif isinstance(node, FunctionNode):
        source = node.function.backward if node.function.backward.__doc__ else node.function
    paragraph = inspect.cleandoc(source.__doc__ or "").split("\n\n")[0]
    return printable(paragraph.replace(",\n", ",  ").replace("\n", " "))


def input_names(node: Node) -> list[str]:
    """What a node's rule calls each of its inputs."""
    count = len(node.edges)
    if isinstance(node, FusedNode):
        return list(node.fusion.input_names)
    if isinstance(node, FunctionNode):
        code = getattr(inspect.unwrap(node.function.forward), "__code__", None)
        names = code.co_varnames[: code.co_argcount] if code else ()
        skipped = int(not node.function.setup_context)  # that is ctx
        if len(names) - skipped >= count:
            return list(names[skipped : skipped + count])
    elif count <= 2:
        return ["x", "y"][:count]
    return [f"x{i}" for i in range(count)]
