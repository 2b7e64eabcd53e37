"""We open the files of `torch.save`, and `torch.load` opens ours."""

import argparse
import io
from collections import Counter, OrderedDict

import numpy as np
import pytest
import torch

import minitorch
from minitorch.io import load_into
from tests.parity.test_files import LAYOUTS, network, sample, values
from tests.support.saving import DTYPES
from tests.support.torch_files import OLD_FILES

both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "stream"])
VIEWS = LAYOUTS | {"expanded": lambda x: x[0, 0, :, :1].expand(4, 7)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.pt"


def facts(x):
    return str(x.dtype).partition(".")[2], tuple(x.shape), x.tolist(), x.requires_grad


@both_formats
@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_we_open_every_dtype_and_layout(path, dtype, zipped):
    x = sample(dtype)
    theirs = {name: view(x) for name, view in VIEWS.items()}
    torch.save(theirs, path, _use_new_zipfile_serialization=zipped)
    ours = minitorch.load(path)
    assert {k: facts(x) for k, x in ours.items()} == {k: facts(x) for k, x in theirs.items()}
    assert not ours["transposed"].is_contiguous()
    ours["plain"].zero_()
    assert not ours["strided"].any() and ours["channels-last"].any()


@both_formats
@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
def test_we_open_a_nested_checkpoint(path, zipped, protocol):
    weight, noted = torch.nn.Parameter(torch.ones(2)), torch.ones(1, requires_grad=True)
    weight.note, noted.note = "a", "b"
    plain = [None, 2**70, 1j, b"\xff", {1}, Counter([1, 1]), OrderedDict(a=(1,)), np.float64(0.5)]
    typed = [torch.Size([2]), torch.bfloat16, torch.device("cuda", 1), torch.zeros(0)]
    saved = {"tensors": [weight, weight, noted], 7: plain, "typed": typed}
    torch.save(saved, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    loaded = minitorch.load(path)
    first, second, third = loaded["tensors"]
    assert first is second and type(first) is minitorch.nn.Parameter
    assert [facts(first), facts(third)] == [facts(weight), facts(noted)]
    assert (first.note, third.note, loaded[7]) == ("a", "b", plain)
    size, dtype, device, empty = loaded["typed"]
    assert (size.numel(), dtype, device) == (2, minitorch.bfloat16, minitorch.device("cuda:1"))
    assert empty.shape == (0,)


@both_formats
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_load_into_takes_a_model_with_tied_weights_from_a_checkpoint(path, zipped, dtype):
    ours, theirs = network(minitorch.nn), network(torch.nn).to(dtype)
    optimizer = torch.optim.Adam(theirs.parameters())
    saved = {"model_state_dict": theirs.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(saved, path, _use_new_zipfile_serialization=zipped)
    load_into(ours, path)
    assert values(ours) == values(theirs)


def test_a_file_without_checksums(path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(torch.arange(3), path)
    finally:
        torch.serialization.set_crc32_options(True)
    assert minitorch.load(path).tolist() == [0, 1, 2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", OLD_FILES)
def test_pytorch_agrees_about_the_old_files_that_our_tests_make(path, version):
    contents, expected = OLD_FILES[version]
    path.write_bytes(contents)
    assert torch.load(path, weights_only=False)["weight"].tolist() == expected


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.nn.Linear(1, 1), "names 'torch.nn.modules.linear.Linear'"),
        (lambda: {"args": argparse.Namespace()}, "names 'argparse.Namespace'"),
        (lambda: torch.eye(2).to_sparse(), "a sparse tensor"),
        (lambda: torch.quantize_per_tensor(torch.ones(1), 1.0, 0, torch.qint8), "a quantized"),
        (lambda: torch.ones(1, device="meta"), "meta device"),
        (lambda: torch.ones(1, dtype=torch.uint16), "such as uint16"),
        (lambda: torch.ones(1, dtype=torch.complex64), "a complex tensor"),
        (lambda: torch.ones(1)._neg_view(), "resolve_neg"),
    ],
)
def test_what_we_cannot_open_is_named(path, make, cause):
    torch.save(make(), path)
    with pytest.raises(RuntimeError, match="file.pt: .*" + cause):
        minitorch.load(path)


@pytest.mark.filterwarnings("ignore")
def test_a_torchscript_archive_is_named():
    torch.jit.save(torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)), file := io.BytesIO())
    with pytest.raises(RuntimeError, match="TorchScript archive"):
        minitorch.load(io.BytesIO(file.getvalue()))
