"""A page as a Jupyter notebook, with a cell for the student's file and one that checks it."""

from __future__ import annotations

import json
import re
from typing import Any

_SETUP = "%load_ext minitorch.learn.course\nfrom minitorch.learn.course import check"
_INSTRUCTIONS = """## Your code

Write the bodies in the next cell, and run it to save them as `{name}.py`, which is the file that \
you hand in. Then run the cell after it to check them."""

# A fenced block that starts at the margin, or the place before a heading
_BREAK = re.compile(r"^```(\w*)[^\n]*\n((?s:.*?))^```$|^(?=## )", re.MULTILINE)


def _split(page: str) -> list[tuple[str, str]]:
    """The cells of a page: one for each Python block, and one for each section of the rest."""
    cells, start = [], 0
    for found in _BREAK.finditer(page):
        if found[1] in (None, "python"):
            cells += [("markdown", page[start : found.start()]), ("code", found[2] or "")]
            start = found.end()
    cells.append(("markdown", page[start:]))
    return [(kind, text.strip("\n")) for kind, text in cells if text.strip()]


def notebook(name: str, page: str, code: str, quick: bool = False) -> str:
    """The student's cells come before the experiment, which uses their code, or else at the end."""
    cells = _split(page)
    experiments = (i for i, (_, text) in enumerate(cells) if text.startswith("## Experiment"))
    at = next(experiments, len(cells))
    cells[at:at] = [
        ("markdown", _INSTRUCTIONS.format(name=name)),
        ("code", f"%%answer {name}.py\n{code.rstrip()}"),
        ("code", f'check("{name}"{", quick=True" * quick})'),
    ]
    cells.insert(1, ("code", _SETUP))
    document = {
        "cells": [_cell(i, kind, text) for i, (kind, text) in enumerate(cells)],
        "metadata": {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _cell(number: int, kind: str, text: str) -> dict[str, Any]:
    cell = {"cell_type": kind, "id": f"cell-{number}", "metadata": {}}
    unrun: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return cell | unrun | {"source": text.splitlines(keepends=True)}
