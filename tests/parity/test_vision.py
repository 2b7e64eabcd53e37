"""Resizing beside PyTorch's `interpolate`, which is what torchvision resizes a tensor with."""

import numpy as np
import pytest
import torch

import minitorch
from minitorch.vision.transforms import InterpolationMode, Resize


@pytest.mark.parametrize("size", [(1, 2), (4, 6), (9, 14), (20, 5), (31, 40)])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
def test_resize(size, mode, antialias):
    x = np.random.default_rng(0).random((2, 3, 9, 14))
    ours = Resize(size, InterpolationMode(mode), antialias=antialias)(minitorch.tensor(x))
    theirs = torch.nn.functional.interpolate(torch.tensor(x), size, mode=mode, antialias=antialias)
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=0, atol=1e-12)
