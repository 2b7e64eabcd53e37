"""Nodes with several outputs that have gradients."""

import gc

import pytest

import minitorch
from minitorch import autograd
from minitorch.autograd import fused as fusing
from minitorch.ops.decompositions import Svd


@pytest.fixture
def fused(monkeypatch):
    """`@fused`, without adding to the library's own list."""
    monkeypatch.setattr(fusing, "FUSIONS", [])
    return fusing.fused


def kernel(x):
    def backward(grads, needed):
        of_square, of_cube = (0 if grad is None else grad for grad in grads)
        return [of_square * 2 * x + of_cube * 3 * x * x]

    return (x * x, x * x * x), backward


def powers(x):
    return x * x, x * x * x


def double(*shape):
    return minitorch.randn(shape, dtype=minitorch.float64, requires_grad=True)


@pytest.mark.parametrize(
    "use", [lambda a, b: a, lambda a, b: b, lambda a, b: a * b + b[0], lambda a, b: (b, a)]
)
def test_each_output_of_a_fused_function_has_its_gradients(fused, use):
    function, x = fused(kernel, outputs=2)(powers), double(3)
    assert function(x)[1].grad_fn.name() == "PowersBackward0"
    assert autograd.gradcheck(lambda x: use(*function(x)), x)
    assert autograd.gradgradcheck(lambda x: use(*function(x)), x)


def test_an_output_cannot_silently_lose_its_gradient(fused):
    with pytest.raises(RuntimeError, match="has 2 outputs; tell @fused"):
        fused(kernel)(powers)(double(3))


def test_each_output_has_hooks_and_a_retained_gradient_of_its_own(fused):
    (square, cube), seen = fused(kernel, outputs=2)(powers)(double(1)), []
    square.retain_grad()
    cube.register_hook(lambda grad: seen.append(grad.item()))
    (2 * square + 5 * cube).backward()
    assert (square.grad.item(), seen) == (2, [5])


@pytest.mark.parametrize("shape", [(3, 3), (4, 2), (2, 4), (2, 3, 2)])
def test_a_primitive_with_three_outputs(shape):
    def factors(x):  # squared, since the signs of singular vectors are arbitrary
        return [each**2 for each in Svd().apply(x)]

    assert autograd.gradcheck(factors, x := double(*shape))
    assert autograd.gradgradcheck(factors, x)


def test_saved_outputs_form_no_cycle():
    gc.collect()
    autograd.grad(Svd().apply(x := double(3, 3))[1].sum(), x, create_graph=True)
    assert gc.collect() == 0
