"""Writing by index on a GPU, where the writes happen in any order, and some at the same time."""

from typing import Any

from minitorch.backend import Array, cuda, dtypes


def put(x: Array, index: Any, values: Array) -> None:
    """`x[index] = values`. All the writes to one element carry the value of the last of them."""
    if cuda.is_array(values) and values.ndim:
        cupy = cuda.cupy
        positions = cupy.arange(x.size, dtype="int64").reshape(x.shape)[index]
        order = cupy.arange(positions.size, dtype="int64").reshape(positions.shape)
        last = cupy.full((x.size,), 0, order.dtype)
        cupy.maximum.at(last, positions, order)
        values = cupy.broadcast_to(values, positions.shape).ravel()[last[positions]]
    x[index] = values


def add_at(x: Array, index: Any, values: Array) -> None:
    """`x[index] += values`, with repeats. CuPy adds atomically only to the wider dtypes."""
    if x.itemsize >= 4:
        cuda.cupy.add.at(x, index, values)
    else:
        wide = x.astype("float32" if dtypes.of(x).is_floating_point else "int32")
        cuda.cupy.add.at(wide, index, values.astype(wide.dtype))
        x[...] = wide


def maximum_at(x: Array, index: Any, values: Array) -> None:
    """`x[index] = maximum(x[index], values)`, with repeats."""
    cupy = cuda.cupy
    cupy.maximum.at(x, index, values)
    nans = cupy.where(cupy.isnan(values), values, values.dtype.type(0))
    add_at(x, index, nans)  # an atomic maximum may lose a NaN
