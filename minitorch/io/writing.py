"""Writing a safetensors file, so that a crash leaves either the old file or the new one."""

from __future__ import annotations

import errno
import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

import safetensors.numpy
from safetensors import SafetensorError

from minitorch.backend import Array

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

VERSION = 1  # of the format, which docs/file-format.md specifies
METADATA_KEY = "minitorch"


def name_of(file: File) -> str:
    """What errors call a file."""
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    if not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(
            f"expected a path or an open file, not {type(file).__name__}; check the order of the "
            "arguments"
        )
    name = str(getattr(file, "name", f"<{type(file).__name__}>"))
    if hasattr(file, "encoding"):
        raise TypeError(f"{name} is open as text; open it with 'rb' or 'wb'")
    return name


def write(file: File, arrays: dict[str, Array], manifest: dict[str, Any] | None = None) -> None:
    """Write row-major arrays, with the manifest that says what they are parts of."""
    name, metadata = name_of(file), None
    if manifest is not None:
        text = json.dumps({"version": VERSION} | manifest, separators=(",", ":"), allow_nan=False)
        metadata = {METADATA_KEY: text}
    try:
        if not isinstance(file, str | os.PathLike):
            file.write(safetensors.numpy.save(arrays, metadata))
        elif os.path.exists(file) and not os.path.isfile(file):  # /dev/null must not be replaced
            Path(file).write_bytes(safetensors.numpy.save(arrays, metadata))
        else:
            _replace(Path(file).resolve(), arrays, metadata)
    except SafetensorError as error:
        if code := re.search(r"\(os error (\d+)\)", str(error)):  # such as a full disk
            raise OSError(int(code[1]), os.strerror(int(code[1])), name) from None
        raise ValueError(
            f"cannot save {name}: {error}; all that is not a tensor or an array must fit in 100 MB"
        ) from None
    except OSError as error:
        if error.errno:
            raise OSError(error.errno, error.strerror, name) from None  # not the draft's name
        raise


def _replace(target: Path, arrays: dict[str, Array], metadata: dict[str, str] | None) -> None:
    """Write a draft, wait until it is on the disk, and rename it, which happens all at once."""
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch()  # to see what permissions a new file gets: safetensors makes private ones
        permissions = (target if target.exists() else draft).stat().st_mode
        safetensors.numpy.save_file(arrays, draft, metadata)
        with open(draft, "r+b") as written:
            os.fsync(written.fileno())
        with suppress(OSError):  # not every file system has permissions
            draft.chmod(permissions)
        os.replace(draft, target)
    with suppress(OSError):  # the new name is in the folder, which not every system can sync
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
