"""The random transforms. They follow `manual_seed`, and draw once for a whole batch."""

from __future__ import annotations

import math
from dataclasses import dataclass

from minitorch.backend import dtypes
from minitorch.ops.random import rand
from minitorch.vision.transforms import functional as F
from minitorch.vision.transforms.fixed import Transform
from minitorch.vision.transforms.functional import Img, InterpolationMode, Size

__all__ = ["RandomCrop", "RandomHorizontalFlip", "RandomResizedCrop", "RandomVerticalFlip"]


def _uniform(low: float = 0, high: float = 1) -> float:
    return low + (high - low) * float(rand((), dtype=dtypes.float64, device="cpu"))


def _crop_anywhere(img: Img, h: int, w: int) -> Img:
    width, height = F.get_image_size(img)
    top, left = int(_uniform(0, height - h + 1)), int(_uniform(0, width - w + 1))
    return F.crop(img, top, left, h, w)


@dataclass(eq=False)
class _RandomFlip(Transform):
    p: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.p <= 1:
            raise ValueError(f"p must be a probability, from 0 to 1, not {self.p}")


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `p`."""

    def forward(self, img: Img) -> Img:
        return F.hflip(img) if _uniform() < self.p else img


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `p`."""

    def forward(self, img: Img) -> Img:
        return F.vflip(img) if _uniform() < self.p else img


@dataclass(eq=False)
class RandomCrop(Transform):
    """A square or (height, width) from anywhere in the image, after padding it as Pad does."""

    size: Size
    padding: Size | None = None
    pad_if_needed: bool = False
    fill: float = 0
    padding_mode: str = "constant"

    def forward(self, img: Img) -> Img:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        (width, height), (h, w) = F.get_image_size(img), F._pair(self.size)
        if h > height or w > width:
            if not self.pad_if_needed:
                raise ValueError(
                    f"cannot crop {(h, w)} from an image of {(height, width)}; resize it first, or "
                    "set pad_if_needed=True"
                )
            img = F.pad(img, (max(0, w - width), max(0, h - height)), self.fill, self.padding_mode)
        return _crop_anywhere(img, h, w)


@dataclass(eq=False)
class RandomResizedCrop(Transform):
    """A random rectangle of the image, resized to a square or to (height, width).

    `scale` is the range of its share of the area, and `ratio` that of its width over its height.
    """

    size: Size
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    interpolation: InterpolationMode | int = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        if not (0 <= self.scale[0] <= self.scale[1] and 0 < self.ratio[0] <= self.ratio[1]):
            raise ValueError(
                f"scale and ratio must be positive (low, high), not {self.scale} and {self.ratio}"
            )

    def forward(self, img: Img) -> Img:
        width, height = F.get_image_size(img)
        for _ in range(10):
            area = width * height * _uniform(*self.scale)
            ratio = math.exp(_uniform(*map(math.log, self.ratio)))  # so 1/2 is as likely as 2
            h, w = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < h <= height and 0 < w <= width:
                img = _crop_anywhere(img, h, w)
                break
        else:  # none fitted, so take the largest that does
            h, w = (
                min(height, round(width / self.ratio[0])),
                min(width, round(height * self.ratio[1])),
            )
            img = F.center_crop(img, (max(1, h), max(1, w)))
        return F.resize(img, F._pair(self.size), self.interpolation, antialias=self.antialias)
