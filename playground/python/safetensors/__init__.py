"""The part of safetensors that minitorch calls. PyPI has no build of it for a browser.

A file is the length of its header in 8 bytes, the header in JSON, and then the arrays' bytes.
"""

import json
import math
import os
from typing import Any, Self

import numpy as np

from minitorch.backend.storage import DTYPE_NAMES


class SafetensorError(Exception):
    pass


class _Entry:
    """One array's part of the header."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.code, self.shape = str(fields["dtype"]), list(fields["shape"])
        self.start, self.end = fields["data_offsets"]
        if not all(type(n) is int and n >= 0 for n in (*self.shape, self.start, self.end)):
            raise ValueError("a size or an offset is not a whole number")

    def get_dtype(self) -> str:
        return self.code

    def get_shape(self) -> list[int]:
        return self.shape


class safe_open:
    def __init__(self, filename: str | os.PathLike[str], framework: str, *, backend: str) -> None:
        with open(filename, "rb") as file:
            data = memoryview(file.read())
        end = 8 + int.from_bytes(data[:8], "little")
        try:
            header = json.loads(bytes(data[8:end]))
            self._metadata: dict[str, str] | None = header.pop("__metadata__", None)
            self._entries = {name: _Entry(fields) for name, fields in header.items()}
            if not all(type(text) is str for text in (self._metadata or {}).values()):
                raise ValueError("the metadata is not all text")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise SafetensorError(f"the header is not valid: {error}") from None
        self._data, reached = data[end:], 0
        for entry in sorted(self._entries.values(), key=lambda each: (each.start, each.end)):
            if not reached == entry.start <= entry.end:
                raise SafetensorError("the arrays overlap, or have gaps between them")
            reached = entry.end
        if end + reached != len(data):
            raise SafetensorError("the file's length is not what its header says")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def keys(self) -> list[str]:
        return sorted(self._entries)

    def metadata(self) -> dict[str, str] | None:
        return self._metadata

    def get_slice(self, name: str) -> _Entry:
        return self._entries[name]

    def get_tensor(self, name: str) -> np.ndarray:
        entry = self._entries[name]
        dtype = np.dtype(DTYPE_NAMES[entry.code])
        if math.prod(entry.shape) * dtype.itemsize != entry.end - entry.start:
            raise SafetensorError("its shape does not match its length")
        return np.frombuffer(self._data[entry.start : entry.end], dtype).reshape(entry.shape).copy()
