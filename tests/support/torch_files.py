"""Files in PyTorch's three layouts, put together by hand, so that any part can be made wrong.

tests/parity checks that the real PyTorch reads the sound ones as we do.
"""

import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np


class Raw(bytes):
    """Instructions of a pickle, which leave one value on the stack."""


def code(x):
    if isinstance(x, Raw):
        return x
    if isinstance(x, tuple):
        return Raw(b"(" + b"".join(map(code, x)) + b"t")
    if isinstance(x, list):
        return Raw(b"](" + b"".join(map(code, x)) + b"e")
    if isinstance(x, dict):
        return Raw(b"}(" + b"".join(code(k) + code(v) for k, v in x.items()) + b"u")
    if isinstance(x, str):
        return Raw(b"X" + struct.pack("<I", len(x.encode())) + x.encode())
    return Raw(pickle.dumps(x, 2)[2:-1])


def pickled(x):
    return b"\x80\2" + code(x) + b"."


def name(path):
    return Raw("c{}\n{}\n".format(*path.rsplit(".", 1)).encode())


def call(path, *arguments):
    return Raw(name(path) + code(arguments) + b"R")


def with_state(x, state):
    return Raw(x + code(state) + b"b")


def reference(x):
    return Raw(code(x) + b"Q")


def python_2(data):
    return Raw(b"U" + bytes([len(data)]) + data)


def storage(count=6, key="0", kind="Float", location="cpu", *more):
    return reference(("storage", name(f"torch.{kind}Storage"), key, location, count, *more))


def tensor(shape=(2, 3), strides=(3, 1), offset=0, of=None, requires_grad=False):
    hooks = call("collections.OrderedDict")
    arguments = of or storage(), offset, shape, strides, requires_grad, hooks
    return call("torch._utils._rebuild_tensor_v2", *arguments)


SIX = np.arange(6, dtype="<f4")


def zipped(x, members=None, compression=zipfile.ZIP_STORED):
    """`members` replace the usual ones. None leaves one out."""
    usual = {"data.pkl": pickled(x), "data/0": SIX.tobytes(), "version": b"3\n"}
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for path, data in (usual | (members or {})).items():
            if data is not None:
                archive.writestr(zipfile.ZipInfo(f"model/{path}"), data, compression)
    return file.getvalue()


def streamed(x, count=6):
    parts = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}, x, ["0"]]
    return b"".join(map(pickled, parts)) + struct.pack("<q", count) + SIX.tobytes()


def tarred(x, shape=(2, 2), count=6):
    """Tensor "7" is a view of storage 2, which is the last five elements of storage 1."""
    storages = pickled(1) + pickled((1, "cpu", name("torch.FloatStorage")))
    storages += struct.pack("<q", count) + SIX.tobytes() + pickled([(2, 1, 1, 5)])
    tensors = pickled(1) + pickled((7, 2, name("torch.FloatTensor")))
    tensors += struct.pack("<6q", 2, *shape, 1, 2, 1)
    members = {"sys_info": pickled({}), "pickle": pickled(x)}
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for path, data in (members | {"tensors": tensors, "storages": storages}).items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def old_parameter(data):
    return with_state(call("torch.nn.parameter.Parameter"), (data, None, None, True, False))


def old_state_dict(data):
    """As Python 2 and PyTorch 0.1 pickled one."""
    return call("collections.OrderedDict", [[python_2(b"weight"), old_parameter(data)]])


def old_storage(view=None):
    return storage(6, "0", "Float", "cpu", view)


OLD_FILES = {
    "tar": (tarred(old_state_dict(reference("7"))), [[2, 4], [3, 5]]),
    "0.1": (
        streamed(
            old_state_dict(
                with_state(call("torch.FloatTensor"), (old_storage(), 0, (2, 2), (2, 1)))
            )
        ),
        [[0, 1], [2, 3]],
    ),
    "0.3": (
        streamed(
            old_state_dict(
                call("torch._utils._rebuild_tensor", old_storage(("9", 1, 5)), 1, (2, 2), (2, 1))
            )
        ),
        [[2, 3], [4, 5]],
    ),
}
