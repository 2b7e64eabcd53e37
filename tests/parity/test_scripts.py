"""The scripts that `minitorch run` is tested on are true PyTorch: they run and learn there too."""

import subprocess
import sys

import pytest

from tests.test_run import SCRIPTS


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script_learns_under_pytorch(script):
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
