import pytest

import minitorch
from minitorch import nn


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("layer", "sizes"),
    [
        (nn.BatchNorm2d, [2]),
        (nn.InstanceNorm2d, [2]),
        (nn.GroupNorm, [1, 2]),
        (nn.LayerNorm, [2]),
        (nn.RMSNorm, [2]),
    ],
)
def test_a_negative_eps_is_refused(layer, sizes, training):
    with pytest.raises(ValueError, match="eps cannot be negative"):
        layer(*sizes, eps=-1.0).train(training)(minitorch.randn(2, 2, 2, 2))
