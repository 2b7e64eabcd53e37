"""Lazy layers, beside PyTorch's."""

import numpy as np
import torch

import minitorch
from tests.support.lazy import every_lazy_layer


@every_lazy_layer
def test_lazy_layer(name, args, keywords, shape):
    ours, theirs = (getattr(t.nn, name)(*args, **keywords) for t in (minitorch, torch))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    x = minitorch.randn(shape)
    ours(x), theirs(torch.tensor(x.numpy()))
    ours.load_state_dict({k: minitorch.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    expected = theirs.eval()(torch.tensor(x.numpy())).detach().numpy()
    np.testing.assert_allclose(ours.eval()(x).detach().numpy(), expected, atol=1e-5, strict=True)
