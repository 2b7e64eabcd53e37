"""Each distribution's draws, density, moments and divergences agree with each other."""

import itertools
import math
import pickle

import pytest
from pytest import approx

import minitorch
from minitorch import distributions as D
from minitorch import tensor
from minitorch.distributions import constraints, kl_divergence
from minitorch.distributions.standard_gamma import gamma_cdf, implicit_slope
from minitorch.testing import assert_close
from tests.distributions.families import FAMILIES

every_family = pytest.mark.parametrize("name", FAMILIES)
DRAWS = 1500


def numbers(seed=0, device="cpu", dtype=minitorch.float64):
    x = minitorch.rand(3, 4, generator=minitorch.Generator().manual_seed(seed)) * 2 - 1
    return x.to(device, dtype).requires_grad_()


def assert_mean(draws, expected):
    """Within five standard errors."""
    error = (draws.mean(0) - expected).abs()
    assert (error <= 5 * draws.std(0) / len(draws) ** 0.5 + 1e-9).all()


@every_family
def test_draws_have_the_stated_moments_and_entropy(name, device):
    d = FAMILIES[name](D, numbers(device=device))
    draws = d.sample((DRAWS,))
    assert draws.shape == (DRAWS, *d.batch_shape, *d.event_shape) and draws.device.type == device
    assert not draws.requires_grad and d.support.check(draws).all()
    if not name.startswith("categorical"):
        assert_mean(draws, d.mean)
        assert_mean((draws - d.mean) ** 2, d.variance)
    if not name.startswith("categorical logits") and name.split()[0] not in ("poisson", "mixture"):
        assert_mean(-d.log_prob(draws), d.entropy())


@every_family
def test_draws_repeat_from_a_saved_state(name, device):
    d = FAMILIES[name](D, numbers(device=device, dtype=minitorch.float32))
    d.sample()
    state = minitorch.get_rng_state()
    first, second = d.sample((40,)), d.sample((40,))
    minitorch.set_rng_state(state)
    assert pickle.loads(pickle.dumps(d)).sample((40,)).equal(first) and not first.equal(second)
    assert d.log_prob(first).dtype is minitorch.float32


@every_family
def test_expand_and_empty_draws(name):
    d = FAMILIES[name](D, numbers())
    wide = d.expand((2, *d.batch_shape))
    draws = wide.sample((20,))
    assert draws.shape == (20, 2, *d.batch_shape, *d.event_shape) and type(wide) is type(d)
    assert wide.mean.shape == draws.shape[1:] and not draws[:, 0].equal(draws[:, 1])
    assert_close(wide.log_prob(draws[0, 0]), d.log_prob(draws[0, 0]).expand(wide.batch_shape))
    assert d.log_prob(d.sample((0,))).shape == (0, *d.batch_shape)


@pytest.mark.parametrize("name", [n for n, f in FAMILIES.items() if f(D, numbers()).has_rsample])
def test_the_gradient_of_draws_averages_to_that_of_the_mean(name, device):
    x = numbers(device=device)
    d = FAMILIES[name](D, x)
    (estimate,) = minitorch.autograd.grad(
        d.rsample((DRAWS,)).mean(0).sin().sum(), x, retain_graph=True
    )
    assert_close(estimate, minitorch.autograd.grad(d.mean.sin().sum(), x)[0], atol=0.35, rtol=0.1)


@pytest.mark.parametrize(
    "name", ["normal", "laplace", "gumbel", "uniform", "exponential", "gamma", "mixture"]
)
def test_the_cdf_has_the_density_as_its_slope_and_icdf_as_its_inverse(name, device):
    d = FAMILIES[name](D, numbers(device=device).detach())
    value = d.sample((50,)).requires_grad_()
    levels = d.cdf(value)
    assert_close(minitorch.autograd.grad(levels.sum(), value)[0], d.log_prob(value).exp())
    assert_mean(levels.flatten(), 0.5)
    if name not in ("gamma", "mixture"):
        assert_close(d.icdf(levels), value)


@pytest.mark.parametrize(
    "name", ["bernoulli probs", "binomial logits", "categorical probs", "one-hot"]
)
def test_the_listed_outcomes_have_all_the_probability(name, device):
    d = FAMILIES[name](D, numbers(device=device))
    assert d.has_enumerate_support
    for expand in (True, False):
        probs = d.log_prob(d.enumerate_support(expand)).exp()
        assert_close(probs.sum(0), probs.new_ones(d.batch_shape))
    assert_close(d.log_prob(d.mode).exp(), probs.amax(0))


