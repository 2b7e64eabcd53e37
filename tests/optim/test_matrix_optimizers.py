"""Adafactor and Muon, which look at the rows and columns of a parameter."""

import copy
import math

import pytest

import minitorch
from minitorch import optim
from minitorch.testing import assert_close

both = pytest.mark.parametrize("kind", [optim.Adafactor, optim.Muon])


def moved_by(kind, start, grad, **options):
    p = start.clone().requires_grad_()
    p.grad = grad
    kind([p], **options).step()
    return start - p.detach()


def test_adafactor_is_exact_for_squares_of_rank_one(device):
    grad = minitorch.tensor([[1.0, -2.0, 3.0], [-10.0, 20.0, 30.0]], device=device)
    start = minitorch.full_like(grad, 4)
    assert_close(moved_by(optim.Adafactor, start, grad, lr=0.25), grad.sign())


def test_adafactor_clips_by_the_root_mean_square(device):
    grad = minitorch.tensor([[3.0, 0.0], [0.0, 1.0]], device=device)
    start, unclipped = minitorch.ones_like(grad), grad.new_tensor([[10**0.5 / 3, 0], [0, 10**0.5]])
    assert_close(moved_by(optim.Adafactor, start, grad, lr=1, d=10), unclipped)
    assert_close(moved_by(optim.Adafactor, start, grad, lr=1), unclipped * 0.6)


@pytest.mark.parametrize(
    ("shape", "adjust", "scale"),
    [((3, 12), None, 1), ((12, 3), "original", 2), ((3, 16), "match_rms_adamw", 0.8)],
)
def test_muon_steps_along_an_orthogonal_matrix(shape, adjust, scale, device):
    grad = minitorch.randn(shape).to(device)
    exact = dict(ns_coefficients=(1.5, -0.5, 0), ns_steps=12)  # slower, but it converges to 1
    step = moved_by(optim.Muon, grad * 0, grad, lr=1, adjust_lr_fn=adjust, **exact) / scale
    step, grad = (step, grad) if shape[0] == 3 else (step.T, grad.T)
    assert_close(step @ step.T, minitorch.eye(3, device=device), atol=0.02, rtol=0)
    stretch = step @ grad.T  # U · S · Uᵀ, which is symmetric
    assert_close(stretch, stretch.T, atol=0.05, rtol=0)
    assert (stretch.diag() > 0).all()


@both
def test_a_gradient_of_zero_leaves_only_the_decay(kind, device):
    for start in (minitorch.ones(2, 3, device=device), minitorch.ones(0, 3, device=device)):
        assert_close(moved_by(kind, start, start * 0, lr=0.5, weight_decay=0.5), start / 4)


@both
@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.bfloat16])
def test_a_loaded_copy_continues_alike(kind, dtype, device):
    p, q = (minitorch.ones(3, 2, dtype=dtype, device=device, requires_grad=True) for _ in "pq")
    opt, twin = kind([p], lr=0.1), kind([q])
    p.grad = minitorch.randn_like(p)
    opt.step()
    twin.load_state_dict(opt.state_dict())
    q.detach().copy_(before := p.detach().clone())
    p.grad = q.grad = minitorch.randn_like(p)
    opt.step()
    twin.step()
    assert p.dtype is dtype and p.equal(q) and not p.equal(before)


@pytest.mark.gpu("simulated", "emulated")
@pytest.mark.parametrize("kind", [optim.Adafactor, optim.Muon, optim.NAdam])
def test_a_step_does_not_wait_for_the_gpu(kind, gpu_stats):
    p = minitorch.ones(3, 2, device="cuda", requires_grad=True)
    p.grad, before = minitorch.ones_like(p), gpu_stats["d2h"]
    kind([p]).step()
    assert gpu_stats["d2h"] == before


@both
def test_the_state_of_another_shape_is_refused(kind):
    p = minitorch.ones(3, 2, requires_grad=True)
    p.grad, opt = minitorch.ones(3, 2), kind([p])
    opt.step()
    with pytest.raises(ValueError, match=r"of parameter 0 is .* should be"):
        kind([minitorch.ones(2, 3)]).load_state_dict(copy.deepcopy(opt.state_dict()))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (optim.Adafactor, dict(eps=1e-8), "a pair"),
        (optim.Adafactor, dict(eps=(None, -1)), r"eps\[1\]"),
        (optim.Adafactor, dict(d=0.5), "at least 1"),
        (optim.Adafactor, dict(beta2_decay=0.8), "beta2_decay"),
        (optim.Muon, dict(lr=math.nan), "learning rate"),
        (optim.Muon, dict(adjust_lr_fn="adamw"), "match_rms_adamw"),
        (optim.Muon, dict(ns_steps=100), "below 100"),
        (optim.Muon, dict(ns_coefficients=(1, 2)), "three numbers"),
    ],
)
def test_bad_settings(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind([minitorch.ones(2, 2)], **options)


def test_muon_refuses_a_bias():
    with pytest.raises(ValueError, match=r"only matrices.*AdamW"):
        optim.Muon(minitorch.nn.Linear(2, 2).parameters())
