"""A checkpoint resumes a run exactly, or else changes nothing."""

import random

import numpy as np
import pytest

import minitorch
from minitorch import nn, optim
from minitorch.io import load_checkpoint, load_into, save_checkpoint, save_model
from minitorch.optim import lr_scheduler
from minitorch.utils.data import DataLoader, TensorDataset
from tests.support.saving import frozen, manifest_of, places, run_python, with_manifest

# NumPy's global random state is part of what is tested.
# ruff: noqa: NPY002


@pytest.fixture
def path(tmp_path):
    return tmp_path / "last.safetensors"


def train(seed, epochs, path, resume=False):
    """A run that draws from all four random streams. Gives all of its final state."""
    minitorch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
    shuffler = minitorch.Generator().manual_seed(seed)
    x = minitorch.arange(80.0).view(20, 4).sin()
    loader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), 8, True, generator=shuffler)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 2))
    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    scheduler = lr_scheduler.OneCycleLR(optimizer, 0.05, total_steps=15)
    start = 0
    if resume:
        checkpoint = load_checkpoint(path, model, optimizer, scheduler)
        start = checkpoint.epoch
        shuffler.set_state(checkpoint.extra["shuffler"].get_state())
    for epoch in range(start, epochs):
        for inputs, labels in loader:
            optimizer.zero_grad()
            noisy = inputs + 0.1 * np.random.randn() + random.gauss(0, 0.1)
            nn.functional.cross_entropy(model(noisy), labels).backward()
            optimizer.step()
            scheduler.step()
        if path:
            save_checkpoint(path, model, optimizer, scheduler, epoch + 1, {"shuffler": shuffler})
    return [dict(model.state_dict()), optimizer.state_dict(), scheduler.state_dict()]


def test_a_run_resumed_in_a_new_process_ends_on_the_same_bits(path, tmp_path):
    train(seed=1, epochs=3, path=path)  # 9 steps, so each normal stream has a draw in hand
    code = """
import sys, minitorch
from tests.io.test_checkpoint import train
minitorch.save(train(seed=2, epochs=5, path=sys.argv[1], resume=True), "final")
"""
    run_python(code, path, cwd=tmp_path)
    assert frozen(minitorch.load(tmp_path / "final")) == frozen(train(seed=1, epochs=5, path=None))


def step(model, optimizer, scheduler=None):
    optimizer.zero_grad()
    sum((p * p).sum() for p in model.parameters()).backward()
    optimizer.step()
    if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
        scheduler.step(1.0)
    elif scheduler:
        scheduler.step()


def halving(optimizer):
    return lr_scheduler.StepLR(optimizer, 1, 0.5)


def run(kind=optim.Adam, schedule=halving, order="ab", device="cpu", steps=0, width=2):
    model = nn.ModuleDict({name: nn.Linear(2, width) for name in order}).to(device)
    optimizer = kind(model.parameters(), lr=0.1)
    parts = model, optimizer, schedule and schedule(optimizer)
    for _ in range(steps):
        step(*parts)
    return parts


def weights(model):
    return {name: x.tolist() for name, x in model.state_dict().items()}


def everything(*parts):
    streams = [minitorch.get_rng_state(), np.random.get_state(), random.getstate()]
    return frozen([part and part.state_dict() for part in parts] + streams)


def check_resumes(path, old, new):
    save_checkpoint(path, *old)
    load_checkpoint(path, *new)
    for _ in range(4):
        step(*old)
        step(*new)
    assert weights(new[0]) == weights(old[0])


@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW", "Adagrad", "Adadelta", "RMSprop"])
def test_every_optimizer_resumes(path, kind, steps, device):
    kind = getattr(optim, kind)
    check_resumes(path, run(kind, steps=steps, device=device), run(kind, steps=1, device=device))


