"""The block of the manual that needs the real PyTorch."""

import torch

import minitorch
from tests.support.pages import WITH_PYTORCH, run_together, titled


def test_a_pickle_is_converted_as_the_page_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weight = torch.arange(6.0).reshape(2, 3)
    state = {"weight": weight, "tied": weight, "transposed": weight.T}
    torch.save(state, "model.pt")
    run_together(titled(WITH_PYTORCH))
    loaded = minitorch.load("model.safetensors")
    assert {k: x.tolist() for k, x in loaded.items()} == {k: x.tolist() for k, x in state.items()}
