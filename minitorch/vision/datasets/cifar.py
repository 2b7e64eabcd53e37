"""CIFAR-10, and a reader for its pickles that runs no code from them."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from minitorch._tensor import Tensor
from minitorch.ops.creation import tensor
from minitorch.ops.rearranging import cat
from minitorch.vision.datasets.base import Folder, LabelledImages, Step
from minitorch.vision.datasets.fetching import fetch, unpack

__all__ = ["CIFAR10"]


class CIFAR10(LabelledImages):
    """50,000 colour photos to train on and 10,000 to test on, in root/cifar-10-batches-py.

    `data` is a NumPy array of (N, 32, 32, 3), from 0 to 255, and `targets` is a list.
    CIFAR-10 is by Krizhevsky, Nair and Hinton.
    """

    url = "https://cave.cs.toronto.edu/kriz/cifar-10-python.tar.gz"
    checksum = "c58f30108f718f92721af3b95e74349a"
    _names = (
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
    )  # fmt: skip

    def __init__(
        self,
        root: Folder,
        train: bool = True,
        transform: Step = None,
        target_transform: Step = None,
        download: bool = False,
    ) -> None:
        super().__init__(transform, target_transform)
        self.root, self.train, self.classes = root, train, list(self._names)
        folder = Path(root, "cifar-10-batches-py").expanduser()
        archive = folder.with_name("cifar-10-python.tar.gz")
        if not folder.exists():
            if not archive.exists():
                if not download:
                    raise RuntimeError(
                        f"there is no {archive}; allow a download, or get it from {self.url}"
                    )
                fetch(self.url, archive, self.checksum)
            unpack(archive, folder.name)
        names = [f"data_batch_{i}" for i in range(1, 6)] if train else ["test_batch"]
        images, labels = zip(*(_read_batch(folder / name) for name in names), strict=True)
        self.data = cat(images).permute(0, 2, 3, 1).numpy()
        self.targets = [label for batch in labels for label in batch]


class _Record:
    """Stands in for NumPy's array and dtype, and only keeps what the pickle says of them."""

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _ArraysOnly(pickle.Unpickler):
    """A pickle may name any function to be called. Here it gets `_Record`, or an error."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Record
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays are allowed")


def _read_batch(path: Path) -> tuple[Tensor, list[int]]:
    """A batch is a dict of labels, and of data with a row of 3 * 32 * 32 bytes for each image."""
    try:
        with path.open("rb") as file:
            batch = _ArraysOnly(file, encoding="latin1").load()  # Python 2's bytes come as text
        labels, (_, shape, dtype, by_columns, values) = batch["labels"], batch["data"].state
        if shape != (len(labels), 3072) or dtype.args[0] != "u1" or set(labels) - set(range(10)):
            raise ValueError("it does not hold 3072 bytes and a label from 0 to 9 for each image")
        data = values.encode("latin1") if isinstance(values, str) else values
        x = tensor(memoryview(data), device="cpu")
        rows = x.view(shape[::-1]).T if by_columns else x.view(shape)
        return rows.reshape(-1, 3, 32, 32), labels
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise RuntimeError(
            f"cannot read {path}: {error!r}; delete its folder and download it again"
        ) from error
