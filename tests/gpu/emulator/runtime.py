"""CUDA's runtime, with two devices whose memory is the host's.

CuPy's compiled modules reach CUDA through tables of function pointers, and this swaps the entries.
An exception cannot pass back through such a pointer. Python reports it as unraisable instead, and
pytest then fails the test.
"""

import collections
import ctypes
import itertools
import threading
import time

stats = collections.Counter()
trace = None  # a test may put a list here, to get the (call, current device) of copies and waits

MEMORY = 2**33  # of each device, in bytes
PROPERTIES = {
    "name": b"Emulated GPU",
    "major": 8,
    "minor": 0,
    "multiProcessorCount": 4,
    "totalGlobalMem": MEMORY,
    "warpSize": 32,
}

_C_TYPES = {
    "int": ctypes.c_int,
    "float": ctypes.c_float,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
    "PyObject *": ctypes.py_object,
    "int __pyx_skip_dispatch": ctypes.c_int,
}
_libc = ctypes.CDLL(None)
_libc.malloc.restype, _libc.malloc.argtypes = ctypes.c_ssize_t, [ctypes.c_size_t]
_libc.free.argtypes = [ctypes.c_ssize_t]
_thread = threading.local()
_blocks = {}  # for each pointer, its device and its size
_events = {}  # for each event, when it was recorded


def _python_api(name, *types):
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def replace(module, name, function):
    """Swap one Cython function, for its callers in C as well as those in Python."""
    capsule_name = _python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
    new_capsule = _python_api(
        "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )
    signature = capsule_name(module.__pyx_capi__[name])
    result, parameters = signature.decode().rstrip(")").split("(", 1)
    parameters = [] if parameters == "void" else parameters.split(", ")
    count = len(parameters) - ("int __pyx_skip_dispatch" in parameters)
    result = ctypes.py_object if result.endswith("*") else _C_TYPES[result.strip()]
    prototype = ctypes.PYFUNCTYPE(result, *[_C_TYPES[p] for p in parameters])
    callback = prototype(lambda *args: function(*args[:count]))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((signature, callback)))  # must outlive shutdown
    module.__pyx_capi__[name] = new_capsule(ctypes.cast(callback, ctypes.c_void_p), signature, None)
    setattr(module, name, function)


def nothing(*args):
    return None


def current_device():
    return getattr(_thread, "device", 0)


def count(*names):
    """Count one call under each of these names. The first is the one that is traced."""
    stats.update(names)
    if trace is not None:
        trace.append((names[0], current_device()))


def _allocate(size):
    pointer = _libc.malloc(size)
    ctypes.memset(pointer, 0xFF, size)  # NaN in any float, so that reading unwritten memory shows
    _blocks[pointer] = current_device(), size
    return pointer


def _free(pointer, blocks=_blocks, free=_libc.free):  # bound now, as CuPy frees during shutdown
    blocks.pop(pointer, None)
    free(pointer)


def _owner(pointer):
    """The device whose memory this points into."""
    return next(at for start, (at, size) in _blocks.items() if start <= pointer < start + size)


def _memory_info():
    used = sum(size for device, size in _blocks.values() if device == current_device())
    return MEMORY - used, MEMORY


def _copy(target, source, size, kind=3, stream=0):
    count(*{1: ["h2d"], 2: ["d2h"]}.get(kind, ["d2d", "launch"]))
    ctypes.memmove(target, source, size)


def _fill(target, value, size, stream=0):
    count("memset", "launch")
    ctypes.memset(target, value, size)


def _attribute(attribute, device):
    """Compute capability 8.0. CuPy's other questions are about limits on sizes."""
    return {75: PROPERTIES["major"], 76: PROPERTIES["minor"]}.get(attribute, 1024)


def install():
    """Any function that is not listed here reaches the real runtime, which finds no driver."""
    from cupy_backends.cuda.api import runtime

    handles = itertools.count(8)
    waits = "_ensure_context streamSynchronize streamDestroy eventSynchronize eventDestroy"
    functions = dict.fromkeys(waits.split(), nothing) | {
        "getDevice": current_device,
        "setDevice": lambda index: setattr(_thread, "device", index),
        "getDeviceCount": lambda: 2,
        "driverGetVersion": lambda: 13000,
        "deviceSynchronize": lambda: count("synchronize"),
        "deviceCanAccessPeer": lambda a, b: 0,
        "deviceGetAttribute": _attribute,
        "getDeviceProperties": lambda _: PROPERTIES,
        "malloc": _allocate,
        "free": _free,
        "hostAlloc": lambda size, _: stats.update(pinned=size) or _libc.malloc(size),
        "freeHost": _free,
        "memcpy": _copy,
        "memcpyAsync": _copy,
        "memcpyPeer": lambda target, _, source, __, size: _copy(target, source, size),
        "memcpyPeerAsync": lambda target, _, source, __, size, stream: _copy(target, source, size),
        "memset": _fill,
        "memsetAsync": _fill,
        "memGetInfo": _memory_info,
        "pointerGetAttributes": lambda at: runtime.PointerAttributes(_owner(at), at, 0, 2),
        "pointerGetMemoryType": lambda _: 0,
        "streamIsCapturing": lambda _: 0,
        "streamCreate": lambda: next(handles),
        "streamCreateWithFlags": lambda _: next(handles),
        "eventCreateWithFlags": lambda _: next(handles),
        "eventRecord": lambda event, stream: _events.update({event: time.perf_counter()}),
        "eventElapsedTime": lambda start, end: 1e3 * (_events[end] - _events[start]),
        "eventQuery": lambda _: 0,
    }
    for name, function in functions.items():
        replace(runtime, name, function)
