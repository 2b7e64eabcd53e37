"""What saving and loading need of NumPy: arrays fit for a file, and its global random state."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from minitorch.backend import Array

DTYPE_NAMES = {
    "BOOL": "bool", "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "BF16": "bfloat16", "F16": "float16", "F32": "float32", "F64": "float64", "C64": "complex64",
}  # fmt: skip
"""NumPy's name for each of the safetensors dtypes that can be read."""


def is_scalar(x: object) -> bool:
    return isinstance(x, np.number | np.bool_)


def row_major(array: Array) -> Array:
    """The array in one row-major block: safetensors writes memory as it lies, whatever the strides.

    Raises a TypeError for an array that a file cannot hold.
    """
    if hasattr(array, "mask"):
        raise TypeError("a masked array; store its .data and its .mask")
    if array.dtype.name not in DTYPE_NAMES.values():
        raise TypeError(f"NumPy data of dtype {array.dtype}; store its .tolist()")
    return np.asarray(array, order="C")


def checksum(array: Array) -> int:
    """The CRC-32 of a row-major array's dtype, shape and little-endian bytes, without a copy."""
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"))
    outline = f"{array.dtype.name}[{','.join(map(str, array.shape))}]"
    return zlib.crc32(array.reshape(-1).view(np.uint8), zlib.crc32(outline.encode()))


def learn_bfloat16() -> None:
    """Add bfloat16 to NumPy's dtypes, which importing ml_dtypes does."""
    import ml_dtypes  # noqa: F401


def widened(array: Array) -> Array:
    """bfloat16 becomes float32, which holds each of its values exactly."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def same_bits(a: Array, b: Array) -> bool:
    """Whether two arrays of one dtype are equal, in their NaNs too."""
    bits = f"u{a.itemsize}"
    return bool(np.array_equal(a.view(bits), b.view(bits)))


def get_global_random_state() -> dict[str, Any]:
    """The state behind `np.random.rand` and NumPy's other global functions."""
    return dict(np.random.get_state(legacy=False))  # noqa: NPY002


def set_global_random_state(state: dict[str, Any]) -> None:
    # NumPy does not check the position, and would read memory that lies outside the key.
    if state["bit_generator"] == "MT19937" and not 0 <= state["state"]["pos"] <= 624:
        raise ValueError("the position in NumPy's random stream is out of range")
    np.random.set_state(state)  # noqa: NPY002
