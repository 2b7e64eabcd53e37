"""`save_model(mapping=...)` writes the file that `load_into` would read with that mapping."""

import pytest

import minitorch
from minitorch import Tensor, nn
from minitorch.io import NameMapping, ignore_suffix, load_into, rename, rewrite, save_model
from tests.support.saving import frozen


def network():
    return nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 3))


def test_names_and_transforms_are_reversed(tmp_path, device):
    theirs = {
        "h.0.w": minitorch.tensor([[1.0, 2], [3, 4]]),
        "h.1.w": minitorch.tensor([[1.0, 2, 3], [4, 5, 6]]),
        "offset": minitorch.tensor([[0.5, 0.25]]),
        "1.bias": minitorch.tensor([7.0, 8, 9]),
    }
    mapping = NameMapping(
        [
            rewrite("h.{n}.w", "{n}.weight", Tensor.t),
            rename("offset", "0.bias", lambda b: b[0].add_(1), inverse=lambda b: b.sub_(1)[None]),
            ignore_suffix("mask"),
        ]
    )
    model = network().to(device)
    load_into(model, theirs | {"mask": minitorch.ones(1)}, mapping=mapping)
    before = frozen(model.state_dict())
    save_model(model, tmp_path / "file", mapping=mapping)
    assert minitorch.load(tmp_path / "file").keys() == theirs.keys()
    for name, x in minitorch.load(tmp_path / "file").items():
        assert frozen(x) == frozen(theirs[name])
    assert frozen(model.state_dict()) == before


def test_an_inverse_may_round_and_a_capture_may_repeat(tmp_path):
    model = nn.ModuleList([nn.ModuleList([nn.Linear(9, 9, bias=False) for _ in range(2)])])
    rule = rewrite(
        "w.{n}", "{n}.{n}.weight", lambda w: w.float() * 3, inverse=lambda w: w.half() / 3
    )
    save_model(model, tmp_path / "file", mapping=NameMapping([rule]))
    dtypes = {name: x.dtype for name, x in minitorch.load(tmp_path / "file").items()}
    assert dtypes == {"w.0": minitorch.float16, "0.1.weight": minitorch.float32}


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([rewrite("w.{n}", "{n}.weight", lambda w: w.t())], "needs inverse="),
        ([rename("w", "0.weight", Tensor.t, inverse=lambda w: w)], "does not undo.*0.weight"),
        ([rename("w", "1.weight", lambda w: w, inverse=Tensor.t)], "does not undo.*1.weight"),
        ([rename("w", "0.weight", Tensor.t, inverse=lambda w: w[9])], "failed on 0.weight"),
        ([rename("w", "0.weight", Tensor.t, inverse=lambda w: None)], "failed on 0.weight"),
        ([rewrite("{part}.b", "0.bias")], "does not tell what {part} is"),
        ([rename("a", "0.bias"), rename("b", "0.bias")], "could be saved as a or as b"),
        ([rename("a", "0.bias"), rename("a", "1.bias")], "saved as a, which would not load"),
        ([rename("1.bias", "0.bias")], "1.bias would be saved as 1.bias, which would not load"),
        ([ignore_suffix("bias")], "0.bias would be saved as 0.bias.*\n.*1.bias would"),
    ],
)
def test_a_mapping_that_cannot_be_reversed_is_refused(tmp_path, rules, cause):
    model = network()
    model[0].weight.data = minitorch.tensor([[1.0, 2], [3, 4]])
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(ValueError, match=r"(?s)cannot save .*file: .*" + cause):
        save_model(model, path, mapping=NameMapping(rules))
    assert path.read_bytes() == b"old"


def test_bad_arguments(tmp_path):
    with pytest.raises(TypeError, match="inverse must be"):
        rename("a", "b", inverse=Tensor.t)
    with pytest.raises(TypeError, match="must be a NameMapping"):
        save_model(network(), tmp_path / "file", mapping={"a": "b"})
