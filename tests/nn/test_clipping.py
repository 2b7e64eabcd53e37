import math

import pytest

import minitorch
from minitorch import nn
from minitorch.nn.utils import (
    clip_grad_norm_,
    clip_grad_value_,
    parameters_to_vector,
    vector_to_parameters,
)


def with_grad(values, device="cpu", dtype=minitorch.float32):
    grad = minitorch.tensor(values, device=device, dtype=dtype)
    p = minitorch.zeros_like(grad, requires_grad=True)
    p.grad = grad
    return p


def test_one_tensor_is_clipped_and_its_old_norm_returned(device):
    p = with_grad([6, 8], device)
    norm = clip_grad_norm_(p, 1)
    assert (norm.item(), norm.shape, norm.device) == (10, (), p.device)
    assert p.grad.tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize(("order", "norm"), [(1, 19), (2, 13), (math.inf, 12), ("inf", 12)])
def test_the_norm_is_over_all_gradients_each_counted_once(order, norm, device):
    a, b = with_grad([3, -4], device), with_grad(12, device, minitorch.float64)
    params = [a, b, a, with_grad([], device), minitorch.ones(1, requires_grad=True)]
    assert clip_grad_norm_(iter(params), 2, order).item() == norm
    assert [*a.grad.tolist(), b.grad.item()] == pytest.approx([x * 2 / norm for x in (3, -4, 12)])


@pytest.mark.parametrize("grad", [[0, 0], [0.25, -0.5]])
def test_small_gradients_are_left_as_they_are(grad, device):
    p = with_grad(grad, device)
    clip_grad_norm_([p], 1)
    assert p.grad.tolist() == grad


def test_a_norm_too_large_for_float16(device):
    p = with_grad([60000] * 4, device, minitorch.float16)
    assert clip_grad_norm_(p, 60000).item() == 120000
    assert p.grad.tolist() == [30000] * 4


@pytest.mark.parametrize("bad", [math.inf, math.nan])
def test_a_norm_that_is_not_finite(bad, device):
    p = with_grad([1, bad], device)
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(p, 1, error_if_nonfinite=True)
    assert p.grad[0].item() == 1
    assert not clip_grad_norm_(p, 1).isfinite()


def test_clipping_by_value(device):
    a, b = with_grad([-3, 0.5, math.inf], device), with_grad([2], device)
    clip_grad_value_(a, 1)
    clip_grad_value_(iter([b, minitorch.ones(1)]), 0.5)
    assert (a.grad.tolist(), b.grad.tolist()) == ([-1, 0.5, 1], [0.5])


def test_nothing_to_clip():
    params = nn.Linear(1, 1).parameters()
    assert clip_grad_norm_(params, 1).item() == 0
    with pytest.warns(UserWarning, match="used up") as caught:
        clip_grad_norm_(params, 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("clip", [clip_grad_norm_, clip_grad_value_])
def test_bad_input(clip):
    with pytest.raises(ValueError, match="negative"):
        clip(with_grad([1]), -1)
    with pytest.raises(TypeError, match=r"model\.parameters"):
        clip(nn.Linear(1, 1).named_parameters(), 1)


def test_parameters_to_a_vector_and_back(device):
    model, values = nn.Linear(2, 2).to(device), minitorch.arange(6.0, dtype=minitorch.float64)
    vector_to_parameters(values, model.parameters())
    values.zero_()
    assert (model.weight.tolist(), model.bias.tolist()) == ([[0, 1], [2, 3]], [4, 5])
    vector = parameters_to_vector(model.parameters())
    assert (vector.tolist(), vector.dtype) == ([0, 1, 2, 3, 4, 5], minitorch.float32)
    vector.square().sum().backward()
    assert model.bias.grad.tolist() == [8, 10]
    with pytest.raises(RuntimeError, match="6 elements"):
        vector_to_parameters(values[1:], model.parameters())
