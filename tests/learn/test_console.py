"""Reports on an output that is not UTF-8, as a pipe is on Windows."""

import io
import sys

import pytest

import minitorch
from minitorch import nn
from minitorch.cli import main
from minitorch.learn.console import for_stdout
from minitorch.learn.course.marking import Grade


def use_encoding(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_every_report_prints(encoding, monkeypatch):
    model, x = nn.Sequential(), minitorch.ones(3, 2)
    model.add_module("θ", layer := nn.Linear(2, 2))
    model.add_module("again", layer)
    loss = (model(x).tanh() ** 3).sum()
    use_encoding(monkeypatch, encoding)
    print(minitorch.explain(loss, model), minitorch.summary(model, x), minitorch.draw(loss, model))
    text = sys.stdout.buffer.getvalue().decode(encoding)
    assert "-> theta.weight" in text and "x^(n-1)" in text


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", "Σ β₁ᵗ · x² → √v̂ é"),
        ("cp1252", "sum beta1^t · x² -> sqrt v_hat é"),
        ("ascii", "sum beta1^t * x^2 -> sqrt v_hat \\xe9"),
    ],
)
def test_only_what_the_encoding_lacks_is_spelled_out(encoding, expected, monkeypatch):
    use_encoding(monkeypatch, encoding)
    assert for_stdout("Σ β₁ᵗ · x² → √v̂ é") == expected


def test_the_command_line_spells_symbols_out(monkeypatch):
    use_encoding(monkeypatch, "cp1252")
    monkeypatch.setattr("minitorch.cli.doctor.run_doctor", lambda: print("Σ x → y"))
    main(["doctor"])
    assert sys.stdout.buffer.getvalue().strip() == b"sum x -> y"


def test_a_lessons_report_spells_symbols_out(monkeypatch, tmp_path):
    (tmp_path / "course.json").write_text('{"format": 2}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "minitorch.learn.course.grading.grade", lambda task, *_: Grade(task, report="Σ x → y\n")
    )
    use_encoding(monkeypatch, "cp1252")
    main(["course", "check", "1"])
    assert b"sum x -> y" in sys.stdout.buffer.getvalue()
