"""Sums over the rows or the columns of a matrix.

NumPy pays a fixed cost for each row that it loops over, which dominates when rows are short. A
product with a vector of ones does the same sum in BLAS, several times faster.
"""

import math

from minitorch.backend import Array, cuda_reductions, xp


def as_rows(x: Array) -> Array:
    """A matrix with a row for each vector along the last axis."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def column_sums(x: Array) -> Array:
    """The sum over every axis but the last. On a GPU, 16-bit floats give a float32 sum."""
    rows = as_rows(x)
    if not xp.on_cpu(x):
        return cuda_reductions.total(rows, (0,))[0]
    return xp.matmul(xp.full(rows.shape[:1], 1, like=x), rows)


def sum_along(x: Array, axis: int) -> Array:
    """The sum over one axis, which stays, with size 1."""
    if axis % x.ndim != x.ndim - 1 or x.shape[-1] > 1024 or not x.flags.c_contiguous:
        return xp.sum(x, (axis % x.ndim,), keepdims=True)
    return xp.matmul(as_rows(x), xp.full(x.shape[-1:], 1, like=x)).reshape(*x.shape[:-1], 1)
