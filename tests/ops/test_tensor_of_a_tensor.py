"""`Tensor(x)` and `FloatTensor(x)`, where x is a tensor."""

import pytest

import minitorch


@pytest.mark.parametrize("make", [minitorch.Tensor, minitorch.FloatTensor])
def test_the_memory_is_shared_and_the_history_is_kept(make):
    x, w = minitorch.ones(2, 3), minitorch.ones(2, requires_grad=True)
    make(x.T).zero_()
    assert not x.any() and make(x) is not x
    y = w * 2
    make(y).mul_(3)
    (y + make(w.double())).sum().backward()
    assert w.grad.tolist() == [7, 7]
