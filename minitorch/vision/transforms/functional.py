"""Transforms as functions. An image is a Pillow image, or a tensor of (..., C, H, W)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from minitorch._checks import integer
from minitorch._tensor import Tensor
from minitorch.autograd.precision import widen
from minitorch.backend import dtypes, host
from minitorch.nn import functional as F
from minitorch.ops.creation import arange, as_tensor
from minitorch.ops.rearranging import cat
from minitorch.vision.pictures import DEEP_MODES, channels_first, from_picture, pillow, to_picture

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = [
    "InterpolationMode", "center_crop", "convert_image_dtype", "crop", "get_image_size", "hflip",
    "normalize", "pad", "pil_to_tensor", "resize", "rgb_to_grayscale", "to_pil_image", "to_tensor",
    "vflip",
]  # fmt: skip

Img = TypeVar("Img", Tensor, "Image")
Size: TypeAlias = int | Sequence[int]
Values: TypeAlias = float | Sequence[float] | Tensor


class InterpolationMode(Enum):
    """How `resize` mixes pixels. Pillow's numbers for these are accepted too."""

    NEAREST = "nearest"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: object) -> InterpolationMode | None:
        return next((mode for mode in cls if pillow().Resampling[mode.name] == value), None)


def pil_to_tensor(pic: Image) -> Tensor:
    """The stored values, as (C, H, W)."""
    return from_picture(pic)


def to_tensor(pic: Any) -> Tensor:
    """(C, H, W), from a Pillow image or an (H, W, C) array. Bytes become floats from 0 to 1.

    So do bits. Other images have no set range, and keep their values: 16-bit ones as int32.
    """
    x = channels_first(pic) if host.is_array(pic) else from_picture(pic)
    if x.dtype is dtypes.bool_:
        return x.to(dtypes.get_default_dtype())
    return x / 255 if x.dtype is dtypes.uint8 else x


def to_pil_image(pic: Any, mode: str | None = None) -> Image:
    """The reverse of `to_tensor`. Floats go from 0 to 1, unless `mode="F"` keeps their values."""
    x = channels_first(pic) if host.is_array(pic) else _require_tensor(pic).detach()
    if mode is None and x.dtype is dtypes.bool_:
        mode = "1"
    elif mode is None and x.dtype.is_integer and x.dtype is not dtypes.uint8:
        mode = "I;16" if host.is_array(pic) and pic.dtype.name == "uint16" else "I"
    elif x.is_floating_point() and mode not in DEEP_MODES:
        x = (widen(x) * 255).clamp(0, 255).byte()
    return to_picture(x[None] if x.ndim == 2 else x, mode)


def convert_image_dtype(image: Tensor, dtype: dtypes.dtype = dtypes.float32) -> Tensor:
    """Change the dtype and keep the brightness: white is 1 in a float, and 255 in uint8."""
    old = _require_tensor(image).dtype
    if not all(each.is_floating_point or each is dtypes.uint8 for each in (old, dtype)):
        raise TypeError(
            f"an image must be uint8 or floating-point; got {old} to {dtype}. Other integers have "
            "no set white, so divide by it yourself, as in x / 65535 for 16 bits"
        )
    if old.is_floating_point == dtype.is_floating_point:
        return image.to(dtype)
    if dtype.is_floating_point:
        return image.to(dtype) / 255
    return (image.float() * 255.999).clamp(0, 255).byte()  # 256 bins of one width


def normalize(tensor: Tensor, mean: Values, std: Values, inplace: bool = False) -> Tensor:
    """(x - mean) / std, with one mean and one std for each channel, or for all."""
    x = _require_tensor(tensor)
    if not x.is_floating_point():
        fix = "ConvertImageDtype(float32)" if x.dtype is dtypes.uint8 else ".float()"
        raise TypeError(f"cannot normalize {x.dtype}; use {fix} first")
    means, stds = (
        as_tensor(v, x.dtype.compute_dtype, "cpu").reshape(-1, 1, 1) for v in (mean, std)
    )
    if x.ndim < 3 or not {len(means), len(stds)} <= {1, x.shape[-3]}:
        raise RuntimeError(
            f"expected (..., C, H, W) and one or C values in mean and std, not {tuple(x.shape)} "
            f"with {len(means)} and {len(stds)}"
        )
    if not stds.all():
        raise ValueError(f"cannot divide by std={std}, which has a zero")
    y = ((x - means.to(x.device)) / stds.to(x.device)).to(x.dtype)
    return x.copy_(y) if inplace else y


