"""Writing NumPy arrays as a safetensors file."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from minitorch.backend.storage import DTYPE_NAMES

_CODES = {name: code for code, name in DTYPE_NAMES.items()}


def save(arrays: dict[str, np.ndarray], metadata: dict[str, str]) -> bytes:
    header: dict[str, Any] = {"__metadata__": metadata}
    data = bytearray()
    for name in sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)):  # for alignment
        array, start = arrays[name], len(data)
        data += array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        code, offsets = _CODES[array.dtype.name], [start, len(data)]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + data


def save_file(
    arrays: dict[str, np.ndarray], filename: str | os.PathLike[str], metadata: dict[str, str]
) -> None:
    Path(filename).write_bytes(save(arrays, metadata))
