"""Training goes on unchanged after its state has crossed from one library to the other."""

import io
import math

import numpy as np
import pytest
import torch

import minitorch
from tests.parity.test_schedulers import CASES, PARTS, label

OTHER = {torch: minitorch, minitorch: torch}


def carried(obj, source):
    """The object as the other library loads it, from a file that `source` saved."""
    file = io.BytesIO()
    if source is torch:
        torch.save(obj, file)
        return minitorch.load(io.BytesIO(file.getvalue()))
    minitorch.save(obj, file, format="torch")
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


class Run:
    def __init__(self, lib):
        nn, self.lib, self.epoch = lib.nn, lib, 0
        layers = nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.GELU(), nn.Flatten()
        self.model = nn.Sequential(*layers, nn.Linear(36, 3))
        if lib is torch:  # so that its weights and its optimizer's state are not row-major
            self.model.to(memory_format=torch.channels_last)
        self.optimizer = lib.optim.AdamW(self.model.parameters(), lr=0.02, weight_decay=0.1)
        self.scheduler = lib.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, T_max=12)

    def train(self, epochs):
        losses = []
        for self.epoch in range(self.epoch + 1, self.epoch + 1 + epochs):  # noqa: B020
            rng = np.random.default_rng(self.epoch)
            for _ in range(3):
                x = self.lib.tensor(rng.standard_normal((8, 2, 5, 5), np.float32))
                y = self.lib.tensor(rng.integers(0, 3, 8))
                loss = self.lib.nn.functional.cross_entropy(self.model(x), y)
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                losses.append(loss.item())
            self.scheduler.step()
        return losses

    def moved(self):
        """A new run in the other library, resumed from a checkpoint of this one."""
        parts = "model", "optimizer", "scheduler"
        state = {name: getattr(self, name).state_dict() for name in parts} | {"epoch": self.epoch}
        checkpoint, run = carried(state, self.lib), Run(OTHER[self.lib])
        for name in parts:
            getattr(run, name).load_state_dict(checkpoint[name])
        run.epoch = checkpoint["epoch"]
        return run


def test_a_checkpoint_goes_from_pytorch_to_minitorch_and_back():
    torch.manual_seed(0)
    unbroken = Run(torch)
    unbroken.train(3)
    resumed = unbroken
    for lib in minitorch, torch, minitorch:
        resumed = resumed.moved()
        assert resumed.lib is lib
        np.testing.assert_allclose(resumed.train(3), unbroken.train(3), rtol=1e-5)
    assert resumed.epoch == 12


OPTIMIZERS = [
    *[
        (name, {})
        for name, kind in vars(minitorch.optim).items()
        if isinstance(kind, type) and name != "Optimizer"
    ],
    ("SGD", dict(momentum=0.9, dampening=0.5)),
    ("Adam", dict(amsgrad=True)),
    ("Adagrad", dict(initial_accumulator_value=0.5, lr_decay=0.1)),
    ("RMSprop", dict(momentum=0.5, centered=True)),
]


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS, ids=str)
@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize("named", [False, True])
def test_an_optimizers_state_crosses_both_ways(name, options, before, named):
    def build(lib, values):
        w = lib.tensor(values, dtype=lib.float64, requires_grad=True)
        small = {"max_iter": 2, "lr": 0.1} if name == "LBFGS" else {}
        return w, getattr(lib.optim, name)([("w", w) if named else w], **options, **small)

    def train(w, optimizer, steps):
        def closure():
            optimizer.zero_grad()
            (loss := (w**4 + w.sin()).sum()).backward()
            return loss

        for _ in range(steps):
            optimizer.step(closure)

    start = [[1.0, -2.0, 0.3], [0.5, 1.5, -1.0]]
    for lib in torch, minitorch:
        w, optimizer = build(lib, start)
        train(w, optimizer, before)
        twin, resumed = build(OTHER[lib], w.tolist())
        resumed.load_state_dict(carried(optimizer.state_dict(), lib))
        train(w, optimizer, 3)
        train(twin, resumed, 3)
        # Muon computes in bfloat16, and PyTorch's NAdam keeps a product of momenta in float32.
        atol = {"Muon": 1e-4, "NAdam": 1e-8}.get(name, 1e-12)
        np.testing.assert_allclose(twin.tolist(), w.tolist(), rtol=0, atol=atol)


