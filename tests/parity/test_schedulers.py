import math
import re

import numpy as np
import pytest
import torch

import minitorch

CASES = [
    ("StepLR", dict(step_size=7)),
    ("StepLR", dict(step_size=1, gamma=1.1)),
    ("MultiStepLR", dict(milestones=[0, 30, 10, 30, 80], gamma=0.5)),
    ("ExponentialLR", dict(gamma=0.9)),
    ("ConstantLR", {}),
    ("ConstantLR", dict(factor=0.1, total_iters=40)),
    ("LinearLR", {}),
    ("LinearLR", dict(start_factor=1, end_factor=0, total_iters=60)),
    ("PolynomialLR", {}),
    ("PolynomialLR", dict(total_iters=70, power=0.9)),
    ("CosineAnnealingLR", dict(T_max=100)),
    ("CosineAnnealingLR", dict(T_max=13, eta_min=0.01)),
    ("CosineAnnealingWarmRestarts", dict(T_0=9)),
    ("CosineAnnealingWarmRestarts", dict(T_0=4, T_mult=3, eta_min=0.01)),
    ("LambdaLR", dict(lr_lambda=lambda t: 1 / (1 + t))),
    ("LambdaLR", dict(lr_lambda=[lambda t: t // 9, lambda t: 0.9**t])),
    *[
        ("CyclicLR", dict(base_lr=[0.01, 0.02], max_lr=0.5, step_size_up=7) | options)
        for options in [
            {},
            dict(step_size_down=12, mode="triangular2", base_momentum=[0.5, 0.6]),
            dict(mode="exp_range", gamma=0.97, cycle_momentum=False),
            dict(scale_fn=lambda n: 1 / n),
            dict(scale_fn=lambda t: 0.99**t, scale_mode="iterations"),
        ]
    ],
    *[
        ("OneCycleLR", dict(max_lr=[0.5, 0.2], anneal_strategy=strategy) | options)
        for strategy in ("cos", "linear")
        for options in [
            dict(total_steps=100),
            dict(epochs=7, steps_per_epoch=15, pct_start=0.25, three_phase=True),
            dict(total_steps=100, pct_start=0.0, cycle_momentum=False),
            dict(total_steps=120, div_factor=5, final_div_factor=3, max_momentum=[0.9, 0.99]),
        ]
    ],
    ("ReduceLROnPlateau", {}),
    ("ReduceLROnPlateau", dict(mode="max", patience=2, cooldown=3, min_lr=[0.001, 0])),
    ("ReduceLROnPlateau", dict(patience=1, factor=0.8, threshold=0.1, eps=1e-3)),
    ("ReduceLROnPlateau", dict(patience=3, factor=0.7, threshold=0.05, threshold_mode="abs")),
    ("ReduceLROnPlateau", dict(mode="max", patience=0, factor=0.9, threshold_mode="abs")),
]
PARTS = [case for case in CASES if case[0] != "ReduceLROnPlateau"]


def compare(make, kind="SGD", step=lambda scheduler, t: scheduler.step()):
    histories = []
    for lib in (minitorch, torch):
        groups = [{"params": lib.zeros(1), "lr": lr} for lr in (0.1, 0.4)]
        opt = getattr(lib.optim, kind)(groups)
        groups = opt.param_groups
        scheduler, history = make(lib.optim.lr_scheduler, opt), []
        for t in range(101):
            history.append([[g["lr"], *g.get("betas", [g.get("momentum")])] for g in groups])
            if t < 100:
                opt.step()
                step(scheduler, t)
        histories.append(history)
    np.testing.assert_allclose(*histories, rtol=1e-9, atol=1e-15)


def label(value):
    """Without the address of a lambda, on which pytest's workers would disagree."""
    return re.sub(r" at 0x\w+", "", str(value))


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize(("name", "options"), CASES, ids=label)
def test_100_steps(name, options, kind):
    def step(scheduler, t):
        scheduler.step(*[math.sin(t / 5) + 2 - t / 80] * (name == "ReduceLROnPlateau"))

    compare(lambda L, opt: getattr(L, name)(opt, **options), kind, step)


@pytest.mark.parametrize(("name", "options"), PARTS, ids=label)
@pytest.mark.parametrize("way", ["first", "last", "chained"])
def test_combined(name, options, way):
    def make(L, opt):
        if way == "first":
            parts = [getattr(L, name)(opt, **options), L.ExponentialLR(opt, 0.9)]
            return L.SequentialLR(opt, parts, [60])
        if way == "chained":
            return L.ChainedScheduler([getattr(L, name)(opt, **options), L.StepLR(opt, 9, 0.8)])
        parts = [L.LinearLR(opt), L.ConstantLR(opt), getattr(L, name)(opt, **options)]
        return L.SequentialLR(opt, parts, [8, 11])

    compare(make)


@pytest.mark.parametrize("T_mult", [1, 2])
def test_warm_restarts_at_fractions_of_an_epoch(T_mult):
    compare(
        lambda L, opt: L.CosineAnnealingWarmRestarts(opt, 3, T_mult),
        step=lambda scheduler, t: scheduler.step(t / 4),
    )


def test_a_subclass():
    def make(L, opt):
        class Floored(L.ExponentialLR):
            def get_lr(self):
                return [max(lr, 0.01 / self._step_count) for lr in super().get_lr()]

        return Floored(opt, 0.8)

    compare(make)
