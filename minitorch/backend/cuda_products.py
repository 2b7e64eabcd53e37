"""Matrix products on a GPU, and the switch that lets float32 ones use the tensor cores."""

from minitorch._checks import one_of
from minitorch.backend import Array, cuda

__all__ = ["get_float32_matmul_precision", "set_float32_matmul_precision"]

_precision = "highest"


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` chose; "highest" unless it was changed."""
    return _precision


def set_float32_matmul_precision(precision: str) -> None:
    """Choose whether a GPU may round the operands of a float32 matrix product, for speed.

    With "highest" it may not. With "high" or "medium", a product of two matrices uses TF32 on a
    card that has it (Ampere and later): the operands keep 10 bits of fraction, and are summed in
    float32. Batched products, products with a vector, sums and the CPU keep all their precision.
    """
    global _precision
    _precision = one_of(("highest", "high", "medium"), precision, "precision")


def matmul(x: Array, y: Array, out: Array = None) -> Array:
    """`x @ y`, on the current GPU."""
    cupy = cuda.cupy
    if x.dtype.name == "bfloat16" and not _takes_bfloat16(x, y):
        product = cupy.matmul(x.astype("float32"), y.astype("float32"))
        if out is None:
            return product.astype(x.dtype)
        out[...] = product
        return out
    # The kernels take sums as products with a vector of ones, and a sum must never be rounded.
    has_vector = min(x.ndim, y.ndim) < 2 or 1 in (x.shape[-2], y.shape[-1])
    if _precision == "highest" or x.dtype != "float32" or has_vector:
        return cupy.matmul(x, y, out=out)
    linalg = cupy._core._routines_linalg  # CuPy's only public switch is an environment variable
    before = linalg.get_compute_type(x.dtype)
    linalg.set_compute_type(x.dtype, linalg.COMPUTE_TYPE_TF32)
    try:
        return cupy.matmul(x, y, out=out)
    finally:
        linalg.set_compute_type(x.dtype, before)


def _takes_bfloat16(x: Array, y: Array) -> bool:
    """CuPy has no batched product of bfloat16, and a card before Ampere has none in hardware."""
    return max(x.ndim, y.ndim) <= 2 and int(cuda.properties(x.device.id)["major"]) >= 8
