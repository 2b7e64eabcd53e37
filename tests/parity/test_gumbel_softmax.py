"""The Gumbel-softmax distribution, beside PyTorch's."""

import numpy as np
import torch

import minitorch


def test_gumbel_softmax_has_the_same_distribution():
    torch.manual_seed(0)
    ours, theirs = (
        t.nn.functional.gumbel_softmax(t.tensor([0.0, 1, -1]).expand(40_000, 3), 0.7).numpy()
        for t in (minitorch, torch)
    )
    for statistic in np.mean, np.std:
        np.testing.assert_allclose(statistic(ours, 0), statistic(theirs, 0), atol=0.01)
