"""`save_model`, `load_into` and its name mappings, and `Module.load_state_dict`."""

import json
import weakref

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import minitorch
from minitorch import nn, ones, zeros
from minitorch.io import NameMapping, ignore_suffix, load_into, rename, rewrite, save_model
from minitorch.io.reading import Reader
from tests.support.saving import frozen


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture(params=["file", "dict"])
def source(request, path):
    """Makes a source of either kind from a dict of tensors."""

    def make(tensors):
        if request.param == "file":
            minitorch.save(tensors, path)
        return path if request.param == "file" else tensors

    return make


def network():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))


def tied():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[1].weight = model[0].weight
    return model


def test_weights_are_copied_in_place(path, device):
    old, new = network().to(device), network().to(device)
    old(minitorch.randn(4, 2, device=device))
    old.register_buffer("scratch", ones(1), persistent=False)
    save_model(old, path)
    weight, alias = new[0].weight, new[0].weight.detach()
    report = load_into(new, path)
    assert frozen(new.state_dict()) == frozen(old.state_dict())
    assert new[0].weight is weight and weight.requires_grad and weight.is_leaf
    assert alias.tolist() == old[0].weight.tolist()
    assert report.loaded == list(old.state_dict())
    assert str(report) == "LoadReport: 7 loaded, 0 ignored"


def test_a_graph_from_before_the_load_notices_it(source):
    model = nn.Linear(2, 2, bias=False)
    loss = (model.weight * model.weight).sum()
    load_into(model, source({"weight": ones(2, 2)}))
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def flawed():
    state = network().state_dict()
    del state["1.bias"]
    wrong = {"0.weight": ones(2, 3), "1.weight": ones(3).double(), "1.running_var": ones(1).long()}
    return state | wrong | {"other": ones(1)}


PROBLEMS = """
  Missing key(s): 1.bias
  Unexpected key(s): other
  size mismatch for 0.weight: got (2, 3), but the module has (3, 2)
  size mismatch for 1.running_var: got (1,), but the module has (3,)
  dtype mismatch for 1.weight: got float64, but the module has float32
  dtype mismatch for 1.running_var: got int64, but the module has float32"""


def test_strict_lists_every_problem_and_copies_nothing(source):
    model = network()
    before = frozen(model.state_dict())
    with pytest.raises(RuntimeError, match=r"model.safetensors|the dict") as caught:
        load_into(model, source(flawed()))
    assert str(caught.value).endswith(PROBLEMS)
    assert frozen(model.state_dict()) == before


def test_lenient_loads_what_matches_and_reports_the_rest(source):
    model, state = network(), flawed()
    weight = model[0].weight.tolist()
    report = load_into(model, source(state), strict=False)
    assert report.loaded == ["0.bias", "1.running_mean", "1.num_batches_tracked"]
    assert (report.missing, report.unexpected) == (["1.bias"], ["other"])
    assert report.shape_mismatches[0] == ("0.weight", (3, 2), (2, 3))
    assert report.dtype_mismatches[0] == ("1.weight", "float32", "float64")
    assert str(report) == "LoadReport: 3 loaded, 0 ignored" + PROBLEMS
    assert (model[0].weight.tolist(), model[0].bias.tolist()) == (weight, state["0.bias"].tolist())


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize("transform", [None, minitorch.t])
@pytest.mark.parametrize(
    ("stored", "own", "fits"),
    [
        (np.float16, "float16", True),
        (np.float16, "float32", True),
        (np.float16, "float64", True),
        (ml_dtypes.bfloat16, "float32", True),
        (ml_dtypes.bfloat16, "float64", True),
        (ml_dtypes.bfloat16, "float16", False),
        (np.float32, "float64", False),
        (np.float32, "float16", False),
        (np.int32, "float32", False),
    ],
)
def test_only_16_bit_floats_widen(path, stored, own, fits, transform, in_file):
    model = nn.Linear(1, 1, bias=False).to(getattr(minitorch, own))
    arrays = {"w": np.array([[-3]], stored)}
    safetensors.numpy.save_file(arrays, path)
    mapping = NameMapping([rename("w", "weight", transform)])
    report = load_into(model, path if in_file else arrays, strict=False, mapping=mapping)
    assert (model.weight.item() == -3, bool(report.dtype_mismatches)) == (fits, not fits)
    assert model.weight.dtype is getattr(minitorch, own)


def test_a_tied_tensor_is_stored_once(path):
    save_model(tied(), path)
    assert list(safetensors.numpy.load_file(path)) == ["0.weight"]


@pytest.mark.parametrize("names", [["0.weight"], ["1.weight"], ["0.weight", "1.weight"]])
def test_any_name_of_a_tied_tensor_is_enough(source, names):
    model, value = tied(), minitorch.tensor([[1, 2], [3, minitorch.nan]])
    report = load_into(model, source(dict.fromkeys(names, value)))
    assert (report.loaded, report.missing) == (names, [])
    assert model[0].weight is model[1].weight
    assert frozen(model[0].weight.detach()) == frozen(value)


