"""Matrix products on a GPU, and the switch that lets float32 ones use the tensor cores.

cuBLAS is called directly. CuPy's own batched product copies each transposed operand, widens 16-bit
floats and ignores TF32. None of its products can add to a result, or return float32 sums of 16-bit
operands.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from minitorch._checks import one_of
from minitorch.backend import Array, cuda, dtypes

__all__ = ["get_float32_matmul_precision", "set_float32_matmul_precision"]

_precision = "highest"

_DISALLOW_REDUCED_PRECISION_REDUCTION = 16  # a flag of cublasMath_t
_CUDA_TYPES = {
    dtypes.float16: "CUDA_R_16F",
    dtypes.bfloat16: "CUDA_R_16BF",
    dtypes.float32: "CUDA_R_32F",
    dtypes.float64: "CUDA_R_64F",
}


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` chose; "highest" unless it was changed."""
    return _precision


def set_float32_matmul_precision(precision: str) -> None:
    """Choose whether a GPU may round the operands of a float32 matrix product, for speed.

    With "highest" it may not. With "high" or "medium", products of matrices use TF32 on a card that
    has it (Ampere and later): the operands keep 10 bits of fraction, and are summed in float32.
    That includes the products inside convolutions, attention and recurrences. Products with a
    vector, sums and the CPU keep all their precision.
    """
    global _precision
    _precision = one_of(("highest", "high", "medium"), precision, "precision")


def matmul(x: Array, y: Array, out: Array = None) -> Array:
    """`x @ y`, on the current GPU."""
    is_float = x.dtype == y.dtype and dtypes.of(x).is_floating_point
    if is_float and min(x.ndim, y.ndim) >= 2:
        batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        if all(math.prod(z.shape[:-2]) in (1, math.prod(batch)) for z in (x, y)):
            return product(x, y, out)
    # CuPy takes integers and vectors. It also repeats a part of a batch without copying it.
    if not (is_float and dtypes.of(x).is_low_precision):
        return cuda.cupy.matmul(x, y, out=out)
    wide = cuda.cupy.matmul(x.astype("float32"), y.astype("float32"))
    if out is None:
        return wide.astype(x.dtype)
    out[...] = wide
    return out


def product(
    x: Array,
    y: Array,
    out: Array = None,
    *,
    scale: float = 1,
    add: bool = False,
    wide: bool = False,
) -> Array:
    """`scale · x @ y`, for float matrices of one dtype, or batches of them, in any layout.

    The sums of 16-bit floats are taken in float32, and `wide` returns them so, with no rounding.
    `out` may have either dtype, and with `add` the product is added to it.
    """
    cupy, dtype = cuda.cupy, dtypes.of(x)
    if x.shape[-1] != y.shape[-2] or x.dtype != y.dtype:
        raise ValueError(f"cannot multiply {x.dtype} {x.shape} by {y.dtype} {y.shape}")
    batch = x.shape[:-2]
    batch = batch if batch == y.shape[:-2] else np.broadcast_shapes(batch, y.shape[:-2])
    shape = (*batch, x.shape[-2], y.shape[-1])
    if out is None:
        out = cupy.empty(shape, dtype.compute_dtype._numpy if wide else x.dtype)
    elif out.shape != shape:
        raise ValueError(f"a product of shape {shape} does not fit in {out.shape}")
    if not (out.size and x.size):
        if out.size and not add:
            out[...] = 0
        return out
    if dtype is dtypes.bfloat16 and cuda.properties(x.device.id)["major"] < 8:  # before Ampere
        x, y = x.astype("float32"), y.astype("float32")

    target = _describe(out)
    is_shared = cupy.may_share_memory(out, x) or cupy.may_share_memory(out, y)
    if target is None or target.is_transposed or is_shared or out.itemsize < x.itemsize:
        result = product(x, y, scale=scale, wide=True)  # cuBLAS cannot write to this `out`
        out[...] = out + result if add else result
    else:
        _gemm(_operand(x, batch), _operand(y, batch), target, scale, add)
    return out


