"""Views and in-place writes: keeping gradients right when tensors share memory.

A view remembers its base, the tensor that owns the memory, and the steps that lead from there to
itself. A write through any view is recorded in one place, as a new step in the history of the
base. Each view notices later that its base has a new history, and retraces its steps from there.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec

from minitorch.autograd.modes import enable_grad, modes, no_grad
from minitorch.autograd.node import Gradient, Leaf, Node, Op, compute, is_tensor
from minitorch.backend import Array, devices, dtypes, xp

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

P = ParamSpec("P")


class Route(NamedTuple):
    """The steps from a base to a view, as a linked list: the last step, and those before it."""

    before: Route | tuple[int, ...]  # the list ends in the shape that the base had
    operation: Callable[..., Op]
    options: tuple[Any, ...]


def retrace(route: Route | tuple[int, ...], x: Tensor) -> Tensor:
    """Take the same view of `x`, a tensor with as many elements as the base."""
    steps = []
    while isinstance(route, Route):
        steps.append(route.operation(*route.options))
        route = route.before
    x = x.reshape(route)
    for step in reversed(steps):
        x = step.apply(x)
    return x


class Origin(NamedTuple):
    """Where a view comes from."""

    base: Tensor
    route: Route | tuple[int, ...]
    seen: Node | None  # the base's node when the view's own was made
    cut: bool  # taken under no_grad from a base with a history, so it does not follow that history


def origin_of(x: Tensor) -> Origin:
    """Where `x` comes from. A tensor that is no view is its own base, in no steps."""
    origin = x._origin
    if origin and origin.base._version is x._version:  # `base.data = ...` ends the relation
        return origin
    return Origin(x, x._array.shape, None, False)


def take_view(x: Tensor, operation: Callable[..., Op], *options: Any) -> Tensor:
    """Apply an operation whose result shares the memory of `x`. A reshape may copy instead."""
    array = x._share()
    view = operation(*options).apply(x)
    if array.flags.c_contiguous or xp.may_share_memory(view._array, array):
        base, route, _, cut = origin_of(x)
        cut = cut or (base._history is not None and not modes.grad)
        view._origin = Origin(base, Route(route, operation, options), base._history, cut)
        view._version, view._shared = x._version, True
    return view


def stand_alone(view: Tensor) -> None:
    """Make a view the owner of its memory. Only right if nothing else can reach its base."""
    catch_up(view)
    view._origin, view._shared = None, False


def catch_up(view: Tensor) -> None:
    """Give a view the history that its base has gained since they were last in step."""
    origin = origin_of(view)
    node = origin.base._history
    if origin.base is not view and node is not None and node is not origin.seen and not origin.cut:
        view._origin = origin._replace(seen=node)
        with enable_grad():
            view._continue_from(retrace(origin.route, origin.base)._history)


class Write(Node):
    """out = x, with y written to a part of it;  dx = grad, but 0 in that part,  dy = grad there

    Here x is a base. What was overwritten no longer affects anything, which is why its gradient is
    zero. If y is added instead, all of `grad` passes through.
    """

    def __init__(self, route: Route | tuple[int, ...], index: Any, accumulate: bool) -> None:
        self.route, self.index, self.accumulate = route, index, accumulate

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        flat, grad_value = grad.reshape(-1), None
        written = self.positions(flat)
        if needed[1]:
            grad_value = flat._take((written._array,))
        if self.accumulate:
            return grad, grad_value
        if grad_value is not None and self.index is not ...:
            # Of several values that were written to one element, only the last is still there.
            lost = compute(lambda at: xp.overwritten(at, len(flat)), written)
            grad_value = grad_value.masked_fill(lost, 0)
        rest = write(flat.clone(), flat.new_zeros(()), (written._array,))
        return rest.view(self.shape), grad_value

    def positions(self, flat: Tensor) -> Tensor:
        """Which elements were written: number all of the base's, and take the same part of that."""
        numbers = compute(lambda like: xp.arange(like.size, like), flat)
        return compute(lambda view: view[self.index].copy(), retrace(self.route, numbers))


def write(target: Tensor, value: Tensor, index: Any = ..., accumulate: bool = False) -> Tensor:
    """`target[index] = value`, or `+= value`. The index holds arrays that are known to be valid."""
    origin = check_writable(target, value)

    def store(array: Array, values: Array) -> None:
        # A GPU reads and writes in any order, so values on the same memory are copied first.
        values = values.astype(array.dtype, copy=value._version is target._version)
        if index is ...:
            xp.copyto(array, values)
        else:
            (xp.add_at if accumulate else xp.put)(array, index, values)

    if value.ndim or value.device is not devices.CPU:
        value = value.to(target.device)
    edges = [origin.base._node, value._node]
    devices.run(store, target._array, value._array)
    target._version.bump()
    if modes.grad and any(edges) and target.dtype.is_floating_point:
        origin.base._continue_from(
            Write(origin.route, index, accumulate).connect(edges, origin.base)
        )
    return target


def check_writable(target: Tensor, value: Tensor | None = None) -> Origin:
    """Refuse a write that would lose a gradient, or whose result would be undefined."""
    origin = origin_of(target)
    if modes.grad and isinstance(origin.base._history, Leaf):
        what = "a leaf tensor" if origin.base is target else "a view of a leaf tensor"
        raise RuntimeError(
            f"{what} that requires grad cannot be changed by an in-place operation, since its "
            "gradient refers to its present values; do it under no_grad(), or on a clone()"
        )
    is_recorded = modes.grad and any(
        x is not None and x._node for x in (origin.base, target, value)
    )
    if is_recorded and (origin.cut or (target._history and not origin.base._history)):
        raise RuntimeError(
            "this view was taken under no_grad, or its base was detached since, so an in-place "
            "write to it cannot be recorded in the history of its base; take the view again here"
        )
    if _overlaps_itself(target._array) or (is_recorded and _overlaps_itself(origin.base._array)):
        raise RuntimeError(
            "several elements of this tensor share one memory location, as after expand(), so it "
            "cannot be written to in place; clone() it first"
        )
    return origin


def _overlaps_itself(array: Array) -> bool:
    if array.flags.c_contiguous:
        return False
    reach = array.itemsize  # how many bytes the axes so far span
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def in_place(
    function: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The in-place form of an operation: `x.add_(y)` computes `add(x, y)` and writes it to `x`."""

    @functools.wraps(function)
    def update(target: Tensor, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        origin = check_writable(target)

        def spared(x: Any) -> Any:  # the derivative may need the values that are about to go
            return x.clone() if is_tensor(x) and x._version is target._version else x

        if modes.grad and any(is_tensor(x) and x._node for x in (target, *args, *kwargs.values())):
            result = function(
                spared(target), *map(spared, args), **{k: spared(x) for k, x in kwargs.items()}
            )
        else:
            result = function(target, *args, **kwargs)
        if result._array.shape != target._array.shape or result.device is not target.device:
            raise RuntimeError(f"the result, {result._describe()}, does not fit in place")
        if not dtypes.can_cast(result.dtype, target.dtype):
            raise RuntimeError(
                f"the result is {result.dtype}, which can't be cast to {target.dtype} in place; "
                "assign it to a new tensor, as in x = x / 2"
            )
        if origin.base is not target or not (modes.grad and result._node):
            return write(target, result)
        with no_grad():
            write(target, result)
        target._continue_from(result.to(target.dtype)._node)  # all of it is new, so its history is
        return target

    update.__name__ = update.__qualname__ = f"{function.__name__}_"
    return update