def rgb_to_grayscale(img: Img, num_output_channels: int = 1) -> Img:
    """0.299 R + 0.587 G + 0.114 B, in one channel or repeated in three."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3, not {num_output_channels}")
    get_image_size(img)
    if not isinstance(img, Tensor):
        if img.mode in DEEP_MODES and img.mode != "1":  # 8 bits would turn all above 255 to white
            if num_output_channels == 3:
                raise ValueError(
                    f"Pillow has no image of three channels in mode {img.mode!r}; use ToTensor() "
                    "first"
                )
            return img.copy()
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if img.ndim < 3 or img.shape[-3] not in (1, 3):
        raise TypeError(f"expected (..., C, H, W) with 1 or 3 channels, not {tuple(img.shape)}")
    if img.shape[-3] == 3:
        red, green, blue = widen(img).split(1, dim=-3)
        gray = 0.2989 * red + 0.587 * green + 0.114 * blue
        img = gray >= 0.5 if img.dtype is dtypes.bool_ else gray.to(img.dtype)
    return cat([img] * num_output_channels, dim=-3)


def get_image_size(img: Tensor | Image) -> list[int]:
    """[width, height], in Pillow's order. Every other size here is (height, width)."""
    if isinstance(img, Tensor):
        if img.ndim < 2:
            raise TypeError(f"expected an image of (..., H, W), not {tuple(img.shape)}")
        return [img.shape[-1], img.shape[-2]]
    if not isinstance(img, pillow().Image):
        raise TypeError(f"expected a tensor or a Pillow image, not {type(img).__name__}")
    return list(img.size)


def hflip(img: Img) -> Img:
    """Swap left and right."""
    get_image_size(img)
    if isinstance(img, Tensor):
        return img.flip(-1)
    return img.transpose(pillow().Transpose.FLIP_LEFT_RIGHT)


def vflip(img: Img) -> Img:
    """Swap top and bottom."""
    get_image_size(img)
    if isinstance(img, Tensor):
        return img.flip(-2)
    return img.transpose(pillow().Transpose.FLIP_TOP_BOTTOM)


def pad(img: Img, padding: Size, fill: float = 0, padding_mode: str = "constant") -> Img:
    """Add a border: one width, (sides, top and bottom), or (left, top, right, bottom)."""
    width, height = get_image_size(img)
    widths = list(padding) if isinstance(padding, Sequence) else [padding]
    modes = {"constant": "constant", "edge": "replicate", "reflect": "reflect"}
    if len(widths) not in (1, 2, 4):
        raise ValueError(f"padding must be 1, 2 or 4 numbers, not {padding}")
    if padding_mode not in modes:
        raise ValueError(f"padding_mode must be one of {', '.join(modes)}, not {padding_mode!r}")
    if isinstance(fill, Sequence):
        raise TypeError(f"fill must be one number for all channels, not {fill}")
    if not isinstance(img, Tensor):
        picture = to_picture(pad(from_picture(img), padding, fill, padding_mode), img.mode)
        if palette := img.getpalette():
            picture.putpalette(palette)
        picture.info = img.info.copy()  # which says what colour is transparent
        return picture
    left, top, right, bottom = (widths * 4)[:4]
    value = fill if padding_mode == "constant" else None
    y = F.pad(
        img.reshape(-1, height, width), (left, right, top, bottom), modes[padding_mode], value
    )
    return y.reshape(*img.shape[:-2], *y.shape[-2:])


def crop(img: Img, top: int, left: int, height: int, width: int) -> Img:
    """A rectangle of the image. Any part of it that lies outside is black."""
    (full_width, full_height), bottom, right = get_image_size(img), top + height, left + width
    if not isinstance(img, Tensor):
        return img.crop((left, top, right, bottom))
    if (outside := max(-top, -left, bottom - full_height, right - full_width)) > 0:
        return crop(pad(img, outside), top + outside, left + outside, height, width)
    return img[..., top:bottom, left:right]


def center_crop(img: Img, output_size: Size) -> Img:
    """The middle of the image: a square, or (height, width)."""
    (width, height), (h, w) = get_image_size(img), _pair(output_size)
    top, left = (round(n / 2) if n > 0 else int(n / 2) for n in (height - h, width - w))
    return crop(img, top, left, h, w)


