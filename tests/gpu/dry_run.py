"""The real CuPy 14.2 wheel, on a machine with no GPU.

CuPy's compiled modules reach CUDA through tables of function pointers, and this swaps the entries.
"Device" memory is then zeroed host memory, copies are real, and kernels do nothing. So argument
checks, shapes, dtypes and strides are CuPy's own, while computed values mean nothing. With
`compile=True`, NVRTC also compiles each kernel, for sm_80. It relies on CuPy's internals, which is
why the version is pinned.
"""

import collections
import ctypes
import os
import sys
from types import ModuleType

stats = collections.Counter()  # of "launch", "h2d", "d2h" and "d2d"

_C_TYPES = {
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
    "PyObject *": ctypes.py_object,
    "int __pyx_skip_dispatch": ctypes.c_int,
}


def _python_api(name, *types):
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def _replace(module, name, function):
    """Swap one Cython function, for its callers in C as well as those in Python."""
    capsule_name = _python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
    new_capsule = _python_api(
        "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )
    signature = capsule_name(module.__pyx_capi__[name])
    result, parameters = signature.decode().rstrip(")").split("(", 1)
    parameters = [] if parameters == "void" else parameters.split(", ")
    count = len(parameters) - ("int __pyx_skip_dispatch" in parameters)
    prototype = ctypes.PYFUNCTYPE(_C_TYPES[result.strip()], *[_C_TYPES[p] for p in parameters])
    callback = prototype(lambda *args: function(*args[:count]))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((signature, callback)))  # must outlive shutdown
    module.__pyx_capi__[name] = new_capsule(ctypes.cast(callback, ctypes.c_void_p), signature, None)
    setattr(module, name, function)


def _nothing(*args, **options):
    return None


def _copy(target, source, size, kind=3, stream=0):
    stats[{1: "h2d", 2: "d2h"}.get(kind, "d2d")] += 1
    ctypes.memmove(target, source, size)


def _fill(target, value, size, stream=0):
    ctypes.memset(target, value, size)


def _runtime():
    libc, state = ctypes.CDLL(None), {"device": 0}
    libc.calloc.restype, libc.calloc.argtypes = ctypes.c_ssize_t, [ctypes.c_size_t] * 2
    libc.free.argtypes = [ctypes.c_ssize_t]
    waits = """_ensure_context deviceSynchronize streamSynchronize streamDestroy eventRecord
        eventSynchronize eventDestroy"""
    return dict.fromkeys(waits.split(), _nothing) | {
        "getDevice": lambda: state["device"],
        "setDevice": lambda index: state.update(device=index),
        "getDeviceCount": lambda: 2,
        "deviceCanAccessPeer": lambda a, b: 0,
        "deviceGetAttribute": lambda attribute, _: {75: 8, 76: 0}.get(attribute, 1024),  # sm_80
        "getDeviceProperties": lambda _: {"warpSize": 32, "name": b"Dry run"},
        "malloc": lambda size: libc.calloc(size, 1),
        "hostAlloc": lambda size, _: libc.calloc(size, 1),
        "free": libc.free,
        "freeHost": libc.free,
        "memcpy": _copy,
        "memcpyAsync": _copy,
        "memcpyPeer": lambda target, _, source, __, size: _copy(target, source, size),
        "memcpyPeerAsync": lambda target, _, source, __, size, stream: _copy(target, source, size),
        "memset": _fill,
        "memsetAsync": _fill,
        "memGetInfo": lambda: (2**33, 2**33),
        "pointerGetMemoryType": lambda _: 0,
        "streamIsCapturing": lambda _: 0,
        "streamCreate": lambda: 8,
        "streamCreateWithFlags": lambda _: 8,
        "eventCreateWithFlags": lambda _: 1,
        "eventQuery": lambda _: 0,
    }


def _library(name):
    """A library, such as cuBLAS, whose constants are all 0 and whose functions all succeed."""

    def member(attribute):
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return 0 if attribute.isupper() else lambda *args: stats.update(["launch"]) or 1

    module = ModuleType(f"cupy_backends.cuda.libs.{name}")
    module.__getattr__ = member
    return module


def _batched_svd(x, full_matrices, compute_uv, overwrite):
    import cupy

    (count, m, n), k = x.shape, min(x.shape[1:])
    u, s, v = (cupy.zeros((count, *shape), x.dtype) for shape in [(m, k), (k,), (n, k)])
    return (u, s, v) if compute_uv else s


def install(compile=False):
    assert "cupy" not in sys.modules
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB is precompiled, and calls the driver directly
    from cupy_backends.cuda import libs
    from cupy_backends.cuda.api import driver, runtime

    for name, function in _runtime().items():
        _replace(runtime, name, function)
    _replace(driver, "moduleLoadData", lambda code: 0)
    _replace(driver, "moduleGetFunction", lambda module, name: 1)
    _replace(driver, "funcGetAttribute", lambda attribute, function: 1024)
    _replace(driver, "launchKernel", lambda *args: stats.update(["launch"]))
    for name in ("cublas", "curand", "cusolver"):
        sys.modules[f"{libs.__name__}.{name}"] = module = _library(name)
        setattr(libs, name, module)

    for precision in "sd":  # this one reports success through its last pointer but one
        setattr(libs.cublas, precision + "getrsBatched", lambda *args: _fill(args[-2], 0, 4))
    sys.modules["cupyx.cusolver"] = solver = ModuleType("cupyx.cusolver")  # it links to cuSOLVER
    solver._gesvdj_batched = solver._gesvd_batched = _batched_svd

    import cupy
    from cupy.cuda import compiler, function, thrust

    thrust.sort = thrust.argsort = thrust.lexsort = _nothing
    if not compile:
        compiler._compile_module_with_cache = lambda *args, **options: function.Module()
    cupy.cuda.set_allocator(None)  # with no pool, what a kernel was to write reads as zeros
    return stats
