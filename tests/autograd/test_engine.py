"""The engine: accumulation, freeing, hooks, modes, and the graph's lifetime."""

import gc
import math
import threading
import tracemalloc
import weakref

import pytest

import minitorch
from minitorch import autograd, nn
from minitorch.autograd import functional
from minitorch.testing import assert_close


def leaf(*values):
    return minitorch.tensor(values, dtype=minitorch.float64, requires_grad=True)


def test_a_reused_value_gets_the_sum_of_its_gradients():
    x = leaf(0.5)
    h = 3 * x
    (h * h.exp() + h).backward()
    assert x.grad.item() == pytest.approx(3 * (2.5 * math.exp(1.5) + 1))


def test_gradients_accumulate_in_memory_of_their_own():
    x, y, seed = leaf(1, 2), leaf(3, 4), minitorch.ones(2).double()
    (x + y).backward(seed)
    first = x.grad
    (x * 2).sum().backward()
    assert x.grad is first
    assert (x.grad.tolist(), y.grad.tolist(), seed.tolist()) == ([3, 3], [1, 1], [1, 1])
    a, b = autograd.grad((x + y).sum(), [x, y])
    assert (a.zero_().tolist(), b.tolist()) == ([0, 0], [1, 1])


def test_a_freed_graph_is_an_error_that_changes_no_gradient():
    x, w = leaf(2), leaf(3)
    square = x * x
    square.backward(retain_graph=True)
    square.backward()
    with pytest.raises(RuntimeError, match=r"second time.*retain_graph=True"):
        (square + w).backward()
    assert (x.grad.item(), w.grad) == (8, None)


def test_a_fused_node_can_be_retained_and_is_then_freed():
    x = minitorch.randn(2, 3, requires_grad=True)
    loss = nn.functional.cross_entropy(x, minitorch.tensor([0, 1]))
    first, second = (autograd.grad(loss, x, retain_graph=keep)[0] for keep in (True, False))
    assert_close(first, second)
    with pytest.raises(RuntimeError, match="freed"):
        loss.backward()


def test_create_graph_gives_derivatives_of_any_order():
    x = leaf(2)
    y = x**4
    for expected in (32, 48, 48, 24):
        (y,) = autograd.grad(y, x, create_graph=True)
        assert y.item() == expected
    (x**3).backward(create_graph=True)
    assert autograd.grad(x.grad, x)[0].item() == 12


def test_chosen_inputs():
    x, y, unused = leaf(2), leaf(3), leaf(0)
    h = x * y
    (h * h).backward(inputs=[h, y])
    assert (x.grad, y.grad.item(), h.grad.item()) == (None, 24, 12)
    with pytest.raises(RuntimeError, match=r"input 1.*allow_unused"):
        autograd.grad(x * 2, [x, unused])
    assert autograd.grad(x * 2, [x, unused], allow_unused=True)[1] is None
    assert autograd.grad(x * 2, [unused], materialize_grads=True)[0].item() == 0


