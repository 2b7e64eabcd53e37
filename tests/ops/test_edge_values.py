"""Arguments at the edges of what an operation takes."""

import math

import pytest

import minitorch


@pytest.mark.parametrize("mode", ["floor", "trunc"])
def test_a_rounded_quotient_has_gradient_zero_beside_a_zero_or_an_infinity(mode, device):
    x = minitorch.tensor([1.0, 5.0, math.inf], device=device, requires_grad=True)
    y = minitorch.tensor([0.0, 2.0, 3.0], device=device, requires_grad=True)
    minitorch.div(x, y, rounding_mode=mode)[1].backward()
    assert x.grad.tolist() == y.grad.tolist() == [0, 0, 0]


def test_truncating_division_of_the_lowest_integer(device):
    x = minitorch.tensor([-128, -128, 127, -7, 0], dtype=minitorch.int8, device=device)
    y = x.new_tensor([3, -3, -128, 7, -5])
    assert x.div(y, rounding_mode="trunc").tolist() == [-42, 42, 0, -1, 0]


@pytest.mark.parametrize(
    ("args", "named", "values"),
    [
        ((3, (99,)), {}, {0, 1, 2}),
        ((3,), dict(size=(99,)), {0, 1, 2}),
        ((), dict(size=(99,), high=3), {0, 1, 2}),
        ((1, 3, (99,)), {}, {1, 2}),
        ((1, 3), dict(size=(99,)), {1, 2}),
        ((1,), dict(high=3, size=(99,)), {1, 2}),
        ((), dict(low=1, high=3, size=(99,)), {1, 2}),
    ],
)
def test_the_forms_of_randint(args, named, values):
    assert set(minitorch.randint(*args, **named).tolist()) == values


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ((), dict(low=3, size=(2,))),
        (((2,),), dict(low=3)),
        ((3, (2,)), dict(low=1)),
        ((1, 3), {}),
        ((1, 3, (2,), 4), {}),
        ((1, 3, (2,)), dict(high=4)),
    ],
)
def test_randint_does_not_guess_which_bound_is_meant(args, named):
    with pytest.raises(TypeError, match=r"expected randint\(high, size\)"):
        minitorch.randint(*args, **named)
