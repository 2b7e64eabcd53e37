"""The less common operations and layers."""

import copy

import numpy as np
import pytest

import minitorch
from minitorch import nn
from minitorch.nn import functional as F
from tests.extras_cases import CASES, LAZY, evaluate


@pytest.mark.parametrize("call", CASES)
def test_result_is_numpys(call):
    np.testing.assert_allclose(evaluate(call, minitorch)[0], CASES[call], atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("x.diff(-1)", "cannot be negative"),
        ("t.cdist(x, y[:, :1])", "rows of one length"),
        ("t.take_along_dim(x, index[0], 1)", "same number of dimensions"),
        ("t.histogram(x, 0)", "cannot make 0 bins"),
        ("t.histogram(x / 0)", "from -inf to inf"),
        ("t.histogram(index)", "floating-point"),
        ("t.ones(2).exponential_(0)", "above 0"),
        ("t.nn.PixelShuffle(3)(images)", "multiple of 3 squared"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        evaluate(call, minitorch)


def test_exponential_draws_have_the_right_mean_and_tail():
    x = minitorch.empty(20_000).exponential_(4)
    assert x.mean().item() == pytest.approx(0.25, abs=0.01)
    assert (x > 0.5).float().mean().item() == pytest.approx(np.exp(-2), abs=0.01)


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


@pytest.mark.parametrize("layer", LAZY)
def test_a_lazy_layer_becomes_the_plain_one(layer):
    lazy, x = eval(layer, vars(nn).copy()), minitorch.randn(LAZY[layer])
    first = lazy(x)
    assert type(lazy) is getattr(nn, layer.removeprefix("Lazy").partition("(")[0])
    assert first.equal(copy.deepcopy(lazy)(x))


def test_what_was_done_to_a_lazy_layer_before_its_first_input_holds():
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).double().eval()
    model[0].bias.requires_grad = False
    optimizer = minitorch.optim.SGD(model.parameters(), lr=0.1)
    model(minitorch.ones(1, 5).double()).sum().backward()
    before = model[0].weight.detach().clone()
    optimizer.step()
    assert before.shape == (3, 5) and before.dtype is minitorch.float64
    assert model[0].weight.ne(before).all() and model[0].bias.grad is None
    assert model[1].num_batches_tracked.item() == 0
