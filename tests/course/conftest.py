"""The course as a student gets it: from a wheel, in a fresh environment, outside the checkout."""

import json
import os
import subprocess
import sys
import venv

import pytest

from minitorch.backend import process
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
        """The finished command, and its results by a lesson's number, or else by title."""
        done = self.course("check", "--json", "results.json", *options, cwd=folder)
        assert not done.stderr
        tests = json.loads((folder / "results.json").read_text())["tests"]
        names = [test["name"] for test in tests]
        keys = [int(name.partition(".")[0]) if name[0].isdigit() else name for name in names]
        return done, dict(zip(keys, tests, strict=True))

    def check_here(self, folder, cases):
        """The report of each (file, text) in a workspace, all from a single process."""
        code = """if True:
            import json, pathlib, sys
            from minitorch.backend import process
            from minitorch.learn.course import check
            process.use_one_thread()
            for name, text in json.loads(pathlib.Path("cases.json").read_text()):
                path = pathlib.Path(name)
                before = path.read_bytes()
                path.write_text(text, "utf-8")
                check(name, quick=True)
                print("\\f")
                path.write_bytes(before)"""
        (folder / "cases.json").write_text(json.dumps(cases))
        done = self.run("python", "-X", "utf8", "-c", code, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done.stdout.split("\f\n")[:-1]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The files are tested side by side, and more threads would only wait for each other."""
    process.use_one_thread()
