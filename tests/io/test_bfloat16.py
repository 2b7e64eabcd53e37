"""bfloat16 tensors in minitorch's own files."""

import minitorch
from minitorch import nn
from minitorch.io import load_into


def test_bfloat16_comes_back_as_it_was_saved(tmp_path):
    x = minitorch.randn(3, 4).bfloat16().T
    minitorch.save({"x": x}, tmp_path / "x")
    loaded = minitorch.load(tmp_path / "x")["x"]
    assert loaded.dtype is minitorch.bfloat16 and loaded.tolist() == x.tolist()


def test_bfloat16_weights_load_into_a_model_of_either_precision(tmp_path):
    saved = nn.Linear(3, 2).bfloat16()
    minitorch.save(saved.state_dict(), tmp_path / "weights")
    for model in (nn.Linear(3, 2).bfloat16(), nn.Linear(3, 2)):
        load_into(model, tmp_path / "weights")
        assert model.weight.tolist() == saved.weight.tolist()
