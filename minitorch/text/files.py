"""Text files, however an editor saved them."""

from __future__ import annotations

import codecs
import os
from pathlib import Path

__all__ = ["read_text"]

_MARKS = {  # in this order, since UTF-32's mark starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    r"""A file's text, without a byte-order mark, and with "\n" for CRLF and for CR.

    Unless `encoding` is given, it is what the byte-order mark says, or else UTF-8: never a guess.
    """
    data = Path(path).read_bytes()
    encoding = encoding or next((_MARKS[mark] for mark in _MARKS if data.startswith(mark)), "utf-8")
    fix = "save it as UTF-8, or tell read_text() its encoding"
    try:
        text = _with_newlines(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = 1 + _with_newlines(data[: error.start].decode(encoding, "replace")).count("\n")
        raise ValueError(
            f"{path} is not {encoding}: line {line} has the byte {data[error.start]:#04x}; {fix}"
        ) from None
    if "\0" in text:
        raise ValueError(f"{path} has zero bytes, so it is UTF-16 or not text at all; {fix}")
    return text.removeprefix("\ufeff")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
