"""Running Python, or a script under `minitorch run`, in a process of its own."""

import os
import subprocess
import sys

from tests.support.pages import ROOT

RUN = ("-m", "minitorch", "run")


def python(*args, cwd=ROOT):
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "error", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, *args], cwd=cwd, env=env, capture_output=True, text=True, timeout=300
    )
    return result.returncode, result.stdout, result.stderr
