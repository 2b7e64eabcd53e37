"""Errors, `summary`, `explain` and `draw` speak of the layers of the user's model."""

import numpy as np
import pytest

import minitorch
from minitorch import nn
from minitorch.nn import functional as F


class Net(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.blocks = nn.Sequential(nn.Identity(), layer)

    def forward(self, *inputs):
        return self.blocks[1](*inputs) if len(inputs) > 1 else self.blocks(*inputs)


@pytest.mark.parametrize(
    ("layer", "shape", "expected"),
    [
        (lambda: nn.Linear(8, 2), (4, 6), "(..., 8)"),
        (lambda: nn.Conv2d(3, 2, 1), (4, 1, 5, 5), "(N, 3, H, W)"),
        (lambda: nn.Conv2d(1, 2, 1), (4, 25), "(N, 1, H, W)"),
        (lambda: nn.Conv1d(3, 2, 1), (4, 5, 3), "(N, 3, L)"),
        (lambda: nn.ConvTranspose2d(3, 2, 1), (4, 1, 5, 5), "(N, 3, H, W)"),
        (lambda: nn.BatchNorm1d(3), (4, 5), "(N, 3, ...)"),
        (lambda: nn.BatchNorm2d(3), (4, 3), "(N, 3, H, W)"),
        (lambda: nn.GroupNorm(1, 3), (4, 5, 2), "(N, 3, ...)"),
        (lambda: nn.LayerNorm((2, 3)), (4, 3), "(..., 2, 3)"),
        (lambda: nn.LSTM(3, 2), (5, 4, 6), "(..., 3)"),
        (lambda: nn.GRUCell(3, 2), (4, 6), "(..., 3)"),
        (lambda: nn.MultiheadAttention(4, 2), (5, 2, 6), "(..., 4)"),
    ],
)
def test_a_shape_error_names_the_layer_and_both_shapes(layer, shape, expected):
    layer = layer()
    inputs = [minitorch.ones(shape)] * (3 if isinstance(layer, nn.MultiheadAttention) else 1)
    with pytest.raises((RuntimeError, ValueError)) as raised:
        Net(layer)(*inputs)
    _, place, shapes = str(raised.value).splitlines()
    assert place.startswith(f"  in layer blocks.1 of Net, {type(layer).__name__}(")
    assert shapes == f"  expected an input of shape {expected}, but got {shape}"


def test_a_shape_that_fits_is_not_blamed():
    with pytest.raises(RuntimeError, match=r"blocks.1 of Net, Conv2d.*\n  which was given shape"):
        Net(nn.Conv2d(1, 1, 5))(minitorch.ones(1, 2, 2))


def test_an_error_in_a_users_forward():
    class Block(nn.Module):
        def forward(self, x):
            if x.ndim == 2:
                raise ValueError("mine")
            return x.view(7)

    with pytest.raises(RuntimeError, match=r"blocks.1 of Net, Block\(\)\n.* given shape \(3,\)$"):
        Net(Block())(minitorch.ones(3))
    with pytest.raises(ValueError, match=r"^mine$"):
        Net(Block())(minitorch.ones(3, 3))
    with pytest.raises(TypeError, match=r"NumPy array. If it needs a tensor, convert it"):
        Block()(np.ones(3))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.Linear(3, 2), lambda: nn.Conv1d(2, 2, 1), lambda: nn.BatchNorm1d(3), nn.ReLU,
        nn.Flatten, nn.Dropout, lambda: nn.LSTM(3, 2), lambda: nn.Embedding(2, 2),
        lambda: nn.LazyLinear(2), lambda: nn.MaxPool1d(1), lambda: nn.LayerNorm(3),
    ],
)  # fmt: skip
def test_a_numpy_array_is_to_be_converted(layer):
    with pytest.raises(
        TypeError, match=r"got a NumPy array; convert it.*\n  in layer blocks.1"
    ) as e:
        Net(layer())(np.ones((2, 3)))
    assert not hasattr(e.value, "__notes__")


def test_a_numpy_target_is_to_be_converted():
    with pytest.raises(TypeError, match="MSELoss needs a tensor, and got a NumPy array"):
        nn.MSELoss()(minitorch.ones(2), np.ones(2))


def test_summary_shows_the_layers_that_worked():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(50, 2), nn.ReLU())
    with pytest.raises(RuntimeError) as raised:
        minitorch.summary(model, minitorch.ones(4, 1, 8, 8))
    error, _, table = str(raised.value).partition("\n\nThese layers worked:\n")
    assert "layer 2 of Sequential" in error and "(..., 50), but got (4, 72)" in error
    assert [line.split()[1] for line in table.splitlines()] == ["type", "Conv2d", "Flatten"]
    assert "(4, 2, 6, 6)" in table
    with pytest.raises(RuntimeError, match="No layer had finished"):
        minitorch.summary(model, minitorch.ones(4, 2, 8, 8))


def steps(loss):
    names = [step.name.partition(", shape")[0] for step in minitorch.explain(loss).rows]
    return [name.partition(". ")[2] for name in reversed(names) if "leaf" not in name]


def test_explain_and_draw_call_a_layer_by_its_name():
    model = nn.Sequential(
        nn.Embedding(3, 4), nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(1),
        nn.Flatten(), nn.Dropout(), nn.Dropout(), nn.Linear(16, 3),
    )  # fmt: skip
    out = F.dropout(model(minitorch.ones(2, 1, 2).long())) * 2
    total = F.mse_loss(out, minitorch.ones(2, 3))
    assert steps(total) == [
        "Embedding", "Conv2d", "BatchNorm", "ReLU", "MaxPool2d", "Flatten", "Dropout", "Dropout",
        "Linear", "Dropout", "Mul", "MSELoss (Sub)", "MSELoss (Pow)", "loss: MSELoss (Mean)",
    ]  # fmt: skip
    assert minitorch.draw(total, model).dot().count('label="Dropout\\n') == 3


def test_a_layers_primitives_keep_their_own_names():
    with minitorch.textbook():
        names = steps(nn.Linear(2, 1)(minitorch.ones(1, 2)))
    assert names == ["Linear (Permute)", "Linear (Matmul)", "loss: Linear (Add)"]
    assert "LSTM" in steps(nn.LSTM(2, 2)(minitorch.ones(3, 1, 2))[0].sum())
