import numpy as np
import pytest
import torch

import minitorch

MAKERS = {
    "normal": lambda D, x: D.Normal(x, x[0].exp()),
    "normal with a number": lambda D, x: D.Normal(x, 2),
    "categorical logits": lambda D, x: D.Categorical(logits=x * 5),
    "categorical probs": lambda D, x: D.Categorical(x.exp()),
    "bernoulli logits": lambda D, x: D.Bernoulli(logits=x * 3),
    "bernoulli probs": lambda D, x: D.Bernoulli(x.sigmoid()),
}


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("seed", range(3))
def test_values_and_gradients(name, seed):
    data, results = np.random.default_rng(seed).normal(size=(2, 3, 4)), []
    draws = MAKERS[name](minitorch.distributions, minitorch.tensor(data[0])).sample((5,)).numpy()
    for lib in (minitorch, torch):
        x = lib.tensor(data, requires_grad=True)
        p, q = (MAKERS[name](lib.distributions, each) for each in x)
        outputs = [
            p.log_prob(lib.tensor(draws)),
            p.entropy(),
            lib.distributions.kl_divergence(p, q),
        ]
        grads = [
            lib.autograd.grad(y.sin().sum(), x, retain_graph=True)[0]
            for y in outputs
            if y.requires_grad
        ]
        names = ["mean", "variance", "stddev", "probs", "logits"]
        results.append([*outputs, *grads, *(getattr(p, n) for n in names if hasattr(p, n))])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(
            ours.detach().numpy(), theirs.detach().numpy(), rtol=1e-9, atol=1e-12, strict=True
        )