@pytest.mark.parametrize("strict", [True, False])
def test_a_tied_tensor_cannot_take_two_values(source, strict):
    with pytest.raises(RuntimeError, match=r"0.weight and 1.weight are tied"):
        load_into(tied(), source({"0.weight": ones(2, 2), "1.weight": zeros(2, 2)}), strict=strict)


def test_only_needed_tensors_are_read_and_one_at_a_time(path, monkeypatch):
    minitorch.save(network().state_dict() | {"spare": ones(9), "0.bias": ones(9)}, path)
    names, alive, read = [], [], Reader._stored

    def spy(reader, name):
        assert not any(each() is not None for each in alive)
        array = read(reader, name)
        names.append(name)
        alive.append(weakref.ref(array))
        return array

    monkeypatch.setattr(Reader, "_stored", spy)
    assert load_into(network(), path, strict=False).loaded * 2 == names  # checksums, then copies
    assert len(names) == 12


@pytest.mark.parametrize("load", [load_into, nn.Module.load_state_dict])
def test_a_buffer_that_cannot_be_written_is_found_before_any_copy(load):
    model = nn.Linear(1, 1, bias=False)
    model.register_buffer("mask", zeros(1).expand(3))
    with pytest.raises(RuntimeError, match="mask: several elements"):
        load(model, {"weight": ones(1, 1) * 7, "mask": ones(3)})
    assert model.weight.item() != 7


def test_wrong_arguments(path):
    with pytest.raises(TypeError, match="'model' holds a OrderedDict"):
        load_into(network(), {"model": network().state_dict()})
    with pytest.raises(TypeError, match="NameMapping"):
        load_into(network(), {}, mapping={"a": "b"})
    with pytest.raises(TypeError, match="expected a Module"):
        save_model(network().state_dict(), path)


# Shards


def sharded(folder, weight_map=None, encoding="utf-8"):
    minitorch.save({"weight": ones(2, 2)}, folder / "1.safetensors")
    minitorch.save({"bias": zeros(2)}, folder / "sub" / "2.safetensors")
    weight_map = {"weight": "1.safetensors", "bias": "sub/2.safetensors"} | (weight_map or {})
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}), encoding)
    return index


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shards(tmp_path, encoding):
    model, index = nn.Linear(2, 2), sharded(tmp_path, encoding=encoding)
    load_into(model, index)
    expected = frozen({"weight": ones(2, 2), "bias": zeros(2)})
    assert frozen(model.state_dict()) == frozen(minitorch.load(index)) == expected


@pytest.mark.parametrize(
    "shard", ["../out.safetensors", "sub/../../out.safetensors", "..\\out", "C:out", "ABSOLUTE"]
)
def test_a_shard_may_not_leave_its_folder(tmp_path, shard):
    minitorch.save({"bias": zeros(2)}, tmp_path / "out.safetensors")
    shard = shard.replace("ABSOLUTE", str(tmp_path / "out.safetensors"))
    with pytest.raises(RuntimeError, match=r"index.json: .* outside the index's folder"):
        load_into(nn.Linear(2, 2), sharded(tmp_path / "in", {"bias": shard}))


@pytest.mark.parametrize(
    ("shard", "cause"),
    [
        ("1.safetensors", r"index.json: its shard 1.safetensors does not hold \['bias'\]"),
        ("gone.safetensors", "gone.safetensors"),
        ("cut.safetensors", "cut.safetensors: it is cut short"),
        (None, "not a file's name"),
        ("a\0b", "not a file's name"),
    ],
)
def test_a_bad_shard_changes_nothing(tmp_path, shard, cause):
    model, index = nn.Linear(2, 2), sharded(tmp_path, {"bias": shard})
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "sub/2.safetensors").read_bytes()[:-1])
    before = frozen(model.state_dict())
    with pytest.raises((RuntimeError, FileNotFoundError), match=cause):
        load_into(model, index, strict=False)
    assert frozen(model.state_dict()) == before


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", '{"weight_map": 1}', "[" * 9999, "<html>"])
def test_a_bad_index(tmp_path, text):
    (tmp_path / "a.index.json").write_text(text)
    with pytest.raises(RuntimeError, match=r"a.index.json: it .*(empty|HTML|not JSON|weight_map)"):
        load_into(network(), tmp_path / "a.index.json")


# Mappings


def test_rules_rename_rewrite_transform_and_ignore(source):
    model = nn.ModuleDict({"layers": nn.ModuleList([nn.Linear(2, 3)]), "head": nn.Linear(1, 1)})
    weight = minitorch.randn(2, 3)
    theirs = {"h.0.w": weight, "h.0.b": ones(3), "out": ones(1, 1), "head.bias": ones(1)}
    rules = [
        rewrite("h.{n}.w", "layers.{n}.weight", transform=minitorch.t),
        rewrite("h.{n}.b", "layers.{n}.bias"),
        rename("out", "head.weight"),
        ignore_suffix("attn.mask"),
    ]
    given = source(theirs | {"h.0.attn.mask": ones(1), "attn.mask": ones(1)})
    for order in (rules, rules[::-1]):
        report = load_into(model, given, mapping=NameMapping(order))
        assert sorted(report.ignored) == ["attn.mask", "h.0.attn.mask"]
        assert model["layers"][0].weight.tolist() == weight.t().tolist()


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        (rewrite("a.{n}.w", "{n}"), "a.0.1.w"),
        (rewrite("a.{n}.w", "{n}"), "a.0.w.b"),
        (rewrite("a.{n}.w", "{n}"), "aX0Xw"),
        (rename("a", "b"), "a.w"),
        (rename("a+", "b"), "aa"),
        (ignore_suffix("attn.bias"), "c_attn.bias"),
    ],
)
def test_rules_match_whole_segments_only(rule, name):
    report = load_into(nn.ReLU(), {name: ones(1)}, strict=False, mapping=NameMapping([rule]))
    assert report.unexpected == [name]