@pytest.mark.parametrize("a", [0.01, 0.7, 6, 499, 501])
def test_the_implicit_gradient_keeps_a_draw_at_its_quantile(a):
    a = tensor(a, dtype=minitorch.float64)
    log_x = D.Gamma(a, 1).sample((20,)).log()
    slope, h = implicit_slope(a.expand(20), log_x), 1e-5 * a.sqrt().minimum(a)
    levels = [gamma_cdf(a + step, (log_x + step * slope).exp()) for step in (h, -h)]
    unmoved = [gamma_cdf(a + step, log_x.exp()) for step in (h, -h)]
    assert ((levels[0] - levels[1]).abs() < 2e-5 * (unmoved[0] - unmoved[1]).abs()).all()


def test_gamma_draws_carry_the_implicit_gradient_and_its_derivative():
    a = minitorch.full((DRAWS,), 2.5, dtype=minitorch.float64, requires_grad=True)
    draws = D.Gamma(a, 1).rsample()
    (first,) = minitorch.autograd.grad(draws.square().sum(), a, create_graph=True)
    assert_close(first, 2 * draws**2 * implicit_slope(a, draws.log()))
    assert_mean(first, 6)  # E[x²] = a² + a
    assert_mean(minitorch.autograd.grad(first.sum(), a)[0], 2)


def test_gamma_cdf_from_one_end_to_the_other():
    x = tensor([0, 1e-9, 1, 30, 1e9, math.inf], dtype=minitorch.float64)
    assert_close(D.Gamma(x.new_tensor(1), 2).cdf(x), -(-2 * x).expm1(), rtol=1e-13, atol=0)


@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.bfloat16])
@pytest.mark.parametrize("size", [1e-4, 1e6])
def test_extreme_concentrations_give_finite_results(size, dtype):
    a = minitorch.full((3,), size, dtype=dtype, requires_grad=True)
    for d in (D.Gamma(a, 1), D.Beta(a, a), D.Dirichlet(a)):
        draws = d.rsample((50,))
        assert draws.dtype is dtype and d.log_prob(draws).isfinite().all()
        assert minitorch.autograd.grad(draws[..., 0].sum(), a)[0].isfinite().all()


def test_certain_and_very_large_counts(device):
    p = tensor([0.0, 1.0], device=device)
    assert D.Binomial(9, p).sample().tolist() == D.Multinomial(9, p).sample().tolist() == [0, 9]
    assert D.Binomial(9, logits=p.log() - (1 - p).log()).log_prob(9 * p).tolist() == [0, 0]
    assert D.Multinomial(9, logits=p.log()).log_prob(9 * p).item() == 0
    assert D.Poisson(p * 1e12).sample().tolist() == approx([0, 1e12], rel=1e-5)
    assert D.Poisson(p).log_prob(tensor(0)).tolist() == [0, -1]
    assert D.Binomial(10**9, 0.25).sample().item() == approx(2.5e8, rel=1e-3)


REAL_VALUED = ["normal", "laplace", "gumbel", "narrow uniform", "exponential", "gamma", "beta"]
NO_FORMULA = {(p, "laplace") for p in REAL_VALUED[2:]} | {("laplace", "gumbel"), ("beta", "gumbel")}
PAIRS = [pair for pair in itertools.product(REAL_VALUED, repeat=2) if pair not in NO_FORMULA] + [
    ("dirichlet", "dirichlet"),
    ("binomial logits", "binomial probs"),
    ("poisson", "poisson"),
    ("bernoulli probs", "poisson"),
    ("poisson", "binomial probs"),
    ("one-hot", "one-hot"),
    ("mvn covariance", "mvn factor"),
    ("mvn factor", "mvn precision"),
    ("independent", "independent"),
]


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_kl_is_the_mean_log_ratio(first, second):
    p, q = FAMILIES[first](D, numbers(1) / 3), FAMILIES[second](D, numbers(2) / 3)
    exact = kl_divergence(p, q)
    draws = p.expand(exact.shape).sample((DRAWS,))
    fits = q.support.check(draws).all(0)
    assert exact[~fits].isinf().all()
    if (finite := exact.isfinite()).any():
        q._validate_args = False
        assert_mean((p.log_prob(draws) - q.log_prob(draws))[:, finite], exact[finite])
    assert (~fits).any() or finite.all()


def test_a_distribution_of_ones_own():
    class Spike(D.Distribution):
        arg_constraints = {"place": constraints.positive}  # noqa: RUF012

        def __init__(self, place):
            self.place = self.mean = place
            super().__init__(place.shape)

    class Shifted(D.Normal):
        pass

    D.register_kl(Spike, D.Normal)(lambda p, q: -q.log_prob(p.place))
    assert kl_divergence(Spike(tensor(1.0)), Shifted(1, 1)).item() == approx(0.9189385)
    assert Spike(tensor(2.0)).mean == 2
    with pytest.raises(ValueError, match="Spike: place must be above 0"):
        Spike(tensor(0.0))
    with pytest.raises(NotImplementedError, match="Spike does not define expand"):
        Spike(tensor(1.0)).expand((2,))


