"""`minitorch course`: write a workspace of exercises, and grade it."""

from __future__ import annotations

import argparse
import sys
import textwrap
from pathlib import Path


def _seconds(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 86400:
        raise argparse.ArgumentTypeError(f"expected whole seconds from 1 to 86400, not {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    start = actions.add_parser("start", help="write a workspace; files that exist are kept")
    start.add_argument("folder", type=Path, metavar="DIR")
    start.add_argument("--solved", action="store_true", help="with the answers, for teachers")
    check = actions.add_parser("check", help="grade the workspace that you are in")
    check.add_argument("lesson", nargs="?", metavar="LESSON", help="a number or a name (all)")
    check.add_argument("--json", type=Path, metavar="FILE", help="write results for Gradescope")
    check.add_argument(
        "--timeout", type=_seconds, default=30, metavar="SECONDS", help="a lesson (%(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    """0 if all is well, 1 if a lesson fails, and 2 if the command cannot be carried out."""
    from minitorch.learn.course.lesson import CourseError

    try:
        if args.action == "start":
            return _start(args.folder, args.solved)
        return _check(args.lesson, args.json, args.timeout)
    except (CourseError, OSError) as error:
        print(f"minitorch course {args.action}: {error}", file=sys.stderr)
        return 2


def _start(folder: Path, solved: bool) -> int:
    from minitorch.learn.course import workspace

    written, kept = workspace.start(folder, solved)
    print(f"Wrote {len(written)} files in {folder}.")
    if kept:
        print(f"Kept as they were: {', '.join(kept)}.")
    if kept and solved:
        print("The lesson files that were kept are not solved; use a new folder for the answers.")
    print(f"Begin with {folder / 'README.md'}.")
    return 0


def _check(name: str | None, results: Path | None, timeout: int) -> int:
    from minitorch.learn.course import editions, grading, lessons, workspace

    workspace.require(Path.cwd())
    everything = [lesson for lesson in lessons.ALL if editions.is_set(lesson, Path.cwd())]
    chosen = everything if name is None else [lessons.find(name)]
    if results is not None:
        grading.require_writable(results)
    grades = []
    for lesson in chosen:
        grades.append(grade := grading.grade(lesson, timeout))
        text = f"{'PASS' if grade.passed else 'FAIL'}  {lesson.title}\n"
        text += textwrap.indent(grade.report, "      ")
        encoding = sys.stdout.encoding or "utf-8"  # a student may print what a pipe cannot take
        print(text.encode(encoding, "replace").decode(encoding), flush=True)
    if results is not None:
        grading.write_results(results, grades)
    passed = sum(grade.passed for grade in grades)
    print(f"{passed} of {len(grades)} passed.")
    return 0 if passed == len(grades) else 1
