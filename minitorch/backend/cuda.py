"""Finding CuPy and a GPU, and saying what is missing when there is none."""

from functools import cache
from typing import Any

cupy: Any = None  # the module, once a GPU has been asked for: importing it takes half a second

BLOCK_BYTES = 2**30  # a GPU pays per launch, so work is split only to bound its memory

_INSTALL = (
    "pip install 'cupy-cuda13x[ctk]>=14,<15' (for drivers before 580, and cards before Turing, "
    "cupy-cuda12x)"
)


def is_array(x: object) -> bool:
    return cupy is not None and isinstance(x, cupy.ndarray)


@cache
def device_count() -> int:
    """Import CuPy and count the GPUs. Raises a RuntimeError that names the cause if it fails."""
    global cupy
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(
            f"the GPU needs CuPy, which did not import ({error}); {_INSTALL}"
        ) from error
    runtime = cupy.cuda.runtime
    try:
        return int(runtime.getDeviceCount())
    except runtime.CUDARuntimeError as error:
        driver, needed = runtime.driverGetVersion(), runtime.runtimeGetVersion()
        if driver == 0:
            cause = "no NVIDIA driver was found; install one, so that nvidia-smi lists the card"
        elif driver // 1000 < needed // 1000:
            cause = (
                f"the NVIDIA driver is too old: it supports CUDA {driver // 1000}, and this CuPy "
                f"is for CUDA {needed // 1000}; update the driver, or install cupy-cuda12x instead"
            )
        else:
            cause = f"CUDA found no usable GPU ({error}); check nvidia-smi and CUDA_VISIBLE_DEVICES"
        raise RuntimeError(cause) from error


@cache
def check_device(index: int) -> None:
    """Make sure that this GPU exists and computes. CuPy loads its libraries only on first use."""
    if index >= device_count():
        raise RuntimeError(f"there is no cuda:{index}; this machine has {device_count()} GPU(s)")
    library = "NVRTC"
    try:
        with cupy.cuda.Device(index):
            x = cupy.full((2, 2), 1, "float32") + 1
            library = "cuBLAS"
            x @ x
    except (ImportError, OSError, RuntimeError) as error:
        raise RuntimeError(
            f"CuPy could not use {library} on cuda:{index} ({error}); {_INSTALL}"
        ) from error


def current_device() -> int:
    device_count()
    return int(cupy.cuda.runtime.getDevice())