def test_a_gradient_that_nobody_needs_is_not_computed():
    x, y = leaf(2), leaf(3)
    product = (h := x * 1) * y
    h.add_(1)  # only the gradient of y needs the old h
    assert autograd.grad(product, x)[0].item() == 3


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: (leaf(1, 2) * 2).backward(), RuntimeError, r"scalar.*\(2,\).*sum"),
        (lambda: minitorch.ones(()).backward(), RuntimeError, "does not require grad"),
        (lambda: leaf(1, 2).backward(minitorch.ones(3)), RuntimeError, r"\(3,\).*\(2,\)"),
        (lambda: leaf(1).backward(1.0), TypeError, "must be a tensor"),
        (lambda: minitorch.tensor([1], requires_grad=True), RuntimeError, "floating-point"),
        (lambda: (leaf(1) * 2).requires_grad_(False), RuntimeError, "detach"),
        (lambda: setattr(leaf(1), "grad", minitorch.ones(2)), RuntimeError, "cannot be"),
        (lambda: minitorch.ones(1).register_hook(print), RuntimeError, "does not require grad"),
        (lambda: leaf(1).numpy(), RuntimeError, "detach"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_only_leaves_and_retained_tensors_keep_a_gradient():
    x = leaf(1)
    kept, dropped = x * 2, x * 3
    kept.retain_grad()
    kept.mul_(5)
    (kept * dropped).backward()
    assert kept.grad.item() == 3
    with pytest.warns(UserWarning, match="retain_grad"):
        assert dropped.grad is None


def test_hooks_see_the_whole_gradient_and_may_replace_it():
    x, seen = leaf(1), []
    h, sibling = x * 1, x * 10
    h.register_hook(lambda grad: seen.append(grad.item()))
    with h.register_hook(lambda grad: grad.mul_(100)):
        (h + h + sibling).backward(retain_graph=True)
    assert (seen, x.grad.item()) == ([2], 210)
    h.register_hook(lambda grad: grad.sum())
    with pytest.raises(RuntimeError, match="hook must return"):
        h.backward()


def test_hooks_at_the_end_of_a_pass():
    x, y, events = leaf(1), leaf(2), []
    x.register_post_accumulate_grad_hook(lambda x: events.append(x.grad.item()))
    with autograd.register_post_backward_hook(
        lambda leaves: events.append(sorted(p.grad.item() for p in leaves))
    ):
        (x * y).backward()
    (x * y).backward()
    assert events == [2, [1, 2], 4]


def test_grad_modes():
    x = leaf(1)

    def records():
        return (x * 2).requires_grad

    for switch in (minitorch.no_grad, minitorch.inference_mode):
        assert not switch(records)() and not switch()(records)()
        with switch():
            assert not records() and minitorch.enable_grad()(records)()
    decorated = minitorch.set_grad_enabled(False)(records)
    assert records() and not decorated()
    with pytest.raises(ZeroDivisionError), minitorch.set_grad_enabled(False):
        x.item() / 0
    assert minitorch.is_grad_enabled()
    minitorch.set_grad_enabled(False)
    assert not records()


def test_a_decorated_generator_has_its_mode_only_while_it_runs():
    @minitorch.no_grad()
    def modes():
        received = yield minitorch.is_grad_enabled()
        yield received, minitorch.is_grad_enabled()

    generator = modes()
    assert (next(generator), minitorch.is_grad_enabled(), generator.send(7)) == (
        False,
        True,
        (7, False),
    )
    generator.close()


def test_modes_belong_to_their_thread():
    seen = []
    with minitorch.no_grad():
        thread = threading.Thread(target=lambda: seen.append(minitorch.is_grad_enabled()))
        thread.start()
        thread.join()
    assert seen == [True]


def test_threads_can_add_to_one_gradient():
    x = minitorch.zeros(200_000, requires_grad=True)
    threads = [
        threading.Thread(target=lambda: [x.sum().backward() for _ in range(50)]) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x.grad == 200).all()


@pytest.mark.parametrize("activation", [nn.ReLU(), nn.LeakyReLU()])
def test_a_piecewise_linear_network_has_a_second_derivative_of_zero(activation):
    x = leaf(1, -1)
    (slope,) = autograd.grad(activation(x).sum(), x, create_graph=True)
    assert autograd.grad(slope.sum(), x)[0].tolist() == [0, 0]


def test_a_leaf_that_was_converted_after_use_still_gets_its_gradient():
    layer = nn.Linear(1, 1)
    out = layer(minitorch.ones(1))
    layer.double()
    out.backward()
    assert_close(layer.weight.grad, minitorch.ones(1, 1).double())


def test_an_empty_vector_in_cat_gets_a_gradient():
    x = leaf(1)
    minitorch.cat([minitorch.ones(1, 2), x[:0]]).sum().backward()
    assert x.grad.tolist() == [0]


def test_a_product_whose_later_factors_overflow():
    x = minitorch.tensor([1e-30, 1e25, 1e25], requires_grad=True)
    x.cumprod(0)[1].backward()
    assert x.grad.tolist() == pytest.approx([1e25, 1e-30, 0])


def test_detect_anomaly_points_to_the_forward_line():
    x = leaf(0)
    with autograd.detect_anomaly():
        culprit = x.sqrt()
        with pytest.raises(RuntimeError, match=r"(?s)PowBackward0 returned nan.*culprit = x.sqrt"):
            (culprit * 0).backward()


@pytest.fixture
def no_gc():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("link", [lambda y: -y, lambda y: y.t()], ids=["operations", "views"])
def test_a_chain_of_100_000_runs_backward_and_is_freed(link, no_gc):
    y = x = leaf(2)
    for _ in range(100_000):
        y = link(y)
    y.backward()
    assert x.grad.item() == 1
    node = weakref.ref(x._node)
    del x, y
    assert node() is None


def test_memory_stays_flat_with_no_garbage_collector(no_gc):
    model = nn.Sequential(
        nn.Conv2d(1, 2, 2),
        nn.BatchNorm2d(2),
        nn.ReLU(True),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(2, 2),
    )
    optimizer = minitorch.optim.AdamW(model.parameters())
    x, y = minitorch.randn(4, 1, 3, 3), minitorch.tensor([0, 1, 0, 1])

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            scores = model(x).tanh()
            scores = scores.softmax(1) + 0
            scores[:, 0] *= 2
            nn.functional.cross_entropy(scores, y).backward()
            optimizer.step()
        return tracemalloc.get_traced_memory()[0]

    train(2000)  # Python keeps up to 2,000 freed tuples of each length, and a step may add one
    tracemalloc.start()
    try:
        early, late = train(50), train(150)
    finally:
        tracemalloc.stop()
    assert late - early < 20_000
    gc.collect()
    train(50)
    assert gc.collect() == 0


def test_slicing_in_a_loop_makes_one_gradient_of_the_base():
    """A tensor of zeros for each slice would need three at once: it, the sum, and the new sum."""
    x = minitorch.ones(50, 5000, requires_grad=True)
    loss = sum(row.sum() for row in x)
    tracemalloc.start()
    try:
        loss.backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2.5 * x.numel() * x.element_size()  # the gradient, and its copy in .grad
    assert (x.grad == 1).all()


def test_functional_derivatives():
    x, y = minitorch.tensor([1.0, 2.0]), minitorch.tensor([3.0])
    by_x, by_y = functional.jacobian(lambda x, y: x**2 * y, (x, y))
    assert (by_x.tolist(), by_y.tolist()) == ([[6, 0], [0, 12]], [[1], [4]])
    assert functional.hessian(lambda x: x[0] * x[1] ** 2, x).tolist() == [[0, 4], [4, 2]]
    assert functional.vjp(lambda x: x * x[0], x, x)[1].tolist() == [6, 2]
    assert functional.jvp(lambda x: x * x[0], x, x)[1].tolist() == [2, 4]
    assert functional.jacobian(lambda x: y, x).tolist() == [[0, 0]]
    with pytest.raises(RuntimeError, match="independent"):
        functional.jacobian(lambda x: y, x, strict=True)
    assert autograd.gradcheck(
        lambda x: functional.jacobian(minitorch.sin, x, create_graph=True), leaf(1, 2)
    )


@pytest.mark.parametrize("shape", [(3, 3), (4, 2), (2, 4), (2, 3, 2)])
def test_singular_values_have_a_second_derivative(shape):
    x = minitorch.randn(shape, dtype=minitorch.float64, requires_grad=True)
    assert autograd.gradgradcheck(lambda x: minitorch.linalg.norm(x, 2, dim=(-2, -1)), x)