def test_rules_do_not_chain_so_a_model_can_swap_its_own_tensors():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    before = [p.item() for p in model.parameters()]
    swap = NameMapping([rename("0.weight", "1.weight"), rename("1.weight", "0.weight")])
    load_into(model, model.state_dict(), mapping=swap)
    assert [p.item() for p in model.parameters()] == before[::-1]


def test_a_transform_in_place_acts_once_and_spares_the_source():
    model, given = nn.Linear(1, 1, bias=False), {"w": ones(1, 1)}
    load_into(model, given, mapping=NameMapping([rename("w", "weight", lambda x: x.mul_(2))]))
    assert (model.weight.item(), given["w"].item()) == (2, 1)


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([rename("a.b", "bias"), ignore_suffix("b")], r"a.b matches .*rename.* and ignore_suffix"),
        ([rename("a.b", "weight")], "a.b and weight are all mapped to weight"),
        ([rename("a.b", "bias", lambda x: x.view(7))], "transform of a.b.* failed"),
        ([rename("a.b", "bias", lambda x: None)], "returned NoneType"),
    ],
)
def test_a_mapping_that_fails_changes_nothing(source, rules, cause, strict):
    model, given = nn.Linear(1, 1), source({"a.b": ones(1), "weight": ones(1, 1)})
    before = frozen(model.state_dict())
    with pytest.raises(RuntimeError, match=cause):
        load_into(model, given, strict=strict, mapping=NameMapping(rules))
    assert frozen(model.state_dict()) == before


@pytest.mark.parametrize(
    ("build", "args", "cause"),
    [
        (rewrite, ("layer{n}.w", "{n}"), "whole segment"),
        (rewrite, ("a.{n", "b"), "whole segment"),
        (rewrite, ("a.{}", "b"), "whole segment"),
        (rewrite, ("a.*", "b"), "whole segment"),
        (rewrite, ("a.{n}", "b{n}"), "whole segment"),
        (rewrite, ("{n}.{n}", "{n}"), "name of its own"),
        (rewrite, ("a.{n}", "b.{m}"), "does not capture {m}"),
        (rename, ("a.{n}", "b"), "only rewrite"),
        (rename, ("a..b", "b"), "two in a row"),
        (rename, ("a", ""), "empty"),
        (rename, ("a", 1), "must be a string"),
        (rename, ("a", "b", "transpose"), "must be a function"),
        (ignore_suffix, ("",), "empty"),
        (ignore_suffix, ("{n}",), "only rewrite"),
        (NameMapping, ([("a", "b")],), "list of rules"),
        (NameMapping, (rename("a", "b"),), "list of rules"),
    ],
)
def test_malformed_rules_are_refused_when_built(build, args, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        build(*args)


# load_state_dict


def test_load_state_dict_forgives_names_when_lenient_and_casts():
    model = nn.Linear(1, 1)
    keys = model.load_state_dict({"weight": ones(1, 1).double(), "step": 3}, strict=False)
    assert (keys.missing_keys, keys.unexpected_keys) == (["bias"], ["step"])
    assert frozen(model.weight.detach()) == frozen(ones(1, 1))
    assert repr(model.load_state_dict(model.state_dict())) == "<All keys matched successfully>"


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"1.bias": ones(4)}, "size mismatch for 1.bias"),
        ({"1.num_batches_tracked": ones(())}, "dtype mismatch for 1.num_batches_tracked"),
        ({"1.bias": [0, 0, 0]}, "1.bias must be a Tensor, not list"),
    ],
)
def test_load_state_dict_never_forgives_a_bad_value(wrong, cause, strict):
    model = network()
    before = frozen(model.state_dict())
    with pytest.raises(RuntimeError, match=cause):
        model.load_state_dict(network().state_dict() | wrong, strict=strict)
    assert frozen(model.state_dict()) == before
