"""What the CTC loss does with labels that it cannot or must not score."""

import math

import pytest

import minitorch
from minitorch.nn import functional as F


@pytest.mark.parametrize("textbook", [False, True])
def test_impossible_labels_and_classes_leave_the_other_gradients_finite(textbook, device):
    chances = minitorch.tensor([0.5, 0.5, 0], device=device).expand(2, 3, 3)
    log_probs = chances.log().requires_grad_()
    labels = minitorch.tensor([[1, 0], [1, 1], [2, 0]])  # "a"; "aa" in two steps; "b" at chance 0
    with minitorch.textbook() if textbook else minitorch.enable_grad():
        losses = F.ctc_loss(log_probs, labels, [2, 2, 2], [1, 2, 1], reduction="none")
    losses.sum().backward()
    assert losses.tolist() == pytest.approx([-math.log(0.75), math.inf, math.inf])
    for step in log_probs.grad:  # of the paths "a-", "-a" and "aa", two have "a" at each step
        assert step.flatten().tolist() == pytest.approx([-1 / 3, -2 / 3] + [0] * 7)


@pytest.mark.parametrize(("label", "message"), [(0, "holds the blank"), (3, "out of range")])
def test_a_label_must_be_a_class_other_than_the_blank(label, message):
    with pytest.raises(RuntimeError, match=message):
        F.ctc_loss(minitorch.zeros(2, 1, 3), minitorch.tensor([[label]]), [2], [1])
