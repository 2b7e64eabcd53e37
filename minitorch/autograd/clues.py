"""Clues that the forward pass leaves, so that errors and `minitorch.learn` can name a cause.

No gradient depends on anything here.
"""

from __future__ import annotations

import itertools
import linecache
import os
import sys
from types import CodeType
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from minitorch._tensor import Tensor
    from minitorch.autograd.node import Node

Line: TypeAlias = tuple[CodeType, int]
"""A place in a program: some code, and an offset into it. It is cheaper to take than a number."""

clock = itertools.count()
"""Numbers the events of a forward pass, so that their order is known."""

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def user_line() -> Line:
    """Where the user's own code called into minitorch."""
    frame = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back:
        frame = frame.f_back
    return frame.f_code, frame.f_lasti


def describe(line: Line) -> str:
    """A line as "train.py:12: y = x * w", or in a notebook, "In[3], line 12: y = x * w"."""
    code, offset = line
    number = next(n for _, end, n in code.co_lines() if offset < end) or code.co_firstlineno
    source = linecache.getline(code.co_filename, number).strip()
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    cells = getattr(shell and shell.compile, "_filename_map", {})  # each has a made-up file name
    cell = cells.get(code.co_filename)
    place = f"{os.path.basename(code.co_filename)}:" if cell is None else f"In[{cell}], line "
    return f"{place}{number}: {source}".removesuffix(": ")


def note_cut(node: Node) -> None:
    """Tell all that led to a tensor when and where it was detached."""
    cut, stack = (next(clock), user_line()), [node]
    while stack:
        node = stack.pop()
        node.cut = cut
        stack += [edge for edge in node.edges if edge and not (edge.edges and edge.cut)]


def first_nan(node: Node, output: Tensor) -> str:
    """If a node's output holds NaN, the step that it comes from."""
    if not output.isnan().any():
        return ""
    inherited = [edge.nan_source for edge in node.edges if edge and edge.nan_source]
    return inherited[0] if inherited else f"{node.name()}, made at {describe(node.made_at)}"
