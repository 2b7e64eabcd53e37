"""Users' own autograd Functions, and the checker that they test them with."""

import gc
import weakref

import pytest

import minitorch
from minitorch.autograd import Function, GradcheckError, gradcheck, gradgradcheck


def leaf(*values):
    return minitorch.tensor(values, dtype=minitorch.float64, requires_grad=True)


def define(forward, backward, **more):
    return type(
        "Mine",
        (Function,),
        {
            k: staticmethod(f)
            for k, f in (more | {"forward": forward, "backward": backward}).items()
        },
    ).apply


class ExpAndProduct(Function):
    @staticmethod
    def forward(ctx, x, y, scale):
        exp = x.exp()
        ctx.save_for_backward(x, None, y, exp)
        ctx.shape = scale  # any attribute is the user's own
        return exp, x * y * scale, x.argmax(), "text"

    @staticmethod
    def backward(ctx, grad_exp, grad_product, grad_index, grad_text):
        x, _, y, exp = ctx.saved_tensors
        return grad_exp * exp + grad_product * y * ctx.shape, grad_product * x * ctx.shape, None


def test_several_outputs_with_first_and_second_derivatives():
    args = leaf(0.5, -1), leaf(2), 3
    assert gradcheck(ExpAndProduct.apply, args) and gradgradcheck(ExpAndProduct.apply, args)
    exp, _, index, text = ExpAndProduct.apply(*args)
    assert (exp.grad_fn.name(), index.requires_grad, text) == (
        "ExpAndProductBackward",
        False,
        "text",
    )


def test_a_saved_output_makes_no_cycle():
    gc.disable()
    try:
        exp = ExpAndProduct.apply(leaf(1), leaf(1), 1)[0]
        call = weakref.ref(exp.grad_fn.edges[0])
        del exp
        assert call() is None
    finally:
        gc.enable()


def test_a_write_to_a_saved_tensor_is_an_error():
    exp = ExpAndProduct.apply(leaf(1), leaf(1), 1)[0].add_(1)
    with pytest.raises(RuntimeError, match=r"saved tensor 3.*inplace"):
        exp.backward()


def test_returning_the_input_and_writing_to_the_gradient_harm_nothing():
    reverse = define(lambda ctx, x: x.view_as(x), lambda ctx, grad: grad.neg_())
    x = leaf(1)
    h = x * 1
    (reverse(h).mul_(5) + h).backward()
    assert (h.item(), x.grad.item()) == (1, -4)


def test_setup_context_and_marks():
    def setup_context(ctx, inputs, output):
        assert ctx.needs_input_grad == (True, False)
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)

    call = define(
        lambda x, n: (x * n, x + 0),
        lambda ctx, grad, none: (grad * 2, none),
        setup_context=setup_context,
    )
    doubled, constant = call(x := leaf(1), 2)
    doubled.backward()
    assert (x.grad.item(), constant.requires_grad) == (2, False)


def test_changing_an_input_must_be_declared():
    x = leaf(1, 1)
    h = x * 1
    define(lambda ctx, x: ctx.mark_dirty(x) or x.mul_(3), lambda ctx, grad: grad * 3)(h[:1])
    h.sum().backward()
    assert (h.tolist(), x.grad.tolist()) == ([3, 1], [3, 1])
    with pytest.raises(RuntimeError, match="mark_dirty"):
        define(lambda ctx, x: x.mul_(3), lambda ctx, grad: grad)(x * 1)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, grad: (grad, grad), RuntimeError, "returned 2 gradients, but forward took 1"),
        (lambda ctx, grad: grad[:1], RuntimeError, r"shape \(1,\) for argument 0, of shape \(2,\)"),
        (lambda ctx, grad: grad.numpy(), TypeError, "must return tensors"),
    ],
)
def test_a_bad_backward_is_named(backward, error, message):
    with pytest.raises(error, match="Mine.backward.*" + message):
        define(lambda ctx, x: x * 2, backward)(leaf(1, 2)).sum().backward()


def test_gradcheck_finds_a_wrong_rule_and_restores_its_inputs():
    x = leaf(1, 2)
    wrong = define(lambda ctx, x: x * 2, lambda ctx, grad: grad * minitorch.tensor([2, 3]))
    with pytest.raises(GradcheckError, match=r"input 0 at \(1,\): backward gives 3, .* give 2"):
        gradcheck(wrong, x)
    assert not gradcheck(lambda x: x.detach() * 2, x, raise_exception=False)
    assert (x.tolist(), x.grad) == ([1, 2], None)


def test_gradgradcheck_finds_a_rule_that_cuts_the_graph():
    square = define(
        lambda ctx, x: ctx.save_for_backward(x) or x * x,
        lambda ctx, grad: 2 * grad * ctx.saved_tensors[0].detach(),
    )
    assert gradcheck(square, leaf(1)) and not gradgradcheck(square, leaf(1), raise_exception=False)


def test_a_saved_input_that_is_also_returned_keeps_its_own_history():
    half_square = define(
        lambda ctx, x: ctx.save_for_backward(x) or x, lambda ctx, grad: grad * ctx.saved_tensors[0]
    )
    (slope,) = minitorch.autograd.grad(half_square(x := leaf(3)), x, create_graph=True)
    assert minitorch.autograd.grad(slope, x)[0].item() == 1


def test_outputs_never_share_memory():
    first, second = define(lambda ctx, x: (y := x * 2, y), lambda ctx, a, b: 2 * (a + b))(leaf(1))
    first.mul_(10)
    assert second.item() == 2


def test_a_declared_write_through_numpy_is_seen():
    data = minitorch.ones(1).double()
    product = data * leaf(1)
    define(lambda ctx, x: x.numpy().fill(2) or ctx.mark_dirty(x) or x, None)(data)
    with pytest.raises(RuntimeError, match="inplace"):
        product.backward()
