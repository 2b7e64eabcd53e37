"""A workspace: a folder with `course.json`, and a page and a Python file for each lesson."""

from __future__ import annotations

import json
from pathlib import Path

import minitorch
from minitorch.learn.course import lessons
from minitorch.learn.course.lesson import CourseError, read_page
from minitorch.learn.course.source import exercise_file

MARKER = "course.json"
FORMAT = 1  # covers the files' names, and the functions' names, arguments and helpers


def start(folder: Path, solved: bool) -> tuple[list[str], list[str]]:
    """Write the files that are missing. Returns their names, and those of the ones it kept."""
    if folder.exists() and not folder.is_dir():
        raise CourseError(f"{folder} is a file; name a folder, or one that does not exist yet")
    if (folder / MARKER).exists():
        require(folder)
    files = {
        MARKER: json.dumps({"format": FORMAT, "minitorch": minitorch.__version__}) + "\n",
        "README.md": read_page("workspace"),
    }
    for lesson in lessons.ALL:
        files["README.md"] += f"- [{lesson.title}]({lesson.name}.md)\n"
        files[f"{lesson.name}.md"] = read_page(lesson.name)
        files[f"{lesson.name}.py"] = exercise_file(lesson, solved)
    folder.mkdir(parents=True, exist_ok=True)
    written, kept = [], []
    for name, text in files.items():
        try:
            with open(folder / name, "x", encoding="utf-8") as file:
                file.write(text)
            written.append(name)
        except FileExistsError:
            kept.append(name)
    return written, kept


def require(folder: Path) -> None:
    """Refuse a folder that is not a workspace which this release can grade."""
    marker = folder / MARKER
    if not marker.exists():
        raise CourseError(
            f"{folder} is not a workspace, since it has no {MARKER}; change to yours, or make one "
            "with: minitorch course start DIR"
        )
    try:
        version = json.loads(marker.read_bytes())["format"]
    except (ValueError, KeyError, TypeError):
        raise CourseError(
            f"{marker} does not hold a workspace's format number; move it away, and "
            "`minitorch course start` will write a new one and keep your answers"
        ) from None
    if version != FORMAT:
        raise CourseError(
            f"{marker} has format {version!r}, but minitorch {minitorch.__version__} reads format "
            f"{FORMAT}; use the release that wrote it, or a later one"
        )
