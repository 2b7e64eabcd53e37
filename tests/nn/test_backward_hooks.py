import copy

import pytest

import minitorch
from minitorch import nn


class Product(nn.Module):
    def forward(self, x, scale, y):
        return x * y * scale, "label", x + y


def leaf(*values):
    return minitorch.tensor(values, requires_grad=True)


def as_lists(grads):
    return [g if g is None else g.tolist() for g in grads]


def spy_on(module):
    calls = []
    module.register_full_backward_hook(lambda _, i, o: calls.append((as_lists(i), as_lists(o))))
    return calls


def test_a_hook_sees_a_gradient_for_each_argument_and_output():
    module, x, y = Product(), leaf(2.0), leaf(3.0)
    calls = spy_on(module)
    product, label, _ = module(x, 10, y)
    (2 * product + x).sum().backward(retain_graph=True)  # x is also used outside the module
    assert label == "label" and x.grad.item() == 61
    product.sum().backward()
    assert calls == [
        ([[60], None, [40]], [[2], None, None]),
        ([[30], None, [20]], [[1], None, None]),
    ]


def test_a_first_layers_hook_runs_although_its_input_needs_no_gradient():
    layer = nn.Linear(2, 1)
    calls = spy_on(layer)
    layer(minitorch.ones(2)).sum().backward()
    assert calls == [([None], [[1]])] and layer.weight.grad.tolist() == [[1, 1]]


def test_hooks_replace_gradients_until_they_are_removed():
    layer, x = nn.Linear(1, 1, bias=False), leaf(1.0)
    nn.init.constant_(layer.weight, 5)
    with (
        layer.register_full_backward_pre_hook(lambda _, out: (2 * out[0],)),
        layer.register_full_backward_hook(lambda _, inputs, out: (inputs[0] + out[0],)),
    ):
        layer(x).backward()
    assert (x.grad.item(), layer.weight.grad.item()) == (12, 2)
    assert layer(x).grad_fn.name() == "LinearBackward0"


def test_each_call_of_a_shared_module_has_its_own_gradients():
    module = nn.LeakyReLU(0.5)
    calls = spy_on(module)
    module(module(leaf(-1.0))).backward()
    assert calls == [([[0.5]], [[1]]), ([[0.25]], [[0.5]])]


def test_a_hooked_module_still_works_in_place():
    module, x = nn.ReLU(inplace=True), leaf(-1.0, 2.0)
    calls, hidden = spy_on(module), x * 3
    module(hidden).mul_(2).sum().backward()
    assert hidden.tolist() == [0, 6] and x.grad.tolist() == [0, 6]
    assert calls == [([[0, 2]], [[2, 2]])]


def test_second_derivatives_pass_through_hooks():
    module, x = Product(), leaf(2.0)
    spy_on(module)
    (slope,) = minitorch.autograd.grad(module(x, 1, x)[0], x, create_graph=True)
    assert minitorch.autograd.grad(slope, x)[0].item() == 2


def test_hooks_are_idle_under_no_grad_and_a_copy_calls_them_with_itself():
    module, x, seen = nn.Identity(), leaf(1.0), []
    module.register_backward_hook(lambda module, *grads: seen.append(module))
    with minitorch.no_grad():
        assert module(x) is x
    (twin := copy.deepcopy(module))(x).backward()
    assert seen == [twin]


@pytest.mark.parametrize(
    ("result", "message"),
    [(minitorch.ones(1), r"write \(grad,\)"), ((), "tuple of 1"), ((minitorch.ones(2),), "shape")],
)
def test_a_hook_that_returns_the_wrong_thing_is_an_error(result, message):
    module = nn.Tanh()
    module.register_full_backward_hook(lambda *_: result)
    with pytest.raises(RuntimeError, match=message):
        module(leaf(1.0)).backward()


def test_an_output_that_hooks_cannot_watch_gives_a_warning():
    module = nn.Identity()
    spy_on(module)
    with pytest.warns(UserWarning, match="returned a list"):
        module([leaf(1.0)])
