"""Errors name their cause. The op table checks only their type, and who raised them."""

import pytest

import minitorch
from minitorch import nn, ones


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ones(3).diff(-1), "cannot be negative"),
        (lambda: minitorch.cdist(ones(3, 4), ones(5, 1)), "rows of one length"),
        (lambda: ones(3, 4).take_along_dim(ones(3).long(), 1), "same number of dimensions"),
        (lambda: ones(3).histogram(0), "cannot make 0 bins"),
        (lambda: (minitorch.tensor([-1, 1]) / 0).histogram(), "from -inf to inf"),
        (lambda: ones(3).long().histogram(), "floating-point"),
        (lambda: nn.PixelShuffle(3)(ones(2, 8, 3, 4)), "multiple of 3 squared"),
    ],
)
def test_the_cause_is_named(mistake, message):
    with pytest.raises(RuntimeError, match=message):
        mistake()
