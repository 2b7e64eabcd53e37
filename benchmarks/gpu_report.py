"""Test and time minitorch on a real GPU, and write one Markdown file about it.

    python -m benchmarks.gpu_report [--output gpu-report.md] [--minutes 7.5]

It needs no network, and sends nothing. Each step has a share of the time, and also gets what the
earlier ones left over. A step that runs out is interrupted, and its output so far is kept.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
GRACE = 5  # seconds for an interrupted step to print its summary
LONGEST = 400  # lines of a step's output


class Step(NamedTuple):
    title: str
    arguments: list[str]  # for Python
    share: float  # of the time
    is_needed: bool = False  # whether the later steps are pointless if it fails


CARD = """
import minitorch
from minitorch import cuda
print(cuda.get_device_properties(), "free and total bytes:", cuda.mem_get_info(), sep="\\n")
"""
SUITE = "-m pytest tests/gpu --gpu=real -q --tb=short -n auto --maxprocesses 8"
BENCHMARK = "-m benchmarks.compare --main --device cuda --rounds 2"
STEPS = [
    Step("Versions and devices", ["-m", "minitorch", "doctor"], 0.08),
    Step("The card", ["-c", CARD], 0.02, is_needed=True),
    Step("The GPU suite", SUITE.split(), 0.55),
    Step("Training steps beside PyTorch", BENCHMARK.split(), 0.35),
]


def run(arguments, seconds):
    """Run Python, and return its verdict and its output. No worker of the step outlives it."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        child = subprocess.Popen(
            [sys.executable, "-u", *arguments],
            cwd=ROOT,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            status = child.wait(seconds)
            verdict = f"failed with status {status}" if status else "passed"
        except subprocess.TimeoutExpired:
            verdict = "ran out of time"
            child.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(GRACE)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        output.seek(0)
        return verdict, output.read()


def shareable(output):
    """The output without the user's paths, and with the middle cut out if it is very long."""
    for folder, name in (ROOT, "."), (Path.home(), "~"):
        if folder.name:
            output = output.replace(str(folder), name)
    lines, half = output.rstrip().splitlines(), LONGEST // 2
    if len(lines) > LONGEST:
        lines[half:-half] = [f"[{len(lines) - LONGEST} lines left out]"]
    return "\n".join(lines)


def revision():
    command = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def write_report(path, steps, seconds):
    """Run the steps, rewriting the file after each. Returns whether they all passed."""
    heading = f"# minitorch on a GPU\n\nRevision {revision().strip()}, {time.strftime('%F')}.\n"
    verdicts, sections = {step.title: "not run" for step in steps}, []

    def save():
        rows = "".join(f"| {title} | {verdict} |\n" for title, verdict in verdicts.items())
        table = f"| step | result |\n| --- | --- |\n{rows}"
        path.write_text("\n".join([heading, table, *sections]), encoding="utf-8")

    save()  # so that a path that cannot be written fails at once
    deadline = time.monotonic()
    for step in steps:
        print(f"{step.title} ... ", end="", flush=True)
        start, deadline = time.monotonic(), deadline + step.share * seconds
        verdict, output = run(step.arguments, max(deadline - start, 0))
        verdicts[step.title] = f"{verdict} ({time.monotonic() - start:.0f} s)"
        sections.append(f"## {step.title}\n\n````text\n{shareable(output)}\n````\n")
        print(verdicts[step.title])
        save()
        if step.is_needed and verdict != "passed":
            break
    return all(verdict.startswith("passed") for verdict in verdicts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--minutes", type=float, default=7.5, help="the limit for all the steps")
    args = parser.parse_args()
    if not 0 < args.minutes < 1e4:
        parser.error(f"--minutes must be positive and below 10000, not {args.minutes}")
    try:
        passed = write_report(args.output, STEPS, 60 * args.minutes)
    except OSError as error:
        parser.error(str(error))
    print(f"Wrote {args.output}. Please read it and send it to us, whatever it says.")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
