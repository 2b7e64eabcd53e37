"""A workspace: a folder with `course.json`, and a page and a Python file for each lesson."""

from __future__ import annotations

import json
from pathlib import Path

import minitorch
from minitorch.learn.course import editions, format1, lessons
from minitorch.learn.course.lesson import PAGES, CourseError, read_page
from minitorch.learn.course.source import blanked, exercise_file

MARKER = "course.json"
FORMAT = 2  # covers the files' names, and the functions' names, arguments and helpers


def start(folder: Path, solved: bool) -> tuple[list[str], list[str]]:
    """Write the files that are missing. Returns their names, and those of the ones it kept."""
    if folder.exists() and not folder.is_dir():
        raise CourseError(f"{folder} is a file; name a folder, or one that does not exist yet")
    is_format_1 = (folder / MARKER).exists() and require(folder) == 1
    marker = {"format": FORMAT, "edition": editions.EDITION, "minitorch": minitorch.__version__}
    files = {
        MARKER: json.dumps(marker) + "\n",
        "README.md": read_page("workspace"),
    }
    for lesson in lessons.ALL:
        files["README.md"] += f"- [{lesson.title}]({lesson.name}.md)\n"
        if is_format_1 and lesson.name in format1.CHANGED:
            page, code = (read_page(f"format1/{lesson.name}", end) for end in (".md", ".py.txt"))
            code = code if solved else blanked(code)
        else:
            page, code = read_page(lesson.name), exercise_file(lesson, solved)
        files[f"{lesson.name}.md"], files[f"{lesson.name}.py"] = page, code
    for figure in sorted(PAGES.glob("figures/*.svg")):
        files[f"figures/{figure.name}"] = figure.read_text("utf-8")
    written, kept = [], []
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(folder / name, "x", encoding="utf-8") as file:
                file.write(text)
            written.append(name)
        except FileExistsError:
            kept.append(name)
    return written, kept


def require(folder: Path) -> int:
    """Return a workspace's format. Refuses a folder that this release cannot grade."""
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
    if version not in (1, FORMAT):
        raise CourseError(
            f"{marker} has format {version!r}, but minitorch {minitorch.__version__} reads formats "
            f"1 and {FORMAT}; use the release that wrote it, or a later one"
        )
    return int(version)
