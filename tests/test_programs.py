"""The command line, and the code in the docs."""

import re
from pathlib import Path

import pytest

from minitorch.cli import main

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
