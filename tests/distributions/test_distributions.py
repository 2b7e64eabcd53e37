from math import inf, log, nan, pi

import pytest
from pytest import approx

import minitorch
from minitorch import tensor
from minitorch.distributions import Bernoulli, Categorical, Distribution, Normal, kl_divergence


@pytest.fixture
def leaf(device):
    return lambda x: tensor(x, dtype=minitorch.float64, device=device, requires_grad=True)


def test_categorical(leaf):
    weights, expected = leaf([1, 3, 4]), [1 / 8, 3 / 8, 4 / 8]
    for d in (Categorical(weights), Categorical(logits=weights.log() + 1000)):
        assert d.probs.tolist() == approx(expected)
        assert d.log_prob(leaf([2, 0])).tolist() == approx([log(4 / 8), log(1 / 8)])
        assert d.entropy().item() == approx(-sum(p * log(p) for p in expected))
        assert (d.sample((8000,)).bincount() / 8000).tolist() == approx(expected, abs=0.02)
        assert d.mode.item() == 2 and d.mean.isnan() and d.variance.isnan()


def test_categorical_draws_each_row_from_its_own_distribution(leaf):
    draws = Categorical(leaf([[[0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 0]]])).sample((3,))
    assert (draws.tolist(), draws.dtype) == ([[[1, 2], [0, 1]]] * 3, minitorch.int64)


def test_masked_classes_give_no_nan(leaf):
    logits = leaf([0, -inf, 0])
    d = Categorical(logits=logits)
    assert d.log_prob(leaf([0, 1])).tolist() == [approx(log(0.5)), -inf]
    assert d.entropy().item() == approx(log(2))
    assert kl_divergence(d, d).item() == 0
    assert not (d.sample((200,)) == 1).any()
    (d.log_prob(leaf(0)) + d.entropy() + kl_divergence(d, d)).backward()
    assert logits.grad.tolist() == approx([0.5, 0, -0.5])


def test_bernoulli(leaf):
    for d in (Bernoulli(leaf(0.25)), Bernoulli(logits=leaf(-log(3)))):
        assert [d.mean.item(), d.variance.item(), d.logits.item()] == approx(
            [0.25, 3 / 16, -log(3)]
        )
        assert d.log_prob(leaf([0, 1]) > 0).tolist() == approx([log(0.75), log(0.25)])
        assert d.entropy().item() == approx(-0.25 * log(0.25) - 0.75 * log(0.75))
        assert d.sample((8000,)).mean().item() == approx(0.25, abs=0.02)


def test_bernoulli_at_extreme_logits(leaf):
    logits = leaf([-inf, -1e4, 0, 1e4, inf])
    d = Bernoulli(logits=logits)
    assert d.log_prob(leaf(1)).tolist() == approx([-inf, -1e4, log(0.5), 0, 0])
    assert d.entropy().tolist() == approx([0, 0, log(2), 0, 0])
    (d.log_prob(leaf([0, 1, 1, 0, 1])) + d.entropy()).sum().backward()
    assert logits.grad.tolist() == approx([0, 1, 0.5, -1, 0])


def test_bernoulli_has_its_second_derivative_at_zero(leaf):
    x = leaf(0)
    (slope,) = minitorch.autograd.grad(Bernoulli(logits=x).log_prob(leaf(1)), x, create_graph=True)
    assert minitorch.autograd.grad(slope, x)[0].item() == approx(-0.25)


def test_saturated_probs_keep_log_prob_finite(leaf):
    assert Bernoulli(leaf([0, 1])).log_prob(leaf([1, 0])).tolist() == approx([-52 * log(2)] * 2)


def test_normal(leaf):
    d = Normal(leaf(1), 2)
    assert [d.mean.item(), d.stddev.item(), d.variance.item()] == [1, 2, 4]
    assert d.log_prob(leaf(5)).item() == approx(-2 - log(8 * pi) / 2)
    assert d.entropy().item() == approx(0.5 + log(8 * pi) / 2)
    assert d.cdf(leaf([1, 3])).tolist() == approx([0.5, 0.8413447])
    draws = d.sample((8000,))
    assert [draws.mean().item(), draws.std().item()] == approx([1, 2], abs=0.07)
    assert Normal(0, 1).log_prob(leaf([0])).tolist() == approx([-log(2 * pi) / 2])