SCHEDULES = {
    "none": None,
    "milestones": lambda o: lr_scheduler.MultiStepLR(o, [2, 5]),
    "lambda": lambda o: lr_scheduler.LambdaLR(o, lambda t: 1 / (1 + t)),
    "restarts": lambda o: lr_scheduler.CosineAnnealingWarmRestarts(o, 2, 2),
    "plateau": lambda o: lr_scheduler.ReduceLROnPlateau(o, patience=3),
    "sequence": lambda o: lr_scheduler.SequentialLR(o, [lr_scheduler.LinearLR(o), halving(o)], [4]),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedulers_resume(path, name):
    check_resumes(path, run(schedule=SCHEDULES[name], steps=3), run(schedule=SCHEDULES[name]))


def test_state_follows_names_and_not_positions(path):
    check_resumes(path, run(order="ab", steps=3), run(order="ba"))
    saved = minitorch.load(path)["optimizer"]["state_dict"]
    names = ["a.weight", "a.bias", "b.weight", "b.bias"]
    assert list(saved["state"]) == saved["param_groups"][0]["params"] == names


def test_names_that_the_optimizer_was_given_do_not_matter(path):
    def named(prefix):
        model = run()[0]
        return model, optim.Adam(model.named_parameters(prefix=prefix))

    check_resumes(path, run(schedule=None, steps=2), named("x"))
    old = named("y")
    step(*old)
    check_resumes(path, old, run(schedule=None))


def test_groups_ties_and_parameters_left_out(path):
    def build(order, lr):
        model = nn.ModuleDict({name: nn.Linear(2, 2) for name in order})
        model["b"].weight = model["a"].weight
        groups = [{"params": [model["a"].weight], "lr": lr}, {"params": [model["b"].bias]}]
        return model, optim.SGD(groups, momentum=0.9)

    old = build("ab", 0.2)
    step(*old)
    check_resumes(path, old, build("ba", 0.7))


def test_it_loads_on_either_device(path, device):
    for source, target in [(device, "cpu"), ("cpu", device)]:
        old, new = run(device=source, steps=2), run(device=target)
        save_checkpoint(path, *old)
        load_checkpoint(path, *new)
        assert everything(*new) == everything(*old)
        assert {state["exp_avg"].device.type for state in new[1].state.values()} == {target}


def test_epoch_and_extra(path):
    extra = {"best": float("inf"), "losses": [0.5], 3: minitorch.ones(2)}
    save_checkpoint(path, *run(), epoch=np.int64(7), extra=extra)
    checkpoint = load_checkpoint(path, *run())
    assert frozen([checkpoint.epoch, checkpoint.extra]) == frozen([7, extra])


def test_saving_changes_nothing(path):
    parts = run(steps=1)
    before = everything(*parts)
    save_checkpoint(path, *parts)
    assert everything(*parts) == before


def test_load_into_takes_the_weights_of_a_checkpoint(path):
    old, model = run(steps=1), run()[0]
    save_checkpoint(path, *old, extra={"x": minitorch.ones(1)})
    load_into(model, path)
    assert weights(model) == weights(old[0])


def check_is_refused(path, parts, cause):
    before = everything(*parts)
    with pytest.raises(RuntimeError, match=rf"(?s)last.safetensors: .*{cause}"):
        load_checkpoint(path, *parts)
    assert everything(*parts) == before


def first_two(params, lr):
    return optim.Adam(list(params)[:2], lr)


def group_each(params, lr):
    return optim.Adam([{"params": [p]} for p in params], lr)


@pytest.mark.parametrize(
    ("difference", "cause"),
    [
        ({"kind": optim.AdamW}, "its optimizer is Adam, but the one given is AdamW"),
        ({"kind": first_two}, "only one of the two optimizers has b.weight, b.bias in group 0"),
        ({"kind": group_each}, r"1 parameter group"),
        ({"schedule": None}, "its scheduler is StepLR, but the one given is None"),
        ({"schedule": SCHEDULES["lambda"]}, "the one given is LambdaLR"),
        ({"order": "ac"}, r"Missing key\(s\): c.weight"),
        ({"width": 3}, "size mismatch for a.weight"),
    ],
)
def test_another_runs_checkpoint_changes_nothing(path, difference, cause):
    save_checkpoint(path, *run(steps=3))
    check_is_refused(path, run(steps=1, **difference), cause)


def test_a_scheduler_cannot_be_added_by_loading(path):
    save_checkpoint(path, *run(schedule=None))
    check_is_refused(path, run(), "its scheduler is None, but the one given is StepLR")


def test_a_failure_at_the_last_moment_is_undone(path):
    save_checkpoint(path, *run(steps=3))
    manifest = manifest_of(path.read_bytes())
    (pair,) = [parent for parent, key in places(manifest) if parent[key] == "pos"]
    pair[1] = 10**9
    path.write_bytes(with_manifest(path.read_bytes(), manifest))
    check_is_refused(path, run(steps=1), "random state")


def test_other_files_are_not_checkpoints(path):
    save_model(run()[0], path)
    check_is_refused(path, run(), r"use load_into\(\)")


def test_wrong_arguments_leave_the_old_file(path):
    model, optimizer, scheduler = run()
    save_checkpoint(path, model, optimizer, epoch=1)
    for args, cause in [
        ((model, run()[1]), "not in the model"),
        ((optimizer, model), "expected a Module"),
        ((model, scheduler), "expected an optimizer"),
        ((model, optimizer, 5), "expected a scheduler"),
        ((model, optimizer, None, 2.5), "epoch must be an integer"),
        ((model, optimizer, None, 2, {"best": model}), r"\['extra'\]\['best'\] is a whole"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            save_checkpoint(path, *args)
    assert load_checkpoint(path, model, optimizer).epoch == 1
