"""What NumPy needs, beyond its own functions, to be right and fast."""

import ctypes
import math
import os
import sys

import numpy as np

from minitorch.backend import Array

BLOCK_BYTES = 2**20  # work in pieces of about this size stays in the processor's cache

# erf(x) = tanh(x · P(x²)) to within 2e-7. These are the coefficients of P, highest power first,
# from a minimax fit on [0, 4].
_ERF = (
    1.4185257e-7,
    -5.668481e-6,
    8.763736e-5,
    -6.1978475e-4,
    -1.9183074e-4,
    0.102769054,
    1.1283792,
)


def erf(x: Array) -> Array:
    """The error function, which NumPy lacks."""
    if x.dtype == np.float64:
        return np.vectorize(math.erf, otypes=[np.float64])(x)
    near = x.astype(np.float32, copy=False).clip(-6, 6)
    square = near * near
    polynomial = square * _ERF[0]
    for coefficient in _ERF[1:-1]:
        polynomial += coefficient
        polynomial *= square
    polynomial += _ERF[-1]
    polynomial *= near
    return np.tanh(polynomial).astype(x.dtype, copy=False)


def keep_freed_memory() -> None:
    """Ask glibc to keep up to 1 GiB of freed memory for reuse.

    By default it hands large blocks back to the system, and each training step then pays a page
    fault for every 4 kB of its activations. MINITORCH_KEEP_MEMORY=0 leaves glibc as it is, and so
    does any setting of its own.
    """
    configured = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if sys.platform != "linux" or configured or os.environ.get("MINITORCH_KEEP_MEMORY") == "0":
        return
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3  # the options' numbers in malloc.h
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)