def test_rsample_carries_gradients(leaf):
    loc, scale = leaf([1, 2]), leaf(3)
    draw = Normal(loc, scale).rsample()
    draw.sum().backward()
    assert loc.grad.tolist() == [1, 1]
    assert scale.grad.item() == approx(((draw - loc) / 3).sum().item())


@pytest.mark.parametrize("sample_shape", [(), (4, 1), (0,)])
def test_shapes_and_devices(sample_shape, leaf):
    x = leaf([[0.2, 0.3, 0.5]] * 2)
    for d, batch in [(Categorical(x), (2,)), (Bernoulli(x), (2, 3)), (Normal(0, x), (2, 3))]:
        draws = d.sample(sample_shape)
        assert d.batch_shape == d.entropy().shape == d.mean.shape == batch
        assert draws.shape == d.log_prob(draws).shape == (*sample_shape, *batch)
        assert draws.device == d.mean.device == x.device
        assert d.log_prob(draws).requires_grad and not draws.requires_grad


def test_kl_divergence(leaf):
    assert kl_divergence(Normal(leaf(1), 2), Normal(0, 1)).item() == approx(2 - log(2))
    expected = approx(0.25 * log(0.5) + 0.75 * log(1.5))
    assert kl_divergence(Bernoulli(leaf(0.25)), Bernoulli(logits=leaf(0))).item() == expected
    fair, certain = Categorical(leaf([1, 1])), Categorical(leaf([1, 0]))
    assert kl_divergence(Categorical(leaf([1, 3])), fair).item() == expected
    assert kl_divergence(certain, fair).item() == approx(log(2))
    assert kl_divergence(fair, certain).item() == inf
    assert kl_divergence(fair, Categorical(logits=leaf([0, -2000]))).item() == approx(1000 - log(2))


def test_validation_can_be_turned_off():
    soft = tensor(0.5)
    assert Bernoulli(0.5, validate_args=False).log_prob(soft).item() == approx(log(0.5))
    Distribution.set_default_validate_args(False)
    try:
        assert Normal(0, -1).stddev.item() == -1
    finally:
        Distribution.set_default_validate_args(True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: Categorical(), ValueError, "one of probs and logits"),
        (lambda x: Bernoulli(x(0.5), x(0.5)), ValueError, "one of probs and logits"),
        (lambda x: Categorical(x(1)), ValueError, "last dimension"),
        (lambda x: Categorical(x([-1, -2])), ValueError, "logits="),
        (lambda x: Categorical(x([0, 0])), ValueError, "not all 0"),
        (lambda x: Categorical(logits=x([-inf, -inf])), ValueError, "all -inf"),
        (lambda x: Categorical(x([1, 1])).log_prob(x(2)), ValueError, "from 0 to 1"),
        (lambda x: Categorical(x([1, 1])).log_prob(x(0.5)), ValueError, "a class"),
        (lambda x: Categorical(x([1, 1])).rsample(), NotImplementedError, "no gradient"),
        (lambda x: Bernoulli(x([0.5, 2])), ValueError, "fails for 1 of 2"),
        (lambda x: Bernoulli(logits=x(nan)), ValueError, "NaN"),
        (lambda x: Bernoulli(x(0.5)).log_prob(x(0.5)), ValueError, "0 or 1"),
        (lambda x: Normal(x(0), 0), ValueError, "scale"),
        (lambda x: Normal(x(nan), 1), ValueError, "loc"),
        (lambda x: Normal(0, 1).log_prob(0.5), ValueError, "Tensor"),
        (lambda x: Normal(x([0, 0]), 1).log_prob(x([0, 0, 0])), ValueError, "does not fit"),
        (lambda x: Normal(0, 1).sample(5), TypeError, "tuple"),
        (lambda x: kl_divergence(Normal(0, 1), Bernoulli(0.5)), NotImplementedError, "no formula"),
        (lambda x: kl_divergence(Categorical(x([1])), Categorical(x([1, 1]))), RuntimeError, "2"),
    ],
)
def test_bad_input(call, error, message, leaf):
    with pytest.raises(error, match=message):
        call(leaf)
