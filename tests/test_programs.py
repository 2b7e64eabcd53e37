"""The command line, the examples, and the code in the docs."""

import gzip
import re
import runpy
import struct
import sys
from pathlib import Path

import pytest

import minitorch
from minitorch.cli import main
from minitorch.cli.demo import load_digits

ROOT = Path(__file__).parent.parent


def accuracy(capsys):
    last_line = capsys.readouterr().out.splitlines()[-1]
    return float(re.fullmatch(r"test accuracy: (\d+\.\d\d)%", last_line)[1])


def test_the_demo_reads_digits(device, capsys):
    assert main(["demo", "--device", device]) == 0
    assert accuracy(capsys) >= 98


@pytest.mark.parametrize(
    "option", [["--epochs", "0"], ["--device", "gpu"], ["--device", "cuda:99"]]
)
def test_the_demo_refuses_bad_options(option, capsys):
    with pytest.raises(SystemExit):
        main(["demo", *option])
    assert option[1] in capsys.readouterr().err


@pytest.fixture
def mnist(tmp_path, monkeypatch):
    """The built-in digits, enlarged and in MNIST's format: gzipped to train on, plain to test."""
    raw = tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for part, dataset in zip(("train", "t10k"), load_digits(), strict=True):
        images, labels = dataset.tensors
        images = minitorch.nn.functional.interpolate(images * 255, 28)[:, 0]
        for name, x in {"images-idx3": images, "labels-idx1": labels}.items():
            data = (
                struct.pack(f">{1 + x.ndim}I", 0x800 + x.ndim, *x.shape)
                + x.byte().numpy().tobytes()
            )
            suffix, data = (".gz", gzip.compress(data)) if part == "train" else ("", data)
            (raw / f"{part}-{name}-ubyte{suffix}").write_bytes(data)
    monkeypatch.setattr(sys, "argv", ["mnist.py", "--data", str(tmp_path), "--epochs", "2"])
    return raw


def run_mnist():
    runpy.run_path(str(ROOT / "examples" / "mnist.py"), run_name="__main__")


def test_the_mnist_example_learns(mnist, capsys):
    run_mnist()
    assert accuracy(capsys) >= 90


@pytest.mark.parametrize("name", ["train-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte"])
@pytest.mark.parametrize("keep", [0, 6, -3])
def test_the_mnist_example_names_a_damaged_file(mnist, name, keep):
    (mnist / name).write_bytes((mnist / name).read_bytes()[:keep])
    with pytest.raises(SystemExit, match=name):
        run_mnist()


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {"__name__": "__main__"})
