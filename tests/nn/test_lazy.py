"""Lazy layers, which take the size of their input from the first batch."""

import copy

import pytest

import minitorch
from minitorch import nn
from tests.support.lazy import every_lazy_layer


@every_lazy_layer
def test_a_lazy_layer_becomes_the_ordinary_one(name, args, keywords, shape):
    lazy, x = getattr(nn, name)(*args, **keywords), minitorch.randn(shape)
    first = lazy(x)
    assert type(lazy) is getattr(nn, name.removeprefix("Lazy"))
    assert first.equal(copy.deepcopy(lazy)(x))


def test_what_was_done_to_a_lazy_layer_before_its_first_input_holds():
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).double().eval()
    model[0].bias.requires_grad = False
    optimizer = minitorch.optim.SGD(model.parameters(), lr=0.1)
    model(minitorch.ones(1, 5).double()).sum().backward()
    before = model[0].weight.detach().clone()
    optimizer.step()
    assert before.shape == (3, 5) and before.dtype is minitorch.float64
    assert model[0].weight.ne(before).all() and model[0].bias.grad is None
    assert model[1].num_batches_tracked.item() == 0


def test_the_first_call_passes_further_arguments_on():
    layer = nn.LazyConvTranspose1d(2, 3, stride=2)
    assert layer(minitorch.ones(1, 2), output_size=[6]).shape == (2, 6)


def test_sharing_and_pruning_wait_for_the_first_call():
    model = nn.Sequential(nn.Linear(2, 2), nn.LazyLinear(2))
    with pytest.raises(RuntimeError, match="lazy"):
        model.share_memory()
    with pytest.raises(ValueError, match="lazy"):
        nn.utils.prune.identity(model[1], "weight")
    assert not any(p.is_shared() for p in model.parameters())
    model(minitorch.ones(2))
    assert all(p.is_shared() for p in model.share_memory().parameters())
