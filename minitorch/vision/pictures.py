"""Pillow's images, which are called pictures here: opening them, and to and from tensors."""

from __future__ import annotations

import os
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from minitorch._tensor import Tensor
from minitorch.backend import dtypes, host
from minitorch.ops.creation import tensor

if TYPE_CHECKING:
    from PIL.Image import Image

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
# The modes of one channel that is not 8-bit, and how each stores a pixel, in NumPy's notation.
DEEP_MODES = {
    "1": "?", "I": "=i4", "F": "=f4", "I;16": "<u2", "I;16L": "<u2", "I;16B": ">u2", "I;16N": "=u2",
}  # fmt: skip
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")  # some others start programs


def pillow() -> ModuleType:
    """The module PIL.Image, which is imported only when it is needed."""
    try:
        from PIL import Image
    except ImportError as error:
        raise ImportError("minitorch.vision needs a package: pip install pillow") from error
    return Image


def open_picture(path: str | os.PathLike[str], mode: str | None, upright: bool = True) -> Image:
    """A file's first picture, with 8 bits a channel, in `mode` or else the nearest of MODES."""
    data, open_ = Path(path).read_bytes(), pillow().open
    from PIL import ImageOps, UnidentifiedImageError

    try:
        open_(BytesIO(data), formats=_FORMATS).verify()  # decoding skips a PNG's checksums
        picture: Image = open_(BytesIO(data), formats=_FORMATS)
        picture.load()
        if upright:  # a camera stores its sensor's rows, and a note of how it was held
            ImageOps.exif_transpose(picture, in_place=True)
        picture = _with_8_bits(picture)
    except UnidentifiedImageError:
        cause = f"it is not one of {', '.join(_FORMATS)}" if data else "it is empty"
        raise RuntimeError(f"cannot read the image {path}: {cause}") from None
    except Exception as error:  # each of Pillow's decoders has its own kinds
        raise RuntimeError(f"cannot read the image {path}: {error}") from error
    gray, alpha = pillow().getmodebase(picture.mode) == "L", picture.has_transparency_data
    picture = picture.convert(MODES[(1 if gray else 3) + alpha])
    return picture.convert(mode) if mode else picture


def _with_8_bits(picture: Image) -> Image:
    """Keep the high byte of 16-bit gray, where Pillow would turn all above 255 to white."""
    if picture.mode.startswith("I;16") or (picture.mode, picture.format) == ("I", "PPM"):
        return to_picture((from_picture(picture) // 256).byte())
    if picture.mode in ("I", "F"):
        raise ValueError("its pixels are signed or 32-bit, with no set range; save it as a PNG")
    return picture


def from_picture(picture: Image) -> Tensor:
    """The stored values, as (C, H, W) on the CPU."""
    if not isinstance(picture, pillow().Image):
        raise TypeError(f"expected a Pillow image, not {type(picture).__name__}")
    if picture.mode == "1":  # Pillow would give bools whose bytes are 255
        return channels_first(host.plain(picture.convert("L")) != 0)
    return channels_first(host.plain(picture))


def channels_first(values: Any) -> Tensor:
    """A copy of an array of (H, W) or (H, W, C), as (C, H, W)."""
    if values.ndim not in (2, 3):
        raise ValueError(f"expected an array of (H, W) or (H, W, C), not {values.shape}")
    if values.dtype.name == "uint16":  # which no tensor holds
        values = values.astype("int32")
    return tensor(values[None] if values.ndim == 2 else values.transpose(2, 0, 1), device="cpu")


def to_picture(x: Tensor, mode: str | None = None) -> Image:
    """A picture of (C, H, W) bytes, or of other values if `mode` is one of DEEP_MODES."""
    if mode is not None and mode in DEEP_MODES:
        return _to_deep_picture(x, mode)
    if x.ndim != 3 or len(x) not in MODES or x.dtype is not dtypes.uint8:
        raise ValueError(
            f"expected a uint8 image of (C, H, W) with 1 to 4 channels, not {x.dtype} of "
            f"{tuple(x.shape)}"
        )
    channels, height, width = x.shape
    if mode and pillow().getmodebands(mode) != channels:
        raise ValueError(f"mode {mode!r} does not have {channels} channels")
    data = x.cpu().numpy().transpose(1, 2, 0).tobytes()
    picture: Image = pillow().frombytes(mode or MODES[channels], (width, height), data)
    return picture


def _to_deep_picture(x: Tensor, mode: str) -> Image:
    if x.ndim != 3 or len(x) != 1:
        raise ValueError(f"mode {mode!r} needs an image of (1, H, W), not {tuple(x.shape)}")
    if x.is_floating_point() and mode != "F":
        raise ValueError(f"mode {mode!r} needs whole numbers, not {x.dtype}; use mode='F'")
    values = x[0].to("cpu", x.dtype.compute_dtype).numpy()
    stored = values.astype(DEEP_MODES[mode])
    if mode.startswith("I") and (stored != values).any():
        raise ValueError(f"mode {mode!r} cannot hold values from {values.min()} to {values.max()}")
    layout = "1;8" if mode == "1" else mode  # "1;8" is a byte for each pixel, and not a bit
    picture: Image = pillow().frombytes(mode, stored.shape[::-1], stored.tobytes(), "raw", layout)
    return picture
