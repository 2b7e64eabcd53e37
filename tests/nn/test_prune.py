"""Pruning."""

import pickle

import pytest

import minitorch
from minitorch import nn, optim
from minitorch.nn.utils import prune


def layer(rows=((1.0, -8.0, 3.0), (-4.0, 5.0, 0.5)), device="cpu"):
    linear = nn.Linear(len(rows[0]), len(rows), device=device)
    linear.weight.data = minitorch.tensor(rows, device=device)
    return linear


def test_pruning_again_takes_its_share_of_what_is_left(device):
    linear = prune.l1_unstructured(layer(device=device), "weight", 2)
    assert linear.weight_mask.tolist() == [[0, 1, 1], [1, 1, 0]]
    prune.l1_unstructured(linear, "weight", 0.5)
    assert linear.weight.tolist() == [[0, -8, 0], [0, 5, 0]]
    assert list(linear.state_dict()) == ["bias", "weight_orig", "weight_mask"]


def test_pruned_weights_stay_zero_in_training_and_remove_makes_that_permanent():
    linear = layer()
    optimizer, weight = optim.AdamW(linear.parameters(), 0.1), linear.weight
    prune.l1_unstructured(linear, "weight", 0.5)
    for _ in range(3):
        optimizer.zero_grad()
        linear(minitorch.ones(3)).square().sum().backward()
        optimizer.step()
    before = linear(minitorch.ones(3))
    assert prune.is_pruned(nn.Sequential(linear)) and linear.weight[0, 1] != -8
    prune.remove(linear, "weight")
    assert linear.weight is weight and (weight == 0).sum() == 3 and not prune.is_pruned(linear)
    assert linear(minitorch.ones(3)).equal(before) and set(linear.state_dict()) == {
        "bias",
        "weight",
    }


def test_global_pruning_compares_across_layers():
    a, b = layer(), layer(((0.1, 0.2),))
    prune.global_unstructured([(a, "weight"), (b, "weight")], prune.L1Unstructured, amount=3)
    assert (a.weight_mask.tolist(), b.weight_mask.tolist()) == ([[1, 1, 1], [1, 1, 0]], [[0, 0]])


def test_structured_and_random_pruning():
    assert prune.ln_structured(layer(), "weight", 1, 1, 1).weight_mask.tolist() == [[1, 1, 0]] * 2
    assert prune.ln_structured(layer(), "weight", 0.5, 2, 0).weight_mask.tolist() == [
        [1] * 3,
        [0] * 3,
    ]
    assert sorted(
        prune.random_structured(layer(), "weight", 1, -1).weight_mask.sum(0).tolist()
    ) == [0, 2, 2]
    masks = {str(prune.random_unstructured(layer(), "weight", 3).weight_mask) for _ in range(9)}
    assert len(masks) > 1 and all(mask.count("0.") == 3 for mask in masks)


def test_other_scores_and_a_saved_state():
    scores = minitorch.arange(6.0).view(2, 3)
    pruned = prune.l1_unstructured(layer(), "weight", 2, importance_scores=scores)
    fresh = prune.identity(nn.Linear(3, 2), "weight")
    fresh.load_state_dict(pruned.state_dict())
    for each in fresh, pickle.loads(pickle.dumps(pruned)):
        each(minitorch.ones(3))
        assert each.weight.tolist() == [[0, 0, 3], [-4, 5, 0.5]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: prune.l1_unstructured(m, "weight", 1.5), "from 0 to 1.0"),
        (lambda m: prune.l1_unstructured(m, "weight", 7), "from 0 to 6"),
        (lambda m: prune.l1_unstructured(m, "weight", "half"), "a fraction or a count"),
        (lambda m: prune.l1_unstructured(m, "wieght", 1), "no parameter 'wieght'"),
        (lambda m: prune.ln_structured(m, "bias", 1, 2, 0), "2 or more dimensions"),
        (lambda m: prune.custom_from_mask(m, "weight", minitorch.ones(3)), "but the mask is"),
        (lambda m: prune.remove(m, "weight"), "has not been pruned"),
    ],
)
def test_a_mistake_changes_nothing(mistake, message):
    linear = layer()
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        mistake(linear)
    assert list(linear.state_dict()) == ["weight", "bias"]
