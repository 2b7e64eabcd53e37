"""Dropout, of single elements and of whole channels."""

import pytest

import minitorch
from minitorch.nn import functional as F

both_kinds = pytest.mark.parametrize("drop", [F.dropout, F.dropout2d], ids=lambda f: f.__name__)


@both_kinds
def test_what_is_kept_is_scaled_up_and_so_is_its_gradient(drop):
    x = minitorch.ones(100, 100, 2, 2, requires_grad=True)
    y = drop(x, 0.75)
    y.sum().backward()
    assert y.unique().tolist() == [0, 4] and x.grad.equal(y)
    assert (y == 0).float().mean().item() == pytest.approx(0.75, abs=0.02)


def test_only_dropout2d_drops_whole_channels():
    def is_by_channel(y):
        return y.amin((2, 3)).equal(y.amax((2, 3)))

    x = minitorch.ones(4, 8, 3, 3)
    assert is_by_channel(F.dropout2d(x)) and not is_by_channel(F.dropout(x))


@both_kinds
def test_the_extremes(drop):
    x = minitorch.ones(2, 3, 2, 2)
    assert drop(x, 0).equal(x) and drop(x, 0.9, training=False).equal(x)
    assert drop(x, 1).equal(0 * x)
    with pytest.raises(ValueError, match="from 0 to 1"):
        drop(x, 1.5)


@pytest.mark.parametrize(("drop", "n"), [(F.dropout1d, 1), (F.dropout3d, 3)])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_signals_and_volumes_lose_whole_channels(drop, n, batch, device):
    channels = drop(minitorch.ones(*batch, 40, *[2] * n, device=device)).flatten(-n)
    assert channels.amin(-1).equal(channels.amax(-1))
    for sample in channels.reshape(-1, 40, 2**n):
        assert sample.unique().tolist() == [0, 2]
    with pytest.raises(RuntimeError, match="expected an input of shape"):
        drop(minitorch.ones(*[2] * n))
