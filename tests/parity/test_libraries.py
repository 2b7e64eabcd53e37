"""The small libraries around PyTorch give the same results under `minitorch run` as with it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import RUN, python

SCRIPTS = sorted((Path(__file__).parent / "libraries").glob("*.py"))
FRACTION = re.compile(r"-?\d+\.\d+")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_library_prints_the_same(script, tmp_path):
    command = [sys.executable, script]
    theirs = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert theirs.returncode == 0 and theirs.stdout, theirs.stderr
    code, ours, errors = python("-W", "default", *RUN, script, cwd=tmp_path)
    assert code == 0, errors
    assert FRACTION.sub("#", ours) == FRACTION.sub("#", theirs.stdout)
    got, want = (list(map(float, FRACTION.findall(text))) for text in (ours, theirs.stdout))
    assert got == pytest.approx(want, abs=1.1e-4)  # they are printed to four places


def test_a_courses_own_tests_run(tmp_path):
    (tmp_path / "test_homework.py").write_text(
        "import torch\n"
        "def test_it_is_minitorch():\n    assert 'minitorch' in torch.__version__\n"
        "def test_wrong():\n    torch.testing.assert_close(torch.ones(1), torch.zeros(1))\n"
    )
    code, output, _ = python(*RUN, "-m", "pytest", "-q", cwd=tmp_path)
    assert code == 1 and "1 failed, 1 passed" in output and "::test_wrong" in output


def test_a_metric_gathers_from_all_ranks_and_a_failure_ends_them(tmp_path):
    (tmp_path / "main.py").write_text(
        "import torch, torchmetrics, torch.distributed as dist\n"
        "dist.init_process_group('gloo')\n"
        "metric = torchmetrics.CatMetric()\n"
        "metric.update(torch.arange(1.0 + dist.get_rank()))\n"
        "print(metric.compute().tolist())\n"
        "assert dist.get_rank() == 0, 'lost'\n"
        "dist.barrier()\n"
    )
    args = "--nproc-per-node", "2", "main.py"
    code, output, errors = python(*RUN, *args, cwd=tmp_path)
    assert code != 0 and "AssertionError: lost" in errors, errors
    assert output.splitlines()[:2] == ["[0.0, 0.0, 1.0]"] * 2
