"""Changing a tensor's dtype or device, and bringing operands to a common dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from minitorch.autograd.node import Op, is_tensor, wrap
from minitorch.backend import Array, devices, dtypes, host
from minitorch.ops.checks import broadcast_shapes, public

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = ["clone", "result_type"]

Operand: TypeAlias = "Tensor | dtypes.Number"


class Copy(Op):
    """out = x, in new memory, of any dtype and on any device;  dx = grad"""

    def __init__(self, dtype: dtypes.dtype, device: devices.device) -> None:
        self.to_dtype, self.to_device = dtype, device

    def forward(self, x: Array) -> Array:
        return devices.transfer(x.astype(self.to_dtype._numpy), self.to_device)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad  # the engine gives every gradient the dtype and device of its input


@public
def clone(input: Tensor) -> Tensor:
    """A copy in memory of its own. Gradients flow through it, as they do not through `detach`."""
    return Copy(input.dtype, input.device).apply(input)


def cast(x: Tensor, dtype: dtypes.dtype) -> Tensor:
    return x if x.dtype is dtype else Copy(dtype, x.device).apply(x)


def destination(*args: Any, device: Any = None, dtype: Any = None) -> tuple[Any, Any]:
    """The (device, dtype) that the arguments of `to` name. Either may be None."""
    if sum(isinstance(arg, dtypes.dtype) for arg in (*args, dtype)) > 1:
        raise TypeError("the dtype was given twice")
    for arg in args:
        if is_tensor(arg):
            device, dtype = arg.device, arg.dtype
        elif isinstance(arg, dtypes.dtype | type):
            dtype = arg
        elif isinstance(arg, devices.device | str | int) and not isinstance(arg, bool):
            device = arg
        elif arg is not None:
            raise TypeError(f"expected a device, a dtype or a tensor, not {arg!r}")
    return None if device is None else devices.resolve(device), dtype and dtypes.resolve(dtype)


@public
def to(
    input: Tensor,
    *args: Any,
    device: devices.Place | None = None,
    dtype: dtypes.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """`to(dtype)`, `to(device)`, `to(device, dtype)` or `to(other_tensor)`.

    Gives the tensor itself if nothing changes, unless `copy` is set. `non_blocking` permits a
    transfer to finish later, and ours always finishes at once.
    """
    place, kind = destination(*args, device=device, dtype=dtype)
    place, kind = place or input.device, kind or input.dtype
    if place is input.device and kind is input.dtype and not copy:
        return input
    return Copy(kind, place).apply(input)


def result_type(*operands: Operand) -> dtypes.dtype:
    """The dtype of arithmetic on these: tensors rank above 0-d tensors, and those above numbers."""
    return dtypes.promote_ranked(
        (2 if x.ndim else 1, x.dtype) if is_tensor(x) else (0, dtypes.of_number(x))
        for x in operands
    )


def constant(value: Operand, dtype: dtypes.dtype, exact: bool = False) -> Tensor:
    """A tensor or a number as a tensor of this dtype. A number stays on the CPU.

    With `exact`, a number that is too large for the dtype is an error.
    """
    if is_tensor(value):
        return cast(value, dtype)
    if exact:
        dtypes.require_fit(value, dtype)
    return wrap(host.scalar(value, dtype))


def promote(x: Operand, y: Operand, floating: bool = False) -> tuple[Tensor, Tensor]:
    """Two operands as tensors of one dtype, with shapes that broadcast."""
    if is_tensor(x) and is_tensor(y):
        if x._array.shape != y._array.shape:
            broadcast_shapes(x._array.shape, y._array.shape)
        if x.dtype is y.dtype and x.dtype.is_floating_point:  # the common cases first, for speed
            return x, y
    elif is_tensor(x) and type(y) in (int, float) and x.dtype.is_floating_point:
        return x, constant(y, x.dtype)
    elif is_tensor(y) and type(x) in (int, float) and y.dtype.is_floating_point:
        return constant(x, y.dtype), y
    dtype = result_type(x, y)
    if floating and not dtype.is_floating_point:
        dtype = dtypes.get_default_dtype()
    return constant(x, dtype), constant(y, dtype)


def promote_exactly(x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    """`promote`, where an operand may become the result, so an integer must not wrap around."""
    pair = promote(x, y)
    for operand in (x, y):
        if not is_tensor(operand) and not pair[0].is_floating_point():
            dtypes.require_fit(operand, pair[0].dtype)
    return pair


def as_float(x: Tensor) -> Tensor:
    """Integers become floats of the default dtype, for functions such as `exp`."""
    return x if x.dtype.is_floating_point else cast(x, dtypes.get_default_dtype())


def widen(x: Tensor) -> Tensor:
    """float16 becomes float32, for formulas whose intermediate values would overflow it."""
    return cast(x, dtypes.float32) if x.dtype is dtypes.float16 else x
