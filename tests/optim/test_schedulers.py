import copy
import itertools
import json
import math
import pickle

import numpy as np
import pytest

import minitorch
from minitorch import optim
from minitorch.optim import lr_scheduler as L


def optimizer(lr=1.0, kind=optim.SGD):
    groups = [{"params": minitorch.zeros(1), "lr": rate} for rate in (lr, lr / 2)]
    return kind(groups)


def run(scheduler, steps):
    """The settings of the groups before each step."""
    seen = []
    for _ in range(steps):
        groups = scheduler.optimizer.param_groups
        seen.append([{k: x for k, x in group.items() if k != "params"} for group in groups])
        scheduler.step(*[1.0] * isinstance(scheduler, L.ReduceLROnPlateau))
    return seen


def rates(scheduler, steps, key="lr"):
    return [groups[0][key] for groups in run(scheduler, steps)]


class Harmonic(L.LRScheduler):
    def __init__(self, optimizer, shift):
        self.shift = shift
        super().__init__(optimizer)

    def get_lr(self):
        return [lr / (self.last_epoch + self.shift) for lr in self.base_lrs]


def one_cycle(opt, **options):
    return L.OneCycleLR(opt, 1, pct_start=3 / 8, div_factor=2, total_steps=8, **options)


def triangles(opt, **options):
    return L.CyclicLR(opt, 1, 3, step_size_up=2, step_size_down=1, **options)


def nested(opt):
    chain = L.ChainedScheduler([L.ConstantLR(opt, 0.5, 2), L.ExponentialLR(opt, 0.5)])
    inner = L.SequentialLR(opt, [chain, triangles(opt)], [3])
    return L.SequentialLR(opt, [L.LinearWarmup(opt, 2), inner], [2])


SCHEDULES = {
    "step": (lambda o: L.StepLR(o, np.int64(2), np.float32(0.5)), [1, 1, 0.5, 0.5, 0.25]),
    "multi": (lambda o: L.MultiStepLR(o, [3, 1, 3], 0.5), [1, 0.5, 0.5, 0.125, 0.125]),
    "exponential": (lambda o: L.ExponentialLR(o, 0.5), [1, 0.5, 0.25, 0.125]),
    "constant": (lambda o: L.ConstantLR(o, 0.25, 2), [0.25, 0.25, 1, 1]),
    "constant 0": (lambda o: L.ConstantLR(o, 0, 2), [0, 0, 1, 1]),
    "linear": (lambda o: L.LinearLR(o, 0.5, 0, 2), [0.5, 0.25, 0, 0]),
    "warmup": (lambda o: L.LinearWarmup(o, 4), [0.25, 0.5, 0.75, 1, 1]),
    "no warmup": (lambda o: L.LinearWarmup(o, 0), [1, 1]),
    "polynomial": (lambda o: L.PolynomialLR(o, 2, 2), [1, 0.25, 0, 0]),
    "cosine": (lambda o: L.CosineAnnealingLR(o, 3, 0.2), [1, 0.8, 0.4, 0.2, 0.4, 0.8, 1]),
    "restarts": (lambda o: L.CosineAnnealingWarmRestarts(o, 1, 3), [1, 1, 0.75, 0.25, 1]),
    "lambda": (lambda o: L.LambdaLR(o, [lambda t: t + 1, math.exp]), [1, 2, 3]),
    "triangular": (triangles, [1, 2, 3, 1, 2, 3]),
    "triangular2": (lambda o: triangles(o, mode="triangular2"), [1, 2, 3, 1, 1.5, 2]),
    "exp_range": (lambda o: triangles(o, mode="exp_range", gamma=0.5), [1, 1.5, 1.5, 1]),
    "scale_fn": (lambda o: triangles(o, scale_fn=lambda n: n), [1, 2, 3, 1, 3, 5]),
    "one cycle": (
        lambda o: one_cycle(o, anneal_strategy="linear", final_div_factor=1),
        [0.5, 0.75, 1, 0.9, 0.8, 0.7, 0.6, 0.5],
    ),
    "three phases": (
        lambda o: one_cycle(o, three_phase=True, final_div_factor=5),
        [0.5, 0.75, 1, 0.75, 0.5, 0.4, 0.2, 0.1],
    ),
    "plateau": (
        lambda o: L.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=1, min_lr=0.3),
        [1, 1, 1, 0.5, 0.5, 0.5, 0.3, 0.3],
    ),
    "nested": (nested, [0.5, 1, 0.5, 0.25, 0.25, 1, 2, 3]),
    "chained": (
        lambda o: L.ChainedScheduler([L.LinearWarmup(o, 2), L.ExponentialLR(o, 0.5)]),
        [0.5, 0.5, 0.25],
    ),
    "subclass": (lambda o: Harmonic(o, 2), [1 / 2, 1 / 3, 1 / 4]),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_rates_follow_the_formula(name):
    make, expected = SCHEDULES[name]
    assert rates(make(optimizer()), len(expected)) == pytest.approx(expected, abs=1e-12)


