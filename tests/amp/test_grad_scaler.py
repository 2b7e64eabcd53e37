"""Loss scaling."""

import math

import pytest

import minitorch
from minitorch import nn, optim
from minitorch.amp import GradScaler, autocast


def setup(**options):
    w = minitorch.zeros(2, requires_grad=True)
    return w, optim.SGD([w], lr=1), GradScaler("cpu", **options)


def step(w, optimizer, scaler, slope):
    optimizer.zero_grad()
    scaler.scale((w * slope).sum()).backward()
    scaler.step(optimizer)
    scaler.update()


def test_it_saves_a_gradient_that_float16_would_lose(device):
    def gradient(enabled):
        layer, scaler = nn.Linear(1, 1, device=device), GradScaler(device, enabled=enabled)
        with autocast(device, minitorch.float16):
            loss = layer(minitorch.ones(1, device=device)).float().sum() * 1e-8
        scaler.scale(loss).backward()
        scaler.unscale_(optim.SGD(layer.parameters()))
        return layer.weight.grad.item()

    assert (gradient(False), gradient(True)) == (0, pytest.approx(1e-8, rel=1e-3))


def test_an_overflow_skips_the_step_and_the_scale_adapts():
    w, optimizer, scaler = setup(init_scale=8, growth_interval=2)
    seen = []
    for slope in 1, math.inf, 1, math.nan, 1, 1, 1:
        step(w, optimizer, scaler, slope)
        seen.append((w[0].item(), scaler.get_scale()))
    assert seen == [(-1, 8), (-1, 4), (-2, 4), (-2, 2), (-3, 2), (-4, 4), (-5, 4)]


def test_each_optimizer_decides_for_itself_and_gradients_can_be_clipped():
    (a, first, scaler), (b, second, _) = setup(), setup()
    scaler.scale((3 * a).sum() + (math.inf * b).sum()).backward()
    scaler.unscale_(first)
    assert nn.utils.clip_grad_value_([a], 2) is None
    scaler.step(first)
    scaler.step(second)
    scaler.update()
    assert (a.tolist(), b.tolist(), scaler.get_scale()) == ([-2, -2], [0, 0], 32768)


def test_the_scale_never_grows_past_float32():
    w, optimizer, scaler = setup(init_scale=2.0**127, growth_interval=1)
    step(w, optimizer, scaler, 0.5)
    assert scaler.get_scale() == 2.0**127


def test_state_round_trips_and_bad_state_changes_nothing():
    w, optimizer, scaler = setup(init_scale=4, growth_interval=2)
    step(w, optimizer, scaler, 1)
    other = GradScaler("cpu")
    other.load_state_dict(scaler.state_dict())
    for bad in {"scale": 1.0}, scaler.state_dict() | {"growth_factor": 0.5}:
        with pytest.raises(ValueError):
            other.load_state_dict(bad)
    other.load_state_dict(GradScaler(enabled=False).state_dict())
    step(w, optimizer, other, 1)
    assert other.get_scale() == 8


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("step step", r"step\(\) has already been called.*update"),
        ("unscale_ unscale_", r"unscale_\(\) has already unscaled"),
        ("step unscale_", r"step\(\) has already unscaled"),
    ],
)
def test_calls_in_the_wrong_order(calls, message):
    w, optimizer, scaler = setup()
    scaler.scale(w.sum()).backward()
    first, second = (getattr(scaler, name) for name in calls.split())
    first(optimizer)
    with pytest.raises(RuntimeError, match=message):
        second(optimizer)
    assert w.grad.tolist() == [1, 1]


def test_other_mistakes():
    w, optimizer, scaler = setup()
    with pytest.raises(RuntimeError, match="there was no step"):
        scaler.update()
    with pytest.raises(RuntimeError, match="closure"):
        scaler.step(optimizer, w.sum)
    half = minitorch.ones(1, dtype=minitorch.float16, requires_grad=True)
    half.sum().backward()
    with pytest.raises(ValueError, match="keep the model in float32"):
        scaler.step(optim.SGD([half]))
