"""The GPUs, under PyTorch's names. CuPy is imported only when one is asked for."""

from __future__ import annotations

from minitorch._checks import integer
from minitorch.backend import cuda, devices
from minitorch.ops import random

__all__ = [
    "current_device", "device_count", "empty_cache", "get_device_name", "is_available",
    "manual_seed", "manual_seed_all", "memory_allocated", "memory_reserved", "set_device",
    "synchronize",
]  # fmt: skip


def device_count() -> int:
    """The number of GPUs; 0 if there is no CuPy or no driver. `minitorch doctor` says which."""
    try:
        return cuda.device_count()
    except RuntimeError:
        return 0


def is_available() -> bool:
    """Whether there is a GPU. Moving a tensor to it also checks CUDA's libraries."""
    return device_count() > 0


def _gpu(device: devices.Place | None) -> devices.device:
    place = devices.resolve("cuda" if device is None else device)
    if place is devices.CPU:
        raise ValueError(f"expected a GPU, such as 0 or 'cuda:0', not {device!r}")
    return place


def current_device() -> int:
    """The index of the GPU that plain "cuda" means."""
    return cuda.current_device()


def set_device(device: devices.Place) -> None:
    """Choose the GPU that plain "cuda" means, in this thread."""
    index = _gpu(device).index
    cuda.cupy.cuda.Device(index).use()


def get_device_name(device: devices.Place | None = None) -> str:
    """The model of a GPU."""
    return cuda.device_name(_gpu(device).index or 0)


def synchronize(device: devices.Place | None = None) -> None:
    """Wait until a GPU has done all the work that it was given. Call it before reading a clock."""
    with devices.library_on(_gpu(device)) as cupy:
        cupy.cuda.runtime.deviceSynchronize()


def memory_allocated(device: devices.Place | None = None) -> int:
    """The bytes that tensors occupy on a GPU."""
    with devices.library_on(_gpu(device)) as cupy:
        return int(cupy.get_default_memory_pool().used_bytes())


def memory_reserved(device: devices.Place | None = None) -> int:
    """The bytes that CuPy holds on a GPU, including those that it keeps for reuse."""
    with devices.library_on(_gpu(device)) as cupy:
        return int(cupy.get_default_memory_pool().total_bytes())


def empty_cache() -> None:
    """Give the memory that no tensor occupies back to the driver, on each GPU that was used."""
    for place in devices.gpus_in_use():
        with devices.library_on(place) as cupy:
            cupy.get_default_memory_pool().free_all_blocks()


def manual_seed(seed: int) -> None:
    """Seed the draws on every GPU, and leave the CPU's alone. `minitorch.manual_seed` does both."""
    stream = random.default_generator._stream
    stream.gpu_seed, stream.gpu_draws = integer(seed, "the seed") % 2**64, 0


manual_seed_all = manual_seed
