"""Images, with torchvision's names: files, transforms, datasets and models.

It needs the extra `vision`.
"""

from minitorch.vision import datasets, io, models, transforms, utils

__all__ = ["datasets", "io", "models", "transforms", "utils"]
