"""Small files in the formats of the image datasets."""

import gzip
import io
import pickle
import struct
import tarfile

import numpy as np

from minitorch.vision.datasets import Digits


def idx(values):
    return (
        struct.pack(f">{1 + values.ndim}I", 0x800 + values.ndim, *values.shape) + values.tobytes()
    )


def mnist_files(count=20):
    """The built-in digits, enlarged, under the names of MNIST's four gzipped files."""
    files = {}
    for part in ("train", "t10k"):
        digits = Digits(train=part == "train")
        images = digits.data[:count].numpy().repeat(3, 1).repeat(3, 2)
        files[f"{part}-images-idx3-ubyte.gz"] = idx(np.pad(images, [(0, 0), (2, 2), (2, 2)]))
        files[f"{part}-labels-idx1-ubyte.gz"] = idx(digits.targets[:count].byte().numpy())
    return {name: gzip.compress(data, 1) for name, data in files.items()}


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def cifar_rows(seed):
    return np.random.default_rng(seed).integers(0, 256, (2, 3072), np.uint8)


def cifar_files():
    """Batch i has two images of class i. The test batch is number 0, and is stored by columns."""
    names = ["test_batch", *(f"data_batch_{i}" for i in range(1, 6))]
    return {
        f"cifar-10-batches-py/{name}": pickle.dumps(
            {"labels": [i, i], "data": cifar_rows(i).copy("C" if i else "F")}, protocol=4
        )
        for i, name in enumerate(names)
    }


def cifar100_files():
    files = {"meta": {"fine_label_names": [f"class {i}" for i in range(100)]}}
    for i, name in enumerate(["test", "train"]):
        files[name] = {"fine_labels": [99, i], "coarse_labels": [19, 5], "data": cifar_rows(i)}
    return {f"cifar-100-python/{name}": pickle.dumps(each, 4) for name, each in files.items()}


def tar(files):
    """A gzipped archive. A string in place of a file's bytes makes a link."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
