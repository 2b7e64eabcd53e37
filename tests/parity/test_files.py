"""safetensors.torch opens our files, and we open its files."""

import pytest
import safetensors.torch
import torch

import minitorch
from minitorch.io import load_into, save_model
from tests.support.saving import DTYPES, frozen

LAYOUTS = {
    "plain": lambda x: x,
    "0-d": lambda x: x[1, 2, 3, 4],
    "empty": lambda x: x[:, :0],
    "transposed": lambda x: x[0, 0].t(),
    "strided": lambda x: x[:, 1:, ::2],
    "channels-last": lambda x: x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2),
}


def sample(dtype):
    x = torch.randn(2, 3, 4, 5, generator=torch.Generator().manual_seed(0))
    return x > 0 if dtype == "bool" else (x.abs() * 30).to(getattr(torch, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_they_open_ours(tmp_path, dtype):
    x = sample(dtype)
    ours = {name: view(minitorch.tensor(x.numpy())) for name, view in LAYOUTS.items()}
    minitorch.save(ours, tmp_path / "file")
    expected = {name: view(x) for name, view in LAYOUTS.items()}
    got = safetensors.torch.load_file(tmp_path / "file")
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_we_open_theirs(tmp_path, dtype):
    theirs = {name: view(sample(dtype)).contiguous() for name, view in LAYOUTS.items()}
    safetensors.torch.save_file(theirs, tmp_path / "file", {"format": "pt"})
    ours = minitorch.load(tmp_path / "file")
    assert ours.keys() == theirs.keys()
    for name, x in theirs.items():
        assert frozen(ours[name].numpy()) == frozen(
            (x.float() if dtype == "bfloat16" else x).numpy()
        )


def test_the_output_of_our_convolution_is_stored_row_major(tmp_path):
    y = minitorch.nn.Conv2d(3, 4, 2)(minitorch.randn(2, 3, 5, 5))  # channels-last in memory
    expected = y.tolist()
    minitorch.save({"y": y}, tmp_path / "file")
    assert safetensors.torch.load_file(tmp_path / "file")["y"].tolist() == expected


def network(nn):
    model = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Linear(3, 3), nn.Linear(3, 3))
    model[3].weight = model[2].weight
    return model


def values(model):
    return {name: x.tolist() for name, x in model.state_dict().items()}


def test_models_with_tied_weights_go_both_ways(tmp_path):
    ours, theirs = network(minitorch.nn), network(torch.nn)
    save_model(ours, tmp_path / "ours")
    safetensors.torch.load_model(theirs, tmp_path / "ours")
    assert values(theirs) == values(ours)
    theirs = network(torch.nn)
    safetensors.torch.save_model(theirs, tmp_path / "theirs")
    load_into(ours, tmp_path / "theirs")
    assert values(ours) == values(theirs)
