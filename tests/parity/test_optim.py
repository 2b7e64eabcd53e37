import numpy as np
import pytest
import torch

import minitorch

SHARED = [{}, dict(weight_decay=0.1), dict(maximize=True, weight_decay=0.1)]
OWN = {
    "SGD": [
        dict(momentum=0.9),
        dict(momentum=0.9, dampening=0.3),
        dict(momentum=0.5, nesterov=True),
    ],
    "Adam": [
        dict(amsgrad=True),
        dict(betas=(0.5, 0.7), eps=0.1),
        dict(decoupled_weight_decay=True),
    ],
    "AdamW": [dict(amsgrad=True, betas=(0.5, 0.7))],
    "RMSprop": [
        dict(centered=True),
        dict(momentum=0.5),
        dict(centered=True, momentum=0.9, alpha=0.9),
    ],
    "Adagrad": [dict(lr_decay=0.1, eps=0.1), dict(initial_accumulator_value=0.5)],
    "Adadelta": [dict(rho=0.5, eps=0.01)],
    "Adamax": [dict(betas=(0.5, 0.7), eps=0.1)],
    "RAdam": [dict(betas=(0.5, 0.9), eps=0.1), dict(decoupled_weight_decay=True)],
    "NAdam": [dict(betas=(0.5, 0.7), momentum_decay=0.1), dict(decoupled_weight_decay=True)],
    "Adafactor": [dict(beta2_decay=-0.5, d=1.5), dict(lr=0.5, eps=(0.5, 1.0))],
}
CASES = [(name, own | shared) for name in OWN for own in [{}, *OWN[name]] for shared in SHARED]