def cross(make, kind="SGD", step=lambda scheduler, t: scheduler.step(), order=1):
    """Change library after every 7 steps, and compare with a run that stays in PyTorch."""

    def build(lib):
        groups = [{"params": lib.zeros(1), "lr": lr} for lr in (0.1, 0.4)]
        optimizer = getattr(lib.optim, kind)(groups)
        return optimizer, make(lib.optim, optimizer)

    def advance(optimizer, scheduler, t):
        optimizer.step()
        step(scheduler, t)
        settings = [[g["lr"], *g.get("betas", [g.get("momentum")])] for g in optimizer.param_groups]
        return [[*each, lr] for each, lr in zip(settings, scheduler.get_last_lr(), strict=True)]

    unbroken = build(torch)
    expected = [advance(*unbroken, t) for t in range(40)]
    for lib in torch, minitorch:
        parts, history = build(lib), []
        for t in range(40):
            if t % 7 == 3:
                states = carried([part.state_dict() for part in parts], lib)
                parts = build(lib := OTHER[lib])
                for part, state in list(zip(parts, states, strict=True))[::order]:
                    part.load_state_dict(state)
            history.append(advance(*parts, t))
        np.testing.assert_allclose(history, expected, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(("kind", "order"), [("SGD", 1), ("Adam", -1)])
@pytest.mark.parametrize(("name", "options"), CASES, ids=label)
def test_a_schedulers_state_crosses_both_ways(name, options, kind, order):
    def step(scheduler, t):
        scheduler.step(*[math.sin(t / 5) + 2 - t / 80] * (name == "ReduceLROnPlateau"))

    cross(lambda optim, opt: getattr(optim.lr_scheduler, name)(opt, **options), kind, step, order)


@pytest.mark.parametrize(("name", "options"), PARTS, ids=label)
@pytest.mark.parametrize("way", ["sequential", "chained"])
def test_a_combined_schedulers_state_crosses_both_ways(name, options, way):
    def make(optim, opt):
        L = optim.lr_scheduler
        if way == "chained":
            return L.ChainedScheduler([getattr(L, name)(opt, **options), L.StepLR(opt, 9, 0.8)])
        return L.SequentialLR(opt, [L.LinearLR(opt), getattr(L, name)(opt, **options)], [12])

    cross(make)


def test_other_schedulers_states_cross_both_ways():
    def subclass(optim, opt):
        class Halving(optim.lr_scheduler.LRScheduler):
            def get_lr(self):
                self.calls = getattr(self, "calls", 0) + 1
                return [lr / self.calls for lr in self.base_lrs]

        return Halving(opt)

    cross(subclass)
    cross(lambda optim, opt: optim.swa_utils.SWALR(opt, 0.01, 20, "linear"))
    cross(
        lambda optim, opt: optim.lr_scheduler.CosineAnnealingWarmRestarts(opt, 3, 2),
        step=lambda scheduler, t: scheduler.step(t / 4 + 0.1 if t % 7 == 2 else None),
    )


@pytest.mark.parametrize("source", [torch, minitorch], ids=["from PyTorch", "to PyTorch"])
@pytest.mark.parametrize(
    ("name", "saved", "built"),
    [
        ("MultiStepLR", dict(milestones=[2, 2, 5]), dict(milestones=[1])),
        ("CyclicLR", dict(base_lr=0.1, max_lr=1, step_size_up=3), dict(base_lr=0.2, max_lr=3)),
        (
            "OneCycleLR",
            dict(max_lr=1, total_steps=9, three_phase=True, anneal_strategy="linear"),
            dict(max_lr=2, total_steps=50, final_div_factor=2, base_momentum=0.1),
        ),
    ],
)
def test_the_saved_settings_replace_those_that_it_was_built_with(source, name, saved, built):
    runs = []
    for lib, options in (source, saved), (OTHER[source], built):
        optimizer = lib.optim.Adam([lib.zeros(1)])
        runs.append((optimizer, getattr(lib.optim.lr_scheduler, name)(optimizer, **options)))
    for original, twin in zip(*runs, strict=True):
        twin.load_state_dict(carried(original.state_dict(), source))
    for _ in range(8):
        for optimizer, scheduler in runs:
            optimizer.step()
            scheduler.step()
        first, second = ([g["lr"], *g["betas"]] for opt, _ in runs for g in opt.param_groups)
        assert second == pytest.approx(first, rel=1e-9)


def test_the_state_of_another_of_pytorchs_schedulers_is_refused():
    def build(lib, name):
        L, groups = lib.optim.lr_scheduler, [{"params": lib.zeros(1)}, {"params": lib.zeros(1)}]
        opt = lib.optim.SGD(groups)
        if name == "SequentialLR":
            return L.SequentialLR(opt, [L.LinearLR(opt)], [])
        if name == "ChainedScheduler":
            return L.ChainedScheduler([L.LinearLR(opt)])
        return getattr(L, name)(opt, **dict(CASES)[name])

    names = [*dict(CASES), "SequentialLR", "ChainedScheduler"]
    for theirs in names:
        state = carried(build(torch, theirs).state_dict(), torch)
        for ours in set(names) - {theirs}:
            with pytest.raises(ValueError, match=rf"expected what {ours}\.state_dict"):
                build(minitorch, ours).load_state_dict(state)
