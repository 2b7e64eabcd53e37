"""Opening safetensors files, and saying what is wrong with a file that is not one."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import Any

from safetensors import SafetensorError, safe_open

from minitorch._tensor import Tensor, wrap
from minitorch.backend import Array, dtypes, storage
from minitorch.io.writing import CHECKSUM_KEY, METADATA_KEY, VERSION, File, name_of, text_checksum
from minitorch.nn.state import Outline

INDEX_SUFFIX = ".index.json"
MAX_DEPTH = 100

_CONVERT = (
    "it looks like a PyTorch pickle, which can run any code, and so is never opened. Convert its "
    "state dict where PyTorch is installed:\n"
    "  state = torch.load(PATH, map_location='cpu', weights_only=True)\n"
    "  state = {name: x.contiguous().clone() for name, x in state.items()}\n"
    "  safetensors.torch.save_file(state, 'model.safetensors')"
)
_MISMATCH = (
    "it does not match its checksum. Copy or download the file again; or, if it was edited on "
    f"purpose, remove {CHECKSUM_KEY!r} from its metadata"
)


def unreadable(name: object, cause: str) -> RuntimeError:
    return RuntimeError(f"cannot load {name}: {cause}")


class Reader(ExitStack):
    """An open file, or all the shards of an index, for a `with` block. Reads only when asked."""

    def __init__(self, file: File) -> None:
        super().__init__()
        self.name = name_of(file)
        self.manifest: dict[str, Any] | None = None  # other tools' files have none
        self.holders: dict[str, Any] = {}  # the open file that holds each tensor
        self.checksums: dict[str, int] = {}  # other tools' files, and older ones, have none
        try:
            if isinstance(file, str | os.PathLike) and self.name.endswith(INDEX_SUFFIX):
                self._open_shards(Path(file))
            else:
                holder = self._open(self._on_disk(file), self.name)
                self.holders = dict.fromkeys(holder.keys(), holder)
                self.manifest = _manifest(holder, self.name)
                self.checksums = _checksums(holder, self.name)
        except BaseException:
            self.close()
            raise

    def _on_disk(self, file: File) -> Path:
        """safetensors opens only paths, so what is left of a file object is copied to one."""
        if isinstance(file, str | os.PathLike):
            return Path(file)
        path = Path(self.enter_context(tempfile.TemporaryDirectory()), "copy")
        with open(path, "wb") as copy:
            shutil.copyfileobj(file, copy)
        if not path.stat().st_size:
            raise unreadable(self.name, "it is empty, or at its end; call seek(0) after saving")
        return path

    def _open(self, path: Path, name: str) -> Any:
        start = _first_bytes(path, name)
        try:  # not mapped into memory, which would crash Python if the file were then cut short
            opened = safe_open(path, "numpy", backend="pread")
        except SafetensorError as error:
            damaged = f"it is cut short or damaged ({error}); copy or download it again"
            raise unreadable(name, damaged if start[8:9] == b"{" else _identify(start)) from None
        return self.enter_context(opened)

    def _open_shards(self, index: Path) -> None:
        for shard, names in read_index(index).items():
            holder = self._open(index.parent / shard, str(index.parent / shard))
            _manifest(holder, str(index.parent / shard))  # for its check of the version
            if absent := set(names) - set(holder.keys()):
                raise unreadable(index, f"its shard {shard} does not hold {sorted(absent)}")
            self.holders |= dict.fromkeys(names, holder)
            checksums = _checksums(holder, str(index.parent / shard))
            self.checksums |= {name: checksums[name] for name in names if name in checksums}

    def outline(self, name: str) -> Outline:
        entry = self.holders[name].get_slice(name)
        code = entry.get_dtype()
        return Outline(tuple(entry.get_shape()), storage.DTYPE_NAMES.get(code, code))

    def array(self, name: str) -> Array:
        return storage.widened(self._stored(name))

    def _stored(self, name: str) -> Array:
        dtype = self.outline(name).dtype
        if dtype not in storage.DTYPE_NAMES.values():
            raise unreadable(self.name, f"{name} is {dtype}; convert it to a wider dtype first")
        if dtype == "bfloat16":
            storage.learn_bfloat16()
        try:
            array = self.holders[name].get_tensor(name)
        except (SafetensorError, ValueError) as error:
            raise unreadable(self.name, f"{name} is damaged ({error})") from None
        if name in self.checksums and storage.checksum(array) != self.checksums[name]:
            raise unreadable(self.name, f"{name} is damaged: {_MISMATCH}")
        return array

    def tensor(self, name: str) -> Tensor:
        """bfloat16 stays as it is in minitorch's own files, and becomes float32 in others'."""
        array = self.array(name) if self.manifest is None else self._stored(name)
        if not dtypes.is_supported(array.dtype):
            cause = f"{name} is {array.dtype}, which no tensor can be; use safetensors.numpy"
            raise unreadable(self.name, cause)
        return wrap(array)


def _first_bytes(path: Path, name: str) -> bytes:
    if path.is_dir():
        raise IsADirectoryError(
            f"cannot load {name}: it is a folder; name its .safetensors or {INDEX_SUFFIX} file"
        )
    if not path.stat().st_size:
        raise unreadable(name, "it is empty; copy or download it again")
    with open(path, "rb") as file:
        return file.read(64)


def _identify(start: bytes, wanted: str = "a safetensors file") -> str:
    """What a file of the wrong kind is, to judge by its first bytes."""
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()  # that prefix is a byte-order mark
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the file itself; run `git lfs pull`"
    if text.startswith(b"<") and b"\0" not in text:
        return "it is an HTML page, as a failed download leaves; check the address and any login"
    if start.startswith(b"\x93NUMPY") or b".npy" in start:
        return "it is one of NumPy's files; open it with numpy.load"
    if start.startswith((b"PK\3\4", b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5")):
        return _CONVERT
    return f"it is cut short, or is not {wanted}: it starts with {start[:16]!r}"


def _manifest(holder: Any, name: str) -> dict[str, Any] | None:
    """What minitorch wrote into the metadata, if this version can understand it."""
    if (text := (holder.metadata() or {}).get(METADATA_KEY)) is None:
        return None
    try:
        manifest = json.loads(text)
    except RecursionError:
        raise unreadable(name, f"its metadata is nested over {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise unreadable(name, f"its metadata is damaged ({error})") from None
    match manifest:
        case {"version": int(version)} if version > VERSION:
            cause = f"its format is version {version}, newer than {VERSION}; upgrade minitorch"
            raise unreadable(name, cause)
        case {"version": 1, "kind": "object" | "checkpoint", "value": _}:
            return dict(manifest)
    raise unreadable(name, "its metadata is damaged (it lacks a valid version, kind or value)")


def _checksums(holder: Any, name: str) -> dict[str, int]:
    """The checksum of each array, if the file has them. The manifest's own is verified here."""
    metadata = holder.metadata() or {}
    if CHECKSUM_KEY not in metadata:
        return {}
    try:
        checksums = json.loads(metadata[CHECKSUM_KEY])
    except (RecursionError, ValueError):
        checksums = None
    match checksums:
        case {"manifest": int(crc), "arrays": dict(arrays)} if (
            crc == text_checksum(metadata.get(METADATA_KEY, ""))
            and arrays.keys() == set(holder.keys())
        ):  # fmt: skip
            return arrays
    raise unreadable(name, f"its header is damaged: {_MISMATCH}")


def read_index(index: Path) -> dict[str, list[str]]:
    """The shards that an index names, each with the names of its tensors."""
    start = _first_bytes(index, str(index))
    try:
        weight_map = json.loads(index.read_bytes())["weight_map"].items()
    except (RecursionError, ValueError) as error:
        raise unreadable(index, _identify(start, f"JSON ({error})")) from None
    except (AttributeError, KeyError, TypeError):
        raise unreadable(index, "it has no 'weight_map' from tensors to their files") from None
    shards: dict[str, list[str]] = {}
    for name, shard in weight_map:
        if not isinstance(shard, str) or not shard.isprintable() or not shard:
            raise unreadable(index, f"the shard of {name} is {shard!r:.60}, not a file's name")
        # Windows' rules cover both kinds of slash. Links are fine: the Hub's cache is made of them.
        if PureWindowsPath(shard).anchor or ".." in PureWindowsPath(shard).parts:
            raise unreadable(index, f"the shard {shard!r} lies outside the index's folder")
        shards.setdefault(shard, []).append(name)
    return shards
