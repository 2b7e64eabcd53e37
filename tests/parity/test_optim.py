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
}
CASES = [(name, own | shared) for name in OWN for own in [{}, *OWN[name]] for shared in SHARED]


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
    return minitorch.tensor(x.numpy()) if isinstance(x, torch.Tensor) else x


START = [[[1.0, -2.0], [0.5, 0.0]], 0.3, [2.0, -1.0, 0.1]]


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
