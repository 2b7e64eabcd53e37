"""`save(format="torch")`, read back by minitorch. tests/parity has PyTorch read it."""

import enum
import io
import tracemalloc
import zipfile
from collections import defaultdict, namedtuple

import numpy as np
import pytest

import minitorch
from minitorch import nn
from tests.support.saving import DTYPES, frozen


def saved(obj):
    minitorch.save(obj, file := io.BytesIO(), format="torch")
    return file.getvalue()


def round_trip(obj):
    return minitorch.load(io.BytesIO(saved(obj)))


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_tensors_come_back_as_they_were(dtype, device):
    x = minitorch.arange(6).view(2, 3).to(device, getattr(minitorch, dtype))
    tensors = [x, x.t(), x[1, 1], x[:0], x[:, :1].expand(2, 4)]
    loaded = round_trip(tensors)
    assert frozen(loaded) == frozen(tensors)
    assert {each.device for each in loaded} == {x.device}


def test_the_output_of_a_convolution_comes_back():
    y = nn.Conv2d(3, 4, 2)(minitorch.randn(2, 3, 5, 5))  # channels-last in memory
    assert round_trip(y).tolist() == y.tolist()


def test_plain_data_comes_back_and_subclasses_become_plain():
    data = {1: [None, 2**70, b"", {"a"}], "typed": (minitorch.int8, minitorch.Size([2]))}
    assert frozen(round_trip(data)) == frozen(data)
    pair, colour = namedtuple("Pair", "a b"), enum.StrEnum("Colour", "red")
    subclasses = [pair(1, 2), defaultdict(list, a=1), np.float32(0.5), np.int64(1), colour.red]
    assert frozen(round_trip(subclasses)) == frozen([(1, 2), {"a": 1}, 0.5, 1, "red"])


def test_a_tied_weight_is_stored_once_and_stays_tied():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[1].weight = model[0].weight
    names = zipfile.ZipFile(io.BytesIO(saved(model.state_dict()))).namelist()
    assert [name for name in names if "/data/" in name] == ["archive/data/0"]
    state = round_trip(model.state_dict())
    state["0.weight"].zero_()
    assert not state["1.weight"].any()


def test_a_path_gets_the_same_bytes_and_no_tensor_is_copied(tmp_path):
    x, path = minitorch.ones(2**20), tmp_path / "new" / "x.safetensors"
    tracemalloc.start()
    minitorch.save(x, path, format="torch")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20 and path.read_bytes() == saved(x)


def test_a_file_that_is_open_for_appending(tmp_path):
    with open(tmp_path / "log", "a+b") as file:
        file.write(b"before")
        minitorch.save(minitorch.ones(1), file, format="torch")
        file.seek(6)
        assert minitorch.load(file).item() == 1


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("obj", "error", "cause"),
    [
        ({"a": [np.ones(1)]}, TypeError, r"\['a'\]\[0\] is of type ndarray.*minitorch.tensor"),
        ([minitorch.Generator()], TypeError, "get_state"),
        (nn.ReLU(), TypeError, "a whole ReLU; save its state_dict"),
        ({print: 1}, TypeError, "PyTorch would refuse"),
        (2**2040, TypeError, "too large"),
        (LOOP, ValueError, "contains itself"),
    ],
    ids=["array", "generator", "module", "function", "integer", "loop"],
)
def test_what_pytorch_could_not_open_is_refused_and_the_old_file_stays(tmp_path, obj, error, cause):
    (path := tmp_path / "x.pt").write_bytes(b"old")
    with pytest.raises(error, match=r"cannot save .*x.pt: .*" + cause):
        minitorch.save(obj, path, format="torch")
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_the_name_does_not_choose_the_format(tmp_path):
    minitorch.save({}, tmp_path / "x.pt")
    assert (tmp_path / "x.pt").read_bytes()[8:9] == b"{"
    with pytest.raises(ValueError, match=r"format.*'pt'"):
        minitorch.save({}, tmp_path / "x.pt", format="pt")
