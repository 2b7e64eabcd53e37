"""Walking the graph by hand, as PyTorch's tutorials do."""

import operator

import pytest

import minitorch


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"])
def test_the_tensor_comes_first_on_either_side_of_a_number(name):
    w, apply = minitorch.ones(2, requires_grad=True), getattr(operator, name)
    for out in (apply(2, w.sin()), apply(w.sin(), 2)):
        assert out.grad_fn.next_functions[0][0].next_functions[0][0].variable is w
        assert not hasattr(out.grad_fn, "variable")
