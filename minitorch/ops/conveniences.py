"""Shorthands for other operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.autograd.node import is_tensor
from minitorch.backend import Array, devices, dtypes
from minitorch.ops import piecewise
from minitorch.ops.casting import Operand, cast
from minitorch.ops.checks import public
from minitorch.ops.creation import as_tensor, legacy_tensor

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "HalfTensor", "IntTensor",
    "LongTensor", "is_floating_point",
]  # fmt: skip


class _TensorType:
    """PyTorch's old name for a dtype. It makes tensors, and works with `isinstance` and `type`."""

    def __init__(self, dtype: dtypes.dtype) -> None:
        self.dtype = dtype

    def __call__(self, *data: Any) -> Tensor:
        return legacy_tensor(data, self.dtype).cpu()

    def __instancecheck__(self, x: object) -> bool:
        return is_tensor(x) and x.dtype is self.dtype and not x.is_cuda


_TYPE_NAMES = dict(
    zip(
        dtypes.FROM_NUMPY.values(),
        ["Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"],
        strict=True,
    )
)
BoolTensor, ByteTensor = _TensorType(dtypes.bool_), _TensorType(dtypes.uint8)
IntTensor, LongTensor = _TensorType(dtypes.int32), _TensorType(dtypes.int64)
HalfTensor, FloatTensor = _TensorType(dtypes.float16), _TensorType(dtypes.float32)
DoubleTensor = _TensorType(dtypes.float64)


def type_(input: Tensor, dtype: dtypes.dtype | _TensorType | str | None = None) -> Any:
    """Convert to a dtype or to a type such as `FloatTensor`. With no argument, name the type."""
    if dtype is None:
        return f"minitorch.{'cuda.' * input.is_cuda}{_TYPE_NAMES[input.dtype]}Tensor"
    if isinstance(dtype, str):
        for each, name in _TYPE_NAMES.items():
            if dtype.endswith(f".{name}Tensor"):
                return input.to("cuda" if ".cuda." in dtype else "cpu", each)
        raise ValueError(f"type(): {dtype!r} is not a type such as 'minitorch.FloatTensor'")
    return input.to("cpu", dtype.dtype) if isinstance(dtype, _TensorType) else input.to(dtype=dtype)


def converter(dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def convert(input: Tensor) -> Tensor:
        return cast(input, dtype)

    convert.__doc__ = f"`to({dtype})`"
    return convert


@public
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """`to(other)`: convert to its dtype and move to its device."""
    return input.to(other)


def cpu(input: Tensor) -> Tensor:
    """`to("cpu")`"""
    return input.to(devices.CPU)


@public
def cuda(input: Tensor, device: devices.Place | None = None, non_blocking: bool = False) -> Tensor:
    """`to("cuda")`, or to the GPU that is named."""
    if device is not None and devices.device(device).type != "cuda":
        raise RuntimeError(f"{device} is not a GPU; use .to(device) for any device")
    return input.to("cuda" if device is None else device)


def is_cuda(input: Tensor) -> bool:
    """Whether the tensor is on a GPU."""
    return input.device is not devices.CPU


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is float16, float32 or float64."""
    return input.dtype.is_floating_point


def dim(input: Tensor) -> int:
    """The number of dimensions."""
    return input.ndim


def element_size(input: Tensor) -> int:
    """The bytes that one element takes."""
    return input.dtype.itemsize


@public
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view(other.shape)`"""
    return input.view(other.shape)


@public
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape(other.shape)`"""
    return input.reshape(other.shape)


@public
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand(other.shape)`"""
    return input.expand(other.shape)


def where(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, else `other`."""
    return piecewise.where(condition, input, other)


def matrix_transpose(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise RuntimeError(f"mT needs a matrix or a batch of them, not {x._describe()}")
    return x.transpose(-2, -1)


def positive(x: Tensor) -> Tensor:
    return x


def reverse(x: Tensor) -> Tensor:
    return x.flip(0)


def contains(x: Tensor, element: Operand) -> bool:
    return bool(x.eq(element).any())


def wrap_result(x: Tensor, array: Array, *context: Any) -> Tensor:
    """NumPy calls this with the result of, say, `np.exp(x)`, which so becomes a tensor."""
    return as_tensor(array, device=x.device)