def test_a_mixture_shares_its_weights_over_a_batch():
    centres = tensor([[-9.0, 9.0], [20.0, 30.0]])
    d = D.MixtureSameFamily(D.Categorical(tensor([0.0, 1.0])), D.Normal(centres, 0.01))
    assert d.batch_shape == (2,) and d.sample((3,)).round().tolist() == [[9, 30]] * 3


ones, eye = minitorch.ones, minitorch.eye


def test_parameters_of_other_shapes_and_dtypes():
    assert D.Binomial(ones(1).double(), ones(1) / 2).mean.dtype is minitorch.float32
    p, q = D.MultivariateNormal(ones(1), eye(2)), D.MultivariateNormal(ones(2), eye(2).double())
    assert p.mean.tolist() == [1, 1] and kl_divergence(p, q) == kl_divergence(q, p) == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: D.Uniform(1, 1), ValueError, "low must be below high"),
        (lambda: D.Uniform(0, 1).log_prob(tensor(2.0)), ValueError, "from its lower bound"),
        (lambda: D.Laplace(0, -1), ValueError, "scale must be above 0"),
        (lambda: D.Gamma(0, 1), ValueError, "concentration must be above 0"),
        (lambda: D.Beta(1, math.nan), ValueError, "concentration0"),
        (lambda: D.Beta(1, 1).cdf(tensor(0.5)), NotImplementedError, "cdf"),
        (lambda: D.Exponential(1).log_prob(tensor(-1.0)), ValueError, "0 or more"),
        (lambda: D.Dirichlet(tensor(1.0)), ValueError, "last dimension"),
        (lambda: D.Dirichlet(ones(2)).log_prob(ones(2)), ValueError, "add up to 1"),
        (lambda: D.Dirichlet(ones(2)).log_prob(ones(1)), ValueError, r"end in \(2,\)"),
        (lambda: D.Poisson(-1), ValueError, "rate"),
        (lambda: D.Poisson(1).log_prob(tensor(0.5)), ValueError, "one of 0, 1, 2"),
        (lambda: D.Poisson(1).rsample(), NotImplementedError, "no gradient"),
        (lambda: D.Poisson(1).sample((-1,)), RuntimeError, "negative size"),
        (lambda: D.Poisson(ones(2)).expand((1,)), RuntimeError, "cannot expand"),
        (lambda: D.Binomial(2.5, 0.5), ValueError, "total_count"),
        (lambda: D.Binomial(2, 0.5).log_prob(tensor(3)), ValueError, "whole number"),
        (lambda: D.Binomial(tensor([1, 2]), 0.5).entropy(), NotImplementedError, "one total_count"),
        (lambda: D.Multinomial(ones(2)), TypeError, "total_count"),
        (lambda: D.Multinomial(1, ones(2)).log_prob(ones(2)), ValueError, "total_count of 1"),
        (lambda: D.OneHotCategorical(ones(2)).log_prob(ones(2)), ValueError, "one-hot"),
        (lambda: D.MultivariateNormal(ones(2)), ValueError, "give one of"),
        (lambda: D.MultivariateNormal([0.0], eye(1)), TypeError, "two tensors"),
        (lambda: D.MultivariateNormal(ones(2), ones(2)), ValueError, r"\(2,\) and \(2,\)"),
        (lambda: D.MultivariateNormal(ones(2), -eye(2)), ValueError, "positive definite"),
        (lambda: D.MultivariateNormal(ones(2), ones(2, 2).tril()), ValueError, "symmetric"),
        (lambda: D.MultivariateNormal(ones(2), scale_tril=ones(2, 2)), ValueError, "triangular"),
        (lambda: D.Independent(D.Normal(0, 1), 1), ValueError, "cannot take 1"),
        (lambda: D.MixtureSameFamily(D.Normal(0, 1), D.Normal(0, 1)), ValueError, "Categorical"),
        (
            lambda: D.MixtureSameFamily(D.Categorical(ones(2)), D.Normal(ones(2, 3), 1)),
            ValueError,
            "use Independent",
        ),
        (lambda: kl_divergence(D.Dirichlet(ones(1)), D.Dirichlet(ones(2))), ValueError, "shape"),
        (lambda: kl_divergence(D.Beta(1, 1), D.Gumbel(0, 1)), NotImplementedError, "no formula"),
        (
            lambda: kl_divergence(D.Binomial(1, 0.5), D.Binomial(2, 0.5)),
            NotImplementedError,
            "lower total_count",
        ),
        (lambda: D.register_kl(D.Normal, "Beta"), TypeError, "subclasses"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