def test_step_lr_is_exact():
    scheduler = L.StepLR(optimizer(0.02), step_size=2, gamma=0.5)
    assert rates(scheduler, 6) == [0.02, 0.02, 0.01, 0.01, 0.005, 0.005]
    assert scheduler.get_last_lr() == scheduler.get_lr() == [0.0025, 0.00125]


ORDERS = [
    order
    for order in itertools.permutations(["build", "load", "load optimizer"])
    if order.index("build") < order.index("load")
]


@pytest.mark.parametrize("name", SCHEDULES)
@pytest.mark.parametrize("order", [*ORDERS, ("build", "load")], ids=", ".join)
def test_resuming_from_json_in_any_order(name, order):
    make = SCHEDULES[name][0]
    for kind, before in itertools.product([optim.SGD, optim.Adam], [0, 1, 4]):
        original, opt = make(optimizer(kind=kind)), optimizer(7.0, kind)
        run(original, before)
        for action in order:
            if action == "build":
                resumed = make(opt)
            elif action == "load":
                resumed.load_state_dict(json.loads(json.dumps(original.state_dict())))
            else:
                opt.load_state_dict(original.optimizer.state_dict())
        for ours, theirs in zip(run(resumed, 4), run(original, 4), strict=True):
            assert ours == theirs


def test_schedulers_stepped_side_by_side_load_in_either_order():
    def pair():
        opt = optimizer()
        return [L.ExponentialLR(opt, 0.5), L.StepLR(opt, 1, 0.5)]

    originals, twins = pair(), pair()
    for each in originals:
        each.step()
    for original, twin in zip(originals[::-1], twins[::-1], strict=True):
        twin.load_state_dict(original.state_dict())
    assert twins[0].optimizer.lr == 0.25


def test_a_failed_load_changes_nothing():
    def sequence(last, gamma):
        opt = optimizer()
        return L.SequentialLR(opt, [L.ExponentialLR(opt, gamma), last(opt)], [3])

    source, scheduler = sequence(L.LinearLR, 0.1), sequence(L.ConstantLR, 0.5)
    run(source, 2)
    before = scheduler.state_dict()
    with pytest.raises(ValueError, match=r"ConstantLR\.state_dict"):
        scheduler.load_state_dict(source.state_dict())
    assert scheduler.state_dict() == before


class Scale:
    def __init__(self, by, optimizer):
        self.by, self.optimizer = by, optimizer

    def __call__(self, t):
        return self.by**t


def test_a_schedule_that_is_an_object_has_its_attributes_saved():
    scheduler = L.LambdaLR(opt := optimizer(), scale := Scale(3, opt))
    state = L.LambdaLR(other := optimizer(), Scale(0.5, other)).state_dict()
    scheduler.load_state_dict(json.loads(json.dumps(state)))
    assert scale.optimizer is opt
    assert rates(scheduler, 3) == [1, 0.5, 0.25]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_deepcopy_and_pickle(clone):
    scheduler = nested(optimizer())
    run(scheduler, 3)
    assert run(clone(scheduler), 5) == run(scheduler, 5)


