"""Drawing from a categorical distribution in a way that has a gradient."""

import numpy as np

import minitorch
from minitorch.nn import functional as F


def test_hard_gumbel_draws_are_one_hot_and_follow_the_probabilities():
    probs = minitorch.tensor([0.1, 0.0, 0.6, 0.3])
    draws = F.gumbel_softmax(probs.log().expand(20_000, 4), tau=0.5, hard=True)
    assert draws.unique().tolist() == [0, 1]
    np.testing.assert_allclose(draws.mean(0), probs, atol=0.015)


def test_a_hard_gumbel_draw_has_the_gradient_of_the_soft_one():
    logits, grads = minitorch.randn(3, 2, requires_grad=True), []
    for hard in False, True:
        minitorch.manual_seed(1)
        grads += minitorch.autograd.grad(F.gumbel_softmax(logits, 2, hard, dim=0)[0].sum(), logits)
    assert grads[0].ne(0).all() and grads[0].equal(grads[1])
