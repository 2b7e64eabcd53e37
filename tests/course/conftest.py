"""The course as a student gets it: from a wheel, in a fresh environment, outside the checkout."""

import json
import os
import subprocess
import sys
import venv

import pytest

from tests.support.pages import ROOT


class Installation:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        self.env = {name: x for name, x in os.environ.items() if not name.startswith("PYTHON")}
        venv.create(folder / "venv")
        self.pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        self.pip("--python", self.bin / "python", "install", *folder.glob("*.whl"))

    def pip(self, *arguments):
        command = [sys.executable, "-m", "pip", "--quiet", *arguments]
        subprocess.run(command, cwd=self.folder, env=self.env, check=True)

    def run(self, program, *arguments, cwd):
        command = [self.bin / program, *arguments]
        return subprocess.run(
            command, cwd=cwd, env=self.env, capture_output=True, encoding="utf-8", timeout=300
        )

    def course(self, *arguments, cwd):
        return self.run("minitorch", "course", *arguments, cwd=cwd)

    def start(self, folder, *options):
        done = self.course("start", folder, *options, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return folder

    def check(self, folder, *options):
        """The finished command, and the tests of its results by the numbers of their lessons."""
        done = self.course("check", "--json", "results.json", *options, cwd=folder)
        assert not done.stderr
        tests = json.loads((folder / "results.json").read_text())["tests"]
        return done, {int(test["name"].partition(".")[0]): test for test in tests}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"))
