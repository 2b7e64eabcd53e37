"""Factories, which take no tensor, and what a tensor tells of its dtype and its layout."""

import numpy as np
import pytest

import minitorch
from minitorch import float16, float32, float64, int64


@pytest.mark.parametrize(
    ("make", "want"),
    [
        (lambda: minitorch.zeros(2, 0), np.zeros((2, 0), "float32")),
        (lambda: minitorch.zeros((2,), dtype=int64), np.zeros(2, "int64")),
        (lambda: minitorch.ones(()), np.ones((), "float32")),
        (lambda: minitorch.empty(2, 3, dtype=float16).fill_(1), np.ones((2, 3), "float16")),
        (lambda: minitorch.logspace(-1, 2, 4, dtype=float64), np.logspace(-1, 2, 4)),
        (lambda: minitorch.logspace(0, 3, 4, base=2), np.float32([1, 2, 4, 8])),
        (lambda: minitorch.logspace(0, 3, 0), np.float32([])),
    ],
)
def test_a_factory_makes_what_numpy_does(make, want):
    np.testing.assert_allclose(make().numpy(), want, rtol=1e-12, strict=True)


def test_result_type_ranks_tensors_above_0_d_tensors_above_numbers():
    halves, double = minitorch.ones(2, dtype=float16), minitorch.ones((), dtype=float64)
    assert minitorch.result_type(halves, double) is float16
    assert minitorch.result_type(halves[0], double) is float64
    assert minitorch.result_type(halves[0], 1.5) is float16
    assert minitorch.result_type(halves.long(), 1.5) is float32  # a higher kind always wins


def test_element_size_is_in_bytes():
    dtypes = minitorch.bool, float16, float32, int64
    assert [minitorch.ones(3, dtype=each).element_size() for each in dtypes] == [1, 2, 4, 8]


def test_a_transpose_is_not_contiguous_until_it_is_copied():
    x = minitorch.ones(2, 3)
    assert [y.is_contiguous() for y in (x, x.T, x.T.contiguous())] == [True, False, True]
