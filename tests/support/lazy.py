"""A case of each lazy layer, for the tests here and those against PyTorch."""

import pytest

# The layer's name, its arguments and keywords, and the shape of an input
CASES = [
    ("LazyLinear", (5,), {}, (2, 3, 4)),
    ("LazyLinear", (), {"out_features": 5, "bias": False}, (4,)),
    ("LazyConv1d", (4, 3, 1, 0, 1, 2), {}, (2, 6, 5)),
    ("LazyConv2d", (4,), {"kernel_size": 3, "padding": 1, "groups": 2}, (6, 5, 5)),
    ("LazyBatchNorm1d", (), {"momentum": 0.5}, (4, 3)),
    ("LazyBatchNorm2d", (), {"affine": False}, (2, 3, 4, 4)),
]

every_lazy_layer = pytest.mark.parametrize(
    ("name", "args", "keywords", "shape"), CASES, ids=[case[0] for case in CASES]
)
