"""The real CuPy 14.2 wheel, computing real numbers on a machine with no GPU.

CuPy writes each kernel as CUDA C++. Here g++ builds that text for the CPU, and a launch runs the
whole grid (kernels.py). "Device" memory is host memory (runtime.py). NumPy does the work of cuBLAS,
cuSOLVER and Thrust, on the same pointers (libraries.py). Everything above that is CuPy's own code.
The emulator relies on CuPy's internals, which is why the version is pinned.
"""

import os
import sys

from tests.gpu.emulator import kernels, libraries, runtime


def install(nvrtc_for_all=False):
    """Put the emulator under CuPy, and return the counts that `gpu_stats` describes.

    NVRTC compiles minitorch's own kernels as well, to show that it accepts them. With
    `nvrtc_for_all` it also compiles those that come with CuPy.
    """
    assert "cupy" not in sys.modules, "CuPy has already bound the real CUDA functions"
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB's whole-array routines are built for a real GPU
    runtime.install()
    kernels.patch_driver()
    libraries.install()

    import cupy
    import cupyx

    cupyx.cusolver = sys.modules["cupyx.cusolver"]  # importing the stand-in does not bind the name
    kernels.patch_compiler(nvrtc_for_all)
    libraries.patch_sorts()
    cupy._core.set_reduction_accelerators(["cub"])  # its block reductions are built from source
    return runtime.stats
