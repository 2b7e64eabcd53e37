"""Optimizers on half-precision parameters, and with tensors as their settings."""

import pytest

import minitorch
from minitorch import optim
from minitorch.backend import dtypes
from minitorch.testing import assert_close

HALVES = [dtype for dtype in dtypes.FROM_NUMPY.values() if dtype.is_low_precision]
SETTINGS = {
    "SGD": dict(momentum=0.875, dampening=0.25),
    "Adam": dict(betas=(0.875, 0.96875), eps=2.0**-27, amsgrad=True),
    "AdamW": dict(betas=(0.875, 0.96875), weight_decay=0.125),
    "Adagrad": dict(lr_decay=0.5, initial_accumulator_value=2.0**-40),
    "RMSprop": dict(alpha=0.75, momentum=0.5, centered=True),
    "Adadelta": dict(rho=0.75, eps=2.0**-30),
    "Adamax": dict(betas=(0.875, 0.96875), eps=2.0**-27),
    "RAdam": dict(betas=(0.875, 0.96875)),
    "NAdam": dict(betas=(0.875, 0.96875), momentum_decay=0.5),
    "Adafactor": dict(beta2_decay=-0.5, d=2.0),
}
GRADIENTS = [0.0, 2.0**-16, 1.0, -1024.0]  # in float16, two squares are 0 and one is infinite


def build(name, dtype, device="cpu", **settings):
    p = minitorch.ones(4, dtype=dtype, device=device, requires_grad=True)
    p.grad = p.new_tensor(GRADIENTS)
    return p, getattr(optim, name)([p], **({"lr": 0.125} | SETTINGS[name] | settings))


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", SETTINGS)
def test_a_half_precision_step_is_the_float32_one_rounded(name, dtype, textbook, device):
    (half, optimizer), (wide, reference) = (
        build(name, x, device) for x in (dtype, minitorch.float32)
    )
    for _ in range(3):
        with minitorch.textbook(textbook):
            optimizer.step()
            reference.step()
        assert half.dtype is dtype and half.isfinite().all() and half.equal(wide.to(dtype))
        wide.detach().copy_(half.detach())


@pytest.mark.parametrize("dtype", HALVES)
def test_the_float32_state_of_a_half_precision_parameter_is_loaded_whole(dtype):
    (p, optimizer), (q, resumed) = build("Adam", dtype), build("Adam", dtype)
    optimizer.step()
    resumed.load_state_dict(optimizer.state_dict())
    assert_close(resumed.state[q], optimizer.state[p], rtol=0, atol=0)
    assert resumed.state[q]["exp_avg_sq"][1] > 0


def test_state_that_was_pickled_in_half_precision_is_widened():
    p, optimizer = build("AdamW", minitorch.float16, weight_decay=0)
    zeros = {name: minitorch.zeros_like(p) for name in ("exp_avg", "exp_avg_sq")}
    optimizer.state[p] = {"step": 0} | zeros
    optimizer.step()
    assert p.tolist() == [1, 0.875, 0.875, 1.125]


@pytest.mark.parametrize("name", SETTINGS)
def test_settings_may_be_tensors(name, device):
    numbers = {"lr": 0.125, "weight_decay": 0.25} | SETTINGS[name]
    tensors = {
        key: tuple(map(minitorch.tensor, x)) if key == "betas" else minitorch.tensor(x)
        for key, x in numbers.items()
    }
    (p, optimizer), (q, reference) = (build(name, None, device, **x) for x in (tensors, numbers))
    for _ in range(3):
        optimizer.step()
        reference.step()
        assert p.equal(q)
        tensors["weight_decay"].mul_(2)
        reference.param_groups[0]["weight_decay"] *= 2
