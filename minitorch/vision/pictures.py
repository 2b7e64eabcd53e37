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
    values = host.plain(picture.convert("I") if picture.mode.startswith("I;16") else picture)
    return channels_first(values)


def channels_first(values: Any) -> Tensor:
    """A copy of an array of (H, W) or (H, W, C), as (C, H, W)."""
    if values.ndim not in (2, 3):
        raise ValueError(f"expected an array of (H, W) or (H, W, C), not {values.shape}")
    return tensor(values[None] if values.ndim == 2 else values.transpose(2, 0, 1), device="cpu")


def to_picture(x: Tensor, mode: str | None = None) -> Image:
    """A picture of (C, H, W) bytes."""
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