class _Matrices(NamedTuple):
    """A batch of matrices, as cuBLAS needs it described. The steps count elements."""

    array: Array
    is_transposed: bool  # whether the columns, and not the rows, are runs of memory
    lead: int  # the step from one such run to the next
    step: int  # the step from one matrix to the next


def _describe(x: Array) -> _Matrices | None:
    """None if the matrices are not evenly spaced, or have gaps along both axes."""
    *batch, (rows, down), (columns, across) = [
        (size, stride // x.itemsize) for size, stride in zip(x.shape, x.strides, strict=True)
    ]
    batch = [(size, stride) for size, stride in batch if size > 1]
    step = span = batch[-1][1] if batch else 0
    for size, stride in reversed(batch):
        if stride != span or stride < 0:
            return None
        span *= size
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return _Matrices(x, False, down if rows > 1 else columns, step)
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return _Matrices(x, True, across if columns > 1 else rows, step)
    return None


def _operand(x: Array, batch: tuple[int, ...]) -> _Matrices:
    """`x` where it lies, if cuBLAS can read it there, and otherwise a copy."""
    if x.shape[:-2] != batch:
        x = cuda.cupy.broadcast_to(x, batch + x.shape[-2:])
    if described := _describe(x):
        return described
    return _Matrices(x.copy(order="C"), False, x.shape[-1], math.prod(x.shape[-2:]))


def _gemm(x: _Matrices, y: _Matrices, out: _Matrices, scale: float, add: bool) -> None:
    """cuBLAS reads memory by columns, and so sees every matrix transposed: outᵀ = yᵀ @ xᵀ."""
    runtime, cublas = cuda.cupy.cuda.runtime, cuda.cupy.cuda.cublas
    (*batch, rows, columns), inner = out.array.shape, x.array.shape[-1]
    count, dtype = math.prod(batch), dtypes.of(x.array)
    if dtype is dtypes.float64:
        compute = cublas.CUBLAS_COMPUTE_64F
    elif dtype is dtypes.float32 and _precision != "highest" and min(rows, columns) > 1:
        compute = cublas.CUBLAS_COMPUTE_32F_FAST_TF32  # a product with a vector is often a sum
    else:
        compute = cublas.CUBLAS_COMPUTE_32F
    is_even = (x.step, out.step) == (rows * x.lead, rows * out.lead) and not x.is_transposed
    if is_even and not y.step:  # with one y for all, the batch is just more rows
        rows, count = rows * count, 1

    def arguments(z: _Matrices) -> tuple[Any, ...]:
        kind = getattr(runtime, _CUDA_TYPES[dtypes.of(z.array)])
        return (z.array.data.ptr, kind, z.lead, z.step)[: 3 if count == 1 else 4]

    factors = np.array([scale, add], dtype.compute_dtype._numpy)  # of the product, and of `out`
    alpha, beta = (factors.ctypes.data + i * factors.itemsize for i in range(2))
    handle = cuda.cupy.cuda.get_cublas_handle()
    # cuBLAS may split a long sum, and by default adds up the parts in the dtype of the result.
    mode = cublas.getMathMode(handle)
    cublas.setMathMode(handle, mode | _DISALLOW_REDUCED_PRECISION_REDUCTION)
    try:
        (cublas.gemmEx if count == 1 else cublas.gemmStridedBatchedEx)(
            handle,
            *[cublas.CUBLAS_OP_T if z.is_transposed else cublas.CUBLAS_OP_N for z in (y, x)],
            *(columns, rows, inner),
            *(alpha, *arguments(y), *arguments(x)),
            *(beta, *arguments(out)),
            *(() if count == 1 else (count,)),
            compute,
            cublas.CUBLAS_GEMM_DEFAULT,
        )
    finally:
        cublas.setMathMode(handle, mode)  # CuPy's other users share the handle
