import minitorch
from minitorch.nn import functional as F


def test_circular_padding_cuts_before_it_wraps(device):
    x = minitorch.arange(4.0, device=device).view(1, 1, 4)
    assert F.pad(x, (-1, 1), mode="circular").tolist() == [[[1, 2, 3, 1]]]
    assert F.pad(x, (2, -1), mode="circular").tolist() == [[[1, 2, 0, 1, 2]]]
