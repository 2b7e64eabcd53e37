"""Images, with torchvision's names: files, transforms and datasets. It needs the extra `vision`."""

from minitorch.vision import datasets, io, transforms, utils

__all__ = ["datasets", "io", "transforms", "utils"]