def test_momentum_moves_against_the_rate():
    assert rates(triangles(optimizer()), 4, "momentum") == pytest.approx([0.9, 0.85, 0.8, 0.9])
    betas = rates(one_cycle(optimizer(kind=optim.Adam)), 3, "betas")
    assert betas == [pytest.approx((beta, 0.999)) for beta in (0.95, 0.9, 0.85)]
    assert rates(triangles(optimizer(), cycle_momentum=False), 2, "momentum") == [0, 0]


def test_a_rate_set_by_hand_and_a_new_group_are_scaled_from_then_on():
    opt = optimizer()
    scheduler = L.ExponentialLR(opt, 0.5)
    opt.lr = 8
    opt.add_param_group({"params": minitorch.zeros(1), "lr": 2})
    scheduler.step()
    assert scheduler.get_last_lr() == [4, 4, 1]


def test_jumping_to_an_epoch():
    opt = optimizer()
    L.StepLR(opt, 2, 0.5).step(5)
    assert opt.lr == 0.25
    assert rates(L.StepLR(opt, 2, 0.5, last_epoch=5), 3) == [0.125, 0.125, 0.0625]
    L.CosineAnnealingWarmRestarts(opt, 1, 2).step(1 + 2 / 3)
    assert opt.lr == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("options", "values", "cuts"),
    [
        (dict(threshold=0.1), [10, 8.9, 8.5], 1),
        (dict(threshold=0.1, threshold_mode="abs"), [10, 8.9, 8.5], 0),
        (dict(mode="max"), [1, 2, 1, math.nan], 2),
        (dict(eps=0.3), [1, 1, 1], 1),
    ],
)
def test_what_counts_as_a_plateau(options, values, cuts, device):
    scheduler = L.ReduceLROnPlateau(optimizer(), factor=0.5, patience=0, **options)
    for value in values:
        scheduler.step(minitorch.tensor(float(value), device=device, requires_grad=True))
    assert scheduler.optimizer.lr == 0.5**cuts


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda o: L.StepLR(o.param_groups, 1), TypeError, "needs an Optimizer"),
        (lambda o: L.StepLR(o, 0), ValueError, "step_size"),
        (lambda o: L.StepLR(o, 1, last_epoch=3), KeyError, "initial_lr"),
        (lambda o: L.StepLR(o, 1).step(0.37), TypeError, "only ReduceLROnPlateau"),
        (lambda o: L.ExponentialLR(o, -1), ValueError, "gamma"),
        (lambda o: L.LinearLR(o, 0), ValueError, "start_factor"),
        (lambda o: L.LinearWarmup(o, -1), ValueError, "warmup_steps"),
        (lambda o: L.LambdaLR(o, [abs]), ValueError, "2 parameter groups"),
        (lambda o: L.LRScheduler(o), NotImplementedError, "get_lr"),
        (lambda o: triangles(o, mode="sine"), ValueError, "triangular2"),
        (lambda o: triangles(optimizer(kind=optim.Adagrad)), ValueError, "cycle_momentum=False"),
        (lambda o: L.OneCycleLR(o, 1, epochs=2), ValueError, "steps_per_epoch"),
        (lambda o: run(one_cycle(o), 9), ValueError, "total_steps is 8"),
        (lambda o: L.ReduceLROnPlateau(o, factor=1), ValueError, "factor"),
        (lambda o: L.SequentialLR(o, [L.LinearLR(o)], [1]), ValueError, "milestone"),
        (lambda o: L.SequentialLR(optimizer(), [L.LinearLR(o)], []), ValueError, "same optimizer"),
        (lambda o: L.ChainedScheduler([L.ReduceLROnPlateau(o)]), ValueError, "needs a metric"),
        (lambda o: L.ChainedScheduler([]), ValueError, "at least one"),
        (lambda o: L.LinearLR(o).load_state_dict(o.state_dict()), ValueError, "LinearLR"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make(optimizer())
