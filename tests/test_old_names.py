"""What earlier releases offered still works. Never write the files in tests/kept/code1/ again.

`names.txt` has each module that the first release's guides and lessons named, with its names.
`model.pickle` was written by that release.
"""

import importlib
import pickle

import pytest

import minitorch
from minitorch import nn
from minitorch._old_names import OLD_NAMES
from tests.support.pages import ROOT
from tests.support.processes import python

KEPT = ROOT / "tests" / "kept" / "code1"


@pytest.mark.parametrize(
    "line", (KEPT / "names.txt").read_text().splitlines(), ids=lambda line: line.split()[0]
)
def test_a_released_module_has_its_names(line):
    path, *names = line.split()
    module = importlib.import_module(path)
    assert [name for name in names if not hasattr(module, name)] == []


@pytest.mark.parametrize("old", OLD_NAMES)
def test_each_entry_leads_somewhere(old):
    path, _, name = old.partition(":")
    found = importlib.import_module(f"minitorch.{path}")
    for part in filter(None, name.split(".")):
        found = getattr(found, part)
    if not name:
        assert all(importlib.import_module(f"minitorch.{home}") for home in OLD_NAMES[old].split())
    elif ":" in OLD_NAMES[old]:
        home, new_name = OLD_NAMES[old].split(":")
        assert found is getattr(importlib.import_module(f"minitorch.{home}"), new_name)


def test_a_pickled_model_and_optimizer_train_on_as_they_would_have():
    model, optimizer, others, x = pickle.loads((KEPT / "model.pickle").read_bytes())
    losses = []
    for _ in range(2):
        optimizer.zero_grad()
        (loss := (model(x) ** 2).mean()).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses == pytest.approx([0.571729, 0.476174], rel=1e-4)
    assert [type(each) for each in others[:2]] == [nn.LSTM, nn.LazyLinear]
    assert others[1](minitorch.ones(3)).shape == (2,)


def test_old_paths_work_as_attributes_and_with_a_star_in_a_fresh_process():
    code = """if True:
        import minitorch, sys
        assert minitorch.nn.layers.linear.Linear is minitorch.nn.Linear
        assert minitorch.nn.functional.noise.dropout is minitorch.nn.functional.dropout
        assert minitorch.optim.rules.SGD is minitorch.optim.SGD
        assert "minitorch.ops.extras" not in sys.modules
        from minitorch.ops.extras import *
        assert hstack is minitorch.hstack"""
    assert python("-c", code) == (0, "", "")


def test_a_name_that_never_existed_is_an_ordinary_error():
    with pytest.raises(ImportError):
        from minitorch.nn.layers.linear import Absent  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("minitorch.nn.layers.absent")
    assert not hasattr(nn, "absent")


def test_nodes_answer_to_their_old_attributes():
    w = minitorch.tensor(2.0, requires_grad=True)
    node = (w * 3).grad_fn
    assert node.edges[0].keeper() is w and node.edges[0].number < node.number
