"""What the datasets share."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from minitorch.utils.data import Dataset
from minitorch.vision.transforms.functional import to_pil_image

Folder: TypeAlias = str | os.PathLike[str]
Step: TypeAlias = Callable[[Any], Any] | None


class LabelledImages(Dataset[tuple[Any, Any]]):
    """Sample `i` is `(transform(image i), target_transform(targets[i]))`."""

    classes: list[str]
    data: Any
    targets: Any

    def __init__(self, transform: Step, target_transform: Step) -> None:
        self.transform, self.target_transform = transform, target_transform

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.classes)}

    def _sample(self, index: int) -> tuple[Any, int]:
        return to_pil_image(self.data[index]), int(self.targets[index])

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image, label = self._sample(index)
        return (
            image if self.transform is None else self.transform(image),
            label if self.target_transform is None else self.target_transform(label),
        )

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} images in {len(self.classes)} classes)"
