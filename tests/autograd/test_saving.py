"""A graph holds only what a needed rule will read."""

import tracemalloc
import weakref

import pytest

import minitorch
from minitorch import autograd, nn
from minitorch.autograd.node import Op
from minitorch.nn import functional as F
from minitorch.testing import assert_close

MB = 2**20
FROZEN = nn.Linear(64, 64).requires_grad_(False)


def held_by(step):
    """The megabytes that stay in use after twenty steps on a tensor of one."""
    x = minitorch.randn(MB // 256, 64, requires_grad=True)
    step(x)
    tracemalloc.start()
    try:
        for _ in range(20):
            x = step(x)
        return tracemalloc.get_traced_memory()[0] / MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("step", "megabytes"),
    [
        pytest.param(lambda x: x * 0.5, 1, id="a constant factor"),
        pytest.param(lambda x: x / 2, 1, id="a constant divisor"),
        pytest.param(lambda x: x @ FROZEN.weight, 1, id="a constant matrix"),
        pytest.param(FROZEN, 1, id="a frozen layer"),
        pytest.param(F.dropout, 21, id="dropout: the masks"),
        pytest.param(lambda x: (x + 1).softmax(1), 20, id="softmax: the outputs"),
        pytest.param(lambda x: (x + 1).log_softmax(1), 20, id="log-softmax: the outputs"),
        pytest.param(lambda x: (x + 1).relu(), 20, id="ReLU: the outputs"),
    ],
)
def test_what_twenty_steps_hold(step, megabytes):
    assert held_by(step) < megabytes + 0.5


def test_the_measurement_sees_what_is_needed():
    assert held_by(lambda x: x * x.detach()) > 19


@pytest.mark.parametrize("needs", [(a, b, c) for a in (0, 1) for b in (0, 1) for c in (0, 1)][1:])
def test_a_layer_that_saved_only_some_inputs_has_its_second_derivatives(needs):
    shapes = (4, 3), (2, 3), (2,)
    inputs = [
        minitorch.randn(shape, dtype=minitorch.float64, requires_grad=bool(need))
        for shape, need in zip(shapes, needs, strict=True)
    ]
    assert autograd.gradgradcheck(lambda *args: F.linear(*args).tanh(), inputs)


@pytest.mark.parametrize("function", [F.relu, lambda x: x.softmax(0), lambda x: x.log_softmax(0)])
def test_an_input_that_was_not_saved_may_be_overwritten(function):
    def second_derivative(overwrite):
        x = minitorch.tensor([1.0, -2.0, 0.5], requires_grad=True)
        out = function(hidden := x * x * x)
        if overwrite:
            hidden.detach().zero_()
        (slope,) = autograd.grad((out * out)[0], x, create_graph=True)
        return autograd.grad(slope.sum(), x)

    assert_close(second_derivative(True), second_derivative(False))


def test_a_view_of_a_view_keeps_only_the_base():
    view = base = minitorch.ones(3000)
    first = weakref.ref(view := view[1:])
    tracemalloc.start()
    try:
        for _ in range(2000):
            view = view[1:]
        assert tracemalloc.get_traced_memory()[0] < 20_000
    finally:
        tracemalloc.stop()
    assert first() is None
    view.zero_()
    assert base.sum() == 2001


class Forgetful(Op):
    def forward(self, x, *others):
        return x * x

    def backward_x(self, grad):
        return grad * 2 * self.x


def test_a_primitive_that_is_written_wrongly_is_told_how():
    x = minitorch.ones((), requires_grad=True)
    with pytest.raises(RuntimeError, match=r'Forgetful reads self\.x.*add "x" to `saves`'):
        Forgetful().apply(x).backward()
    with pytest.raises(NotImplementedError, match=r"Forgetful has 3 inputs.*define backward"):
        Forgetful().apply(x, x, x).backward()
