"""The report on a real card, with small programs in place of its steps."""

import pytest

from benchmarks import gpu_report
from benchmarks.gpu_report import Step, write_report

pytestmark = pytest.mark.gpu("simulated")


def step(title, program, **options):
    return Step(title, ["-c", program], 0.5, **options)


def test_a_report_has_each_result_and_no_private_paths(tmp_path):
    path = tmp_path / "report.md"
    assert write_report(path, [step("Where", "import os; print(os.getcwd() + '/here')")], 100)
    assert "| Where | passed" in path.read_text() and "\n./here\n" in path.read_text()


def test_a_failure_stops_the_report_only_if_the_step_is_needed(tmp_path):
    steps = [step("A", "1 / 0"), step("B", "exit(3)", is_needed=True), step("C", "")]
    assert not write_report(path := tmp_path / "report.md", steps, 100)
    for words in ("ZeroDivisionError", "| B | failed with status 3", "| C | not run |"):
        assert words in path.read_text()


def test_a_step_that_hangs_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_report, "GRACE", 0.1)
    deaf = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); signal.pause()"
    assert not write_report(path := tmp_path / "report.md", [step("Stuck", deaf)], 0.6)
    assert "| Stuck | ran out of time" in path.read_text()


def test_long_output_keeps_its_start_and_its_summary():
    lines = gpu_report.shareable("\n".join(map(str, range(1000)))).splitlines()
    assert (lines[0], lines[200], lines[-1]) == ("0", "[600 lines left out]", "999")
