import pytest

import minitorch
from minitorch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(4, 6), nn.BatchNorm1d(6))
        self.rnn, self.twice, self.spare = nn.GRU(6, 3), nn.Linear(3, 3), nn.Linear(3, 3)
        self.spare.weight = self.twice.weight

    def forward(self, x, factor):
        states, _ = self.rnn(self.stem(x) + minitorch.randn(6, device=x.device))
        return {"out": self.twice(self.twice(states)) * factor}


def test_shapes_counts_and_memory(device):
    model = Model().to(device)
    model.rnn.requires_grad_(False)
    summary = minitorch.summary(model, (minitorch.ones(5, 4, device=device), 2))
    rows = {row.name: row[1:] for row in summary.rows}
    assert rows[""] == ("Model", [(5, 3)], 1, 30 + 12 + 99 + 12 + 3, 60)
    assert rows["stem.1"] == ("Linear", [(5, 6)], 1, 30, 120)
    assert rows["rnn"] == ("GRU", [(5, 3), (1, 3)], 1, 99, 72)
    assert rows["twice"] == ("Linear", [(5, 3)], 2, 12, 120)
    assert summary.notes == [
        "Parameters: 156, of which 57 are trained.",
        "Memory: 624 B of parameters, 228 B of gradients, 56 B of buffers, 512 B of outputs.",
    ]
    assert "(5, 3) ×2" in str(summary)
    assert "not called" in summary._repr_html_()


@pytest.mark.parametrize("width", [4, 7])
def test_nothing_changes_even_after_an_error(width):
    model, x = Model(), -minitorch.ones(5, width)
    model.rnn.eval()
    state = minitorch.get_rng_state()
    if width == 4:
        assert len(minitorch.summary(model, (x, 2), depth=1).rows) == 5
    else:
        with pytest.raises(RuntimeError, match="linear"):
            minitorch.summary(model, (x, 2))
    assert (model.training, model.stem.training, model.rnn.training) == (True, True, False)
    assert model.stem[2].num_batches_tracked == 0
    assert (x == -1).all()
    assert minitorch.get_rng_state().equal(state)
    assert not any(module._forward_hooks for module in model.modules())


def test_bad_input():
    with pytest.raises(TypeError, match=r"nn\.Module, not function"):
        minitorch.summary(lambda x: x, minitorch.ones(1))
    with pytest.raises(ValueError, match="depth"):
        minitorch.summary(nn.ReLU(), minitorch.ones(1), depth=-1)
