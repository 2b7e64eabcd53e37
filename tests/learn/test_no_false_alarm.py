"""`diagnose` finds no mistake in the examples, at the start of their training or later."""

import runpy
import sys
from pathlib import Path

import pytest

import minitorch
from minitorch import nn
from tests.support import cora
from tests.support.images import mnist_files, write_files
from tests.support.pages import ROOT

COMMANDS = [
    "autoencoder.py --steps 20",
    "char_lstm.py --data text --hidden 16 --length 8 --batch-size 4 --epochs 2 --tokens 1",
    "gan.py --steps 10",
    "gcn.py --labels 1 --test-nodes 1 --epochs 20",
    "gpt.py --data text --layers 1 --width 16 --context 8 --batch-size 4 --steps 20 --tokens 1",
    "mnist.py --epochs 2",
    "text_classifier.py --data messages --epochs 4",
    "xor.py --steps 70",
]


def watch(monkeypatch, is_due):
    """Diagnose each model that a loss has come through, when `is_due(number of that loss)`."""
    models, reports, losses = {}, [], []
    call, backward = nn.Module.__call__, minitorch.Tensor.backward

    def note_model(module, *args, **kwargs):
        monkeypatch.setattr(nn.Module, "__call__", call)  # so that only the outermost is noted
        try:
            return call(module, *args, **kwargs)
        finally:
            models[module] = any(p.requires_grad for p in module.parameters())
            monkeypatch.setattr(nn.Module, "__call__", note_model)

    def diagnose_first(loss, *args, **kwargs):
        losses.append(None)
        if is_due(len(losses)):
            reports.extend(minitorch.diagnose(each, loss) for each in models if models[each])
        backward(loss, *args, **kwargs)

    monkeypatch.setattr(nn.Module, "__call__", note_model)
    monkeypatch.setattr(minitorch.Tensor, "backward", diagnose_first)
    return reports


@pytest.mark.parametrize("command", COMMANDS)
def test_an_example_has_no_mistake(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("the cat sat on the mat\n" * 20)
    Path("messages").write_text(
        "".join(f"spam\twin {i} now\nham\tsee you at {i}\n" for i in range(40))
    )
    write_files(Path("data/MNIST/raw"), mnist_files(130))
    cora.pack("cora.tgz")
    reports = watch(monkeypatch, lambda number: number in (1, 4, 5, 19, 20, 70))
    script, *options = command.split()
    monkeypatch.setattr(sys, "argv", [script, *options])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert len(reports) >= 2
    assert [mistake for report in reports for mistake in report.mistakes] == []
