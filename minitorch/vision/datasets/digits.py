"""The dataset that comes with minitorch."""

from __future__ import annotations

import gzip
from importlib import resources

from minitorch.ops.creation import tensor
from minitorch.vision.datasets.base import LabelledImages, Step

__all__ = ["Digits"]


class Digits(LabelledImages):
    """1,797 handwritten digits of 8 by 8 pixels, with every fifth held out for testing.

    `data` is (N, 8, 8), from 0 to 255, and `targets` is (N,). These two need no Pillow.

    This is "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak (1998), from
    the UCI Machine Learning Repository, under CC BY 4.0.
    """

    def __init__(
        self, *, train: bool = True, transform: Step = None, target_transform: Step = None
    ) -> None:
        super().__init__(transform, target_transform)
        self.train, self.classes = train, list("0123456789")
        text = gzip.decompress(resources.files(__package__).joinpath("digits.csv.gz").read_bytes())
        lines = [line for i, line in enumerate(text.splitlines()) if (i % 5 != 0) == train]
        rows = tensor([list(map(int, line.split(b","))) for line in lines], device="cpu")
        self.data = (rows[:, :64] * 255 / 16).round().byte().reshape(-1, 8, 8)  # stored as 0 to 16
        self.targets = rows[:, 64].clone()
