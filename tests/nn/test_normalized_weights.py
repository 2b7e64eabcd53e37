"""Weight norm and spectral norm."""

import copy
import pickle

import pytest

import minitorch
from minitorch import nn
from minitorch.testing import assert_close

both_norms = pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])


def test_weight_norm_starts_unchanged_and_g_sets_each_filters_length(device):
    layer, x = nn.Conv1d(2, 3, 2, device=device), minitorch.randn(2, 5, device=device)
    before = layer(x)
    assert_close(nn.utils.weight_norm(layer)(x), before)
    nn.init.constant_(layer.weight_g, 3)
    layer(x).sum().backward()
    assert layer.weight.norm(dim=(1, 2)).tolist() == pytest.approx([3, 3, 3], abs=1e-5)
    along_v = (layer.weight_v.grad * layer.weight_v).sum((1, 2))  # only its direction matters
    assert along_v.tolist() == pytest.approx([0, 0, 0], abs=1e-4)


def test_spectral_norm_finds_the_largest_singular_value_only_in_training(device):
    layer, x = nn.utils.spectral_norm(nn.Linear(2, 2)).to(device), minitorch.ones(2, device=device)
    layer.weight_orig.data.copy_(minitorch.tensor([[0.0, 4], [1, 0]]))
    u = layer.weight_u.clone()
    layer.eval()(x)
    assert layer.weight_u.equal(u)
    sum(layer.train()(x).sum() for _ in range(10)).backward()  # several calls before one pass
    assert layer.weight.flatten().tolist() == pytest.approx([0, 1, 0.25, 0], abs=1e-5)


@both_norms
def test_a_layer_with_a_norm_can_be_copied_and_the_norm_removed(norm):
    layer, x = getattr(nn.utils, norm)(nn.Linear(3, 2)), minitorch.randn(3)
    twin = copy.deepcopy(layer)
    twin(x)
    expected = layer(x)
    assert_close(pickle.loads(pickle.dumps(twin)).eval()(x), expected)
    getattr(nn.utils, f"remove_{norm}")(layer)
    assert list(layer.state_dict()) == ["bias", "weight"] and layer.weight.requires_grad
    assert_close(layer(x), expected)


@pytest.mark.parametrize(
    "wrap",
    [nn.utils.weight_norm, nn.utils.spectral_norm, lambda m: nn.utils.prune.identity(m, "weight")],
)
def test_a_computed_weight_does_not_stop_a_deep_copy_in_the_middle_of_training(wrap):
    layer, x = wrap(nn.Linear(3, 2)).eval(), minitorch.randn(3)
    expected = layer(x)
    twin = copy.deepcopy(layer)
    assert twin.weight.equal(layer.weight) and layer.weight.grad_fn is not None
    assert_close(out := twin(x), expected)
    out.sum().backward()
    assert all(p.grad is not None for p in twin.parameters())
    assert all(p.grad is None for p in layer.parameters())


@both_norms
def test_mistakes(norm):
    add, remove = getattr(nn.utils, norm), getattr(nn.utils, f"remove_{norm}")
    with pytest.raises(RuntimeError, match="already"):
        add(add(nn.Linear(2, 2)))
    with pytest.raises(ValueError, match="lazy"):
        add(nn.LazyLinear(2))
    with pytest.raises(ValueError, match="no such norm"):
        remove(nn.Linear(2, 2))