def resize(
    img: Img,
    size: Size,
    interpolation: InterpolationMode | int = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Img:
    """Resize to (height, width), or keep the shape and make the shorter edge `size`.

    `max_size` then limits the longer edge. With `antialias`, every pixel counts in a smaller image.
    """
    (width, height), (h, w) = get_image_size(img), _pair(size)
    mode = InterpolationMode(interpolation)
    if max_size is not None or not isinstance(size, Sequence) or len(size) == 1:
        if max_size is not None and (max_size <= h or (isinstance(size, Sequence) and size[1:])):
            raise ValueError(f"max_size={max_size} needs size to be one smaller number, not {size}")
        short, long = h, h * max(width, height) // min(width, height)
        if max_size is not None and long > max_size:
            short, long = max(1, max_size * short // long), max_size
        h, w = (long, short) if width <= height else (short, long)
    if not isinstance(img, Tensor):
        if antialias is False:
            raise ValueError("Pillow always antialiases; for antialias=False, use ToTensor() first")
        if img.mode.startswith("I;16"):  # which not every Pillow can resize, in either byte order
            values = from_picture(resize(to_picture(from_picture(img), "I"), (h, w), mode))
            return to_picture(values.clamp(0, 2**16 - 1), img.mode)
        return img.resize((w, h), pillow().Resampling[mode.name])

    if mode is InterpolationMode.LANCZOS:
        raise NotImplementedError("LANCZOS is only for Pillow images; resize before ToTensor()")
    if mode is InterpolationMode.NEAREST:
        y = F.interpolate(img.reshape(-1, 1, height, width), (h, w), mode=mode.value)
        return y.reshape(*img.shape[:-2], h, w)
    if img.is_floating_point():
        x = widen(img)
    else:  # float32 holds whole numbers only up to 2²⁴
        x = img.float() if img.dtype.itemsize < 4 else img.double()
    if antialias:
        y = _mix(_mixing(height, h, mode).to(x), x, _mixing(width, w, mode).to(x).T)
    else:
        y = F.interpolate(x.reshape(-1, 1, height, width), (h, w), mode=mode.value)
    if img.dtype is dtypes.bool_:
        y = y > 0.5
    elif img.dtype.is_integer:  # a cubic overshoots at an edge, and must not wrap around
        limits = dtypes.iinfo(img.dtype)
        y = y.round().clamp(limits.min, math.nextafter(limits.max + 1, 0) // 1)
    return y.to(img.dtype).reshape(*img.shape[:-2], h, w)


def _mix(rows: Tensor, x: Tensor, columns: Tensor) -> Tensor:
    """`rows @ x @ columns`, in which a NaN or an infinity reaches only the pixels near it.

    Depth maps mark their holes with those, and even a weight of 0 would pass them on.
    """
    if (finite := x.isfinite()).all():
        return rows @ x @ columns
    y = rows @ x.where(finite, 0) @ columns
    for value, holes in [
        (math.nan, x.isnan()),
        (math.inf, x == math.inf),
        (-math.inf, x == -math.inf),
    ]:
        reached = rows.abs() @ holes.to(x) @ columns.abs() > 0
        y = y.where(~reached, y + value)
    return y


def _mixing(old: int, new: int, mode: InterpolationMode) -> Tensor:
    """(new, old): the weight of each old pixel in each new one, along one edge."""
    step = old / new
    source, target = (arange(n, dtype=dtypes.float64, device="cpu") for n in (old, new))
    d = ((target[:, None] + 0.5) * step - (source + 0.5)).abs() / max(step, 1)
    if mode is InterpolationMode.BILINEAR:
        weights = (1 - d).clamp(min=0)
    else:  # Keys' cubic, with a = -0.5
        weights = ((1.5 * d - 2.5) * d**2 + 1).where(d < 1, -0.5 * (d - 1) * (d - 2) ** 2) * (d < 2)
    return weights / weights.sum(dim=1, keepdim=True)


def _pair(size: Size) -> tuple[int, int]:
    sizes = [integer(n, "size") for n in (size if isinstance(size, Sequence) else [size])]
    if len(sizes) not in (1, 2) or min(sizes) < 1:
        raise ValueError(f"size must be a positive number or (height, width), not {size}")
    return sizes[0], sizes[-1]


def _require_tensor(x: object) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"expected a tensor, not {type(x).__name__}; use ToTensor() first")
    return x
