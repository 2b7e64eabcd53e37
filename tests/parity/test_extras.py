"""The less common operations and layers, beside PyTorch's."""

import numpy as np
import pytest
import torch

import minitorch
from tests.extras_cases import CASES, LAZY, evaluate


@pytest.mark.parametrize("call", CASES)
def test_result_and_gradients(call):
    for ours, theirs in zip(evaluate(call, minitorch), evaluate(call, torch), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12, strict=True)


@pytest.mark.parametrize("layer", LAZY)
def test_lazy_layer(layer):
    ours, theirs = (eval(f"t.nn.{layer}", {"t": t}) for t in (minitorch, torch))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    x = minitorch.randn(LAZY[layer])
    ours(x), theirs(torch.tensor(x.numpy()))
    ours.load_state_dict({k: minitorch.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    expected = theirs.eval()(torch.tensor(x.numpy())).detach().numpy()
    np.testing.assert_allclose(ours.eval()(x).detach().numpy(), expected, atol=1e-5, strict=True)


def test_gumbel_softmax_has_the_same_distribution():
    torch.manual_seed(0)
    ours, theirs = (
        t.nn.functional.gumbel_softmax(t.tensor([0.0, 1, -1]).expand(40_000, 3), 0.7).numpy()
        for t in (minitorch, torch)
    )
    for statistic in np.mean, np.std:
        np.testing.assert_allclose(statistic(ours, 0), statistic(theirs, 0), atol=0.01)
