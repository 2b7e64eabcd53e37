"""Users' own operations, with a derivative written by hand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from minitorch.autograd import aliasing
from minitorch.autograd.modes import modes, no_grad
from minitorch.autograd.node import Gradient, Node, Pieces, Saved, is_tensor
from minitorch.ops.creation import zeros

if TYPE_CHECKING:
    from minitorch._tensor import Tensor


class FunctionCtx:
    """What a Function's `forward` leaves for its `backward`. Any attribute may be set on it."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, to be read as `saved_tensors`. A later write to one is then an error."""
        if not all(x is None or is_tensor(x) for x in tensors):
            raise TypeError(
                "save_for_backward() takes tensors; keep other things as ctx.name = ..."
            )
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` changes in place. It must return them too."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs that have no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, an output that was not used gets None as its gradient, in place of zeros."""
        self._materialize = value


class Function:
    """Subclass this with two static methods, and call it as `MyFunction.apply(...)`.

    `forward(ctx, *args)` computes the outputs, with no graph. `backward(ctx, *grads)` gets a
    gradient for each output and returns one, or None, for each argument. Or `forward` leaves out
    `ctx`, and `setup_context(ctx, inputs, output)` fills it in.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., None] | None = None

    def __call__(self, *args: Any) -> Any:
        raise RuntimeError(f"a Function is not instantiated; call {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record it as one step of the graph."""
        edges = [x._node if is_tensor(x) and modes.grad else None for x in args]
        ctx = FunctionCtx(tuple(edge is not None for edge in edges))
        versions = [(x, x._version.count) for x in args if is_tensor(x) and x.requires_grad]
        with no_grad():
            result = cls.forward(*args) if cls.setup_context else cls.forward(ctx, *args)
            if cls.setup_context:
                cls.setup_context(ctx, args, result)
        for x in ctx._dirty:  # in case it was changed through NumPy
            x._version.bump()
        if not any(edges):
            return result
        outputs = result if isinstance(result, tuple) else (result,)
        for x, count in versions:
            if x._version.count != count and not (_among(x, ctx._dirty) and _among(x, outputs)):
                raise RuntimeError(
                    f"{cls.__name__}.forward changed an input in place; work on a clone(), or pass "
                    "the input to ctx.mark_dirty() and return it"
                )
        outputs = Call(cls, ctx).record(args, edges, outputs)
        return outputs if isinstance(result, tuple) else outputs[0]


def _among(x: object, items: Sequence[object]) -> bool:
    return any(x is item for item in items)  # `in` would compare the elements


class Output(Node):
    """The node of one output. It passes its gradient on, as that piece of the whole call's."""

    def __init__(self, call: Call, position: int, tensor: Tensor) -> None:
        self.call, self.position = call, position
        self.connect([call], tensor)

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        return [[(self.position, grad)]]

    def name(self) -> str:
        return self.call.name()


class Call(Node):
    """The node behind all the outputs of one call."""

    def __init__(self, function: type[Function], ctx: FunctionCtx) -> None:
        self.function, self.ctx = function, ctx

    def record(
        self, args: Sequence[Any], edges: Sequence[Node | None], outputs: Sequence[Any]
    ) -> tuple[Any, ...]:
        ctx, results = self.ctx, list(outputs)
        self.connect(edges, zeros((), device="cpu"))
        self.types = [(x.shape, x.dtype, x.device) if is_tensor(x) else None for x in outputs]
        for i, x in enumerate(outputs):
            if not is_tensor(x):
                continue
            # An output on another tensor's memory would let writes reach that behind its back.
            is_alias = any(is_tensor(z) and z._version is x._version for z in (*args, *outputs[:i]))
            results[i] = x.detach().clone() if is_alias else x.detach()
            if x.is_floating_point() and not _among(x, ctx._constant):
                results[i]._history = Output(self, i, x)
            if _among(x, ctx._dirty):
                results[i] = aliasing.write(x, results[i])

        # A saved tensor's history is an input's node, or else the position of an output.
        self.sources: list[Node | int | None] = []
        self._saved = {}
        for i, x in enumerate(ctx.saved_tensors):
            made = [at for at, out in enumerate(outputs) if out is x and results[at].requires_grad]
            if made and (_among(x, ctx._dirty) or not _among(x, args)):
                self.sources.append(made[0])
            else:
                self.sources.append(None if x is None else x._node)
            if x is not None:
                self._saved[i] = Saved(x, f"saved tensor {i}")
        self.kept = list(self._saved)
        ctx.saved_tensors = ctx._dirty = ctx._constant = ()
        return tuple(results)

    def assemble(self, total: Tensor | None, pieces: Pieces) -> list[Tensor | None]:
        grads: list[Tensor | None] = [None] * len(self.types)
        for i, grad in pieces:  # copies, since backward() may write to them
            grads[i] = grad.clone() if (earlier := grads[i]) is None else earlier + grad
        for i, kind in enumerate(self.types):
            if grads[i] is None and kind and self.ctx._materialize:
                grads[i] = zeros(kind[0], dtype=kind[1], device=kind[2])
        return grads

    def unpack(self, i: int) -> Tensor:
        source, x = self.sources[i], self.saved(i, None)
        x._history = Output(self, source, x) if isinstance(source, int) else source
        return x

    def backward(self, grad: Any, needed: Sequence[bool]) -> Sequence[Gradient]:
        name = f"{self.function.__name__}.backward"
        if not hasattr(self.function, "backward"):
            raise NotImplementedError(f"{name} is not defined, so this Function has no gradient")
        self.ctx.saved_tensors = tuple(
            self.unpack(i) if i in self.kept else None for i in range(len(self.sources))
        )
        try:
            result = self.function.backward(self.ctx, *grad)
        finally:
            self.ctx.saved_tensors = ()
        grads = list(result) if isinstance(result, tuple | list) else [result]
        if len(grads) < len(needed) or any(extra is not None for extra in grads[len(needed) :]):
            raise RuntimeError(
                f"{name} returned {len(grads)} gradients, but forward took {len(needed)} "
                "arguments; return one for each, with None for those that have none"
            )
        for i, (edge, each) in enumerate(zip(self.edges, grads, strict=False)):
            if each is not None and not is_tensor(each):
                raise TypeError(f"{name} must return tensors or None, not {type(each).__name__}")
            if edge and each is not None and not _broadcasts_to(edge.shape, each.shape):
                raise RuntimeError(
                    f"{name} returned {each._describe()} for argument {i}, of shape {edge.shape}"
                )
        return grads[: len(needed)]

    def name(self) -> str:
        return f"{self.function.__name__}Backward"


def _broadcasts_to(small: Sequence[int], large: Sequence[int]) -> bool:
    return len(small) <= len(large) and all(
        n in (1, m) for n, m in zip(small[::-1], large[::-1], strict=False)
    )
