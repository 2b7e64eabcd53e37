"""The block of the manual that needs the real PyTorch."""

import torch

import minitorch
from tests.support.pages import WITH_PYTORCH, run_together, titled


def test_a_checkpoint_crosses_as_the_page_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_together(titled(WITH_PYTORCH))
    theirs, ours = minitorch.load("theirs.pt"), torch.load("ours.pt", weights_only=True)
    assert theirs["model"]["weight"].tolist() == ours["model"]["weight"].tolist()
