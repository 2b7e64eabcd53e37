"""What a run shows. Each piece goes to the page as JSON, which never holds any HTML."""

import io
import json
from collections.abc import Callable
from typing import Any

_ROOM = 300_000  # characters for each run, so that a loop that prints cannot bury the page
_LEAST = {"text": 60, "picture": 5000, "chart": 5000}  # what a piece counts as

post: Callable[[str], object] = print  # the session replaces it
_room = _ROOM


def begin_run() -> None:
    global _room
    _room = _ROOM


def send(kind: str, **fields: Any) -> None:
    post(json.dumps({"kind": kind, **fields}, allow_nan=False))


def show(kind: str, content: Any) -> None:
    """Send something that the user's code made, if this run has room left."""
    global _room
    if _room <= 0:
        return
    is_text = kind == "text"
    send(kind, content=content[:_room] if is_text else content)
    _room -= max(_LEAST[kind], len(content) if is_text else 0)
    if _room <= 0:
        send("note", content="That is a lot of output. The rest is left out.")


class Stream(io.TextIOBase):
    """Takes the place of `sys.stdout` and `sys.stderr`, and sends a line at a time."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.line = ""

    def write(self, text: str) -> int:
        self.line += text
        if "\n" in text or len(self.line) > 1000:
            self.flush()
        return len(text)

    def flush(self) -> None:
        if self.line:
            line, self.line = self.line, ""
            show("text", line)