@pytest.fixture(autouse=True)
def float64_counters():
    """PyTorch keeps NAdam's product of momenta in the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def build(lib, name, options, values, named=False):
    params = [lib.tensor(x, dtype=lib.float64, requires_grad=True) for x in values]
    items = list(zip("abc", params, strict=True)) if named else params
    groups = [{"params": items[:2]}, {"params": items[2:], "lr": 0.03}]
    return params, getattr(lib.optim, name)(groups, **options)


def train(lib, params, opt, steps):
    for t in steps:
        for i, p in enumerate(params):
            noise = np.random.default_rng([t, i]).normal(size=tuple(p.shape))
            p.grad = None if (t + i) % 7 == 0 else p.detach().sin() + lib.tensor(noise)
        opt.step()


def assert_same(ours, theirs):
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(x.tolist(), y.tolist(), rtol=1e-9, atol=1e-12)


def converted(x):
    if isinstance(x, dict):
        return {key: converted(each) for key, each in x.items()}
    if isinstance(x, list):
        return list(map(converted, x))
    return minitorch.tensor(x.numpy()) if isinstance(x, torch.Tensor) else x


START = [[[1.0, -2.0], [0.5, 0.0]], 0.3, [2.0, -1.0, 0.1]]
MATRICES = [np.random.default_rng(0).normal(size=shape) for shape in [(3, 5), (6, 2), (4, 4)]]
CUBE = np.random.default_rng(0).normal(size=(2, 3, 4))


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_100_steps(name, options):
    runs = {lib: build(lib, name, options, START) for lib in (minitorch, torch)}
    for lib, run in runs.items():
        train(lib, *run, range(100))
    assert_same(runs[minitorch][0], runs[torch][0])


@pytest.mark.parametrize(("name", "options"), [(n, own) for n in OWN for own in OWN[n]], ids=str)
@pytest.mark.parametrize(("before", "named"), [(0, False), (9, False), (9, True)])
def test_continuing_from_pytorchs_state(name, options, before, named):
    theirs = build(torch, name, options, START, named)
    train(torch, *theirs, range(before))
    ours = build(minitorch, name, {}, [p.tolist() for p in theirs[0]], named)
    ours[1].load_state_dict(converted(theirs[1].state_dict()))
    train(torch, *theirs, range(before, 20))
    train(minitorch, *ours, range(before, 20))
    assert_same(ours[0], theirs[0])


@pytest.mark.parametrize("name", [*OWN, "Muon", "LBFGS"])
def test_defaults(name):
    ours, theirs = (
        getattr(lib.optim, name)([lib.ones(2, 2, requires_grad=True)]).defaults
        for lib in (minitorch, torch)
    )
    assert ours == {key: theirs[key] for key in ours}
    assert theirs.keys() - ours.keys() <= {"foreach", "fused", "capturable", "differentiable"}


@pytest.mark.parametrize("name", ["Adamax", "RAdam", "NAdam", "Adafactor", "Muon"])
def test_state_has_the_same_keys_and_shapes(name):
    shapes = []
    for lib in (minitorch, torch):
        params, opt = build(lib, name, {}, MATRICES if name == "Muon" else [*START[:2], CUBE])
        train(lib, params, opt, range(3))
        shapes.append([{k: tuple(np.shape(x)) for k, x in opt.state[p].items()} for p in params])
    assert shapes[0] == shapes[1]


def test_adafactor_factors_the_last_two_dimensions():
    runs = {lib: build(lib, "Adafactor", {}, [*MATRICES[:2], CUBE]) for lib in (minitorch, torch)}
    for lib, run in runs.items():
        train(lib, *run, range(20))
    assert_same(runs[minitorch][0], runs[torch][0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        dict(nesterov=False, momentum=0.5, weight_decay=0),
        dict(adjust_lr_fn="match_rms_adamw", lr=0.1),
        dict(ns_steps=3, ns_coefficients=(1.5, -0.5, 0.0), eps=100.0),
    ],
    ids=str,
)
@pytest.mark.parametrize("before", [0, 4])
def test_muon(options, before):
    theirs = build(torch, "Muon", options, MATRICES)
    train(torch, *theirs, range(before))
    ours = build(minitorch, "Muon", {}, [p.tolist() for p in theirs[0]])
    ours[1].load_state_dict(converted(theirs[1].state_dict()))
    train(torch, *theirs, range(before, 20))
    train(minitorch, *ours, range(before, 20))
    assert_same(ours[0], theirs[0])


LOSSES = {
    "rosenbrock": lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    "bumpy": lambda x: ((3 * x).sin() + 0.1 * x**2).sum() + 0.1 * x[0] * x[3],
    "nearly flat": lambda x: 1e-3 * (1 + (x - 20) ** 2).sqrt().sum(),
    "steep": lambda x: (4 * x).cosh().sum() + x.prod(),
}


def lbfgs(lib, loss, options, values=([-1.2, 1.0, 0.4], 0.7, [5.0])):
    params = [lib.tensor(x, dtype=lib.float64, requires_grad=True) for x in values]
    opt, visited = lib.optim.LBFGS(params, **options), []

    def closure():
        opt.zero_grad()
        x = lib.cat([params[0], params[1][None]])  # the last parameter gets no gradient
        visited.append(x.tolist())
        (value := LOSSES[loss](x)).backward()
        return value

    return params, opt, closure, visited


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "options",
    [
        dict(lr=0.05, max_iter=4),
        dict(lr=0.05, max_iter=9, max_eval=3, history_size=2),
        dict(line_search_fn="strong_wolfe", max_iter=5, max_eval=40),
        dict(line_search_fn="strong_wolfe", max_iter=4, history_size=3),
        dict(line_search_fn="strong_wolfe", max_iter=1),
        dict(line_search_fn="strong_wolfe", max_iter=3, max_eval=30, lr=8),
        dict(line_search_fn="strong_wolfe", max_iter=3, max_eval=30, lr=0.001),
        dict(line_search_fn="strong_wolfe", tolerance_grad=0.1, max_iter=5),
        dict(line_search_fn="strong_wolfe", tolerance_change=0.01, max_iter=5),
    ],
    ids=str,
)
def test_lbfgs_evaluates_the_same_points(loss, options):
    runs = [lbfgs(lib, loss, options) for lib in (minitorch, torch)]
    losses = [[opt.step(closure).item() for _ in range(3)] for _, opt, closure, _ in runs]
    np.testing.assert_allclose(*losses, rtol=1e-6)
    np.testing.assert_allclose(*(visited for *_, visited in runs), rtol=1e-6, atol=1e-9)
    ours, theirs = (opt.state[params[0]] for params, opt, *_ in runs)
    assert ours.keys() == theirs.keys() - {"al"}
    assert (ours["n_iter"], ours["func_evals"]) == (theirs["n_iter"], theirs["func_evals"])


def test_lbfgs_continues_from_pytorchs_state():
    params, opt, closure, _ = lbfgs(
        torch, "rosenbrock", dict(line_search_fn="strong_wolfe", max_iter=5)
    )
    opt.step(closure)
    ours, our_opt, our_closure, _ = lbfgs(minitorch, "rosenbrock", {}, [p.tolist() for p in params])
    our_opt.load_state_dict(converted(opt.state_dict()))
    opt.step(closure)
    our_opt.step(our_closure)
    assert_same(ours, params)


@pytest.mark.parametrize("order", [0.5, 1, 2, 3, "inf"])
@pytest.mark.parametrize("limit", [0.1, 100])
def test_clipping(order, limit):
    results = []
    for lib in (minitorch, torch):
        params, _ = build(lib, "SGD", {}, START)
        lib.nn.utils.parameters_to_vector(params).square().sum().backward()
        norm = lib.nn.utils.clip_grad_norm_(params, limit, order)
        lib.nn.utils.clip_grad_value_(params[0], limit / 50)
        results.append([norm, *(p.grad for p in params)])
    assert_same(*results)
