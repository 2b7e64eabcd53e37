"""Printing formulas where the output's encoding lacks their symbols.

On Windows, output that is piped or redirected is in a code page such as cp1252, with no → or Σ.
"""

from __future__ import annotations

import codecs
import re
import sys
import unicodedata

SPELL_OUT = "minitorch.spell_out"  # the name of the error handler, for `encode` and `reconfigure`

_SYMBOLS = {
    "→": "->", "←": "<-", "·": "*", "×": "x", "⊙": "*", "−": "-", "…": "...", "≈": "~=", "≤": "<=",
    "≥": ">=", "≠": "!=", "±": "+-", "∞": "inf", "√": "sqrt ", "Σ": "sum", "Π": "product",
    "∂": "d", "⌊": "floor(", "⌋": ")", "‖": "||", "⁄": "/",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat",
}  # fmt: skip


def _spelled(char: str) -> str:
    if char.isascii() or char in _SYMBOLS:
        return _SYMBOLS.get(char, char)
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(char, "")):
        name = greek[2].replace("LAMDA", "LAMBDA")  # as Unicode spells it
        return name.lower() if greek[1] == "SMALL" else name.title()
    if unicodedata.decomposition(char).startswith("<"):  # a variant of plain characters, as ₁ is
        return "".join(map(_spelled, unicodedata.normalize("NFKC", char)))
    return char.encode("ascii", "backslashreplace").decode()


def _is_raised(char: str) -> bool:
    return unicodedata.decomposition(char).startswith("<super>")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Replace the first character that could not be encoded, or its whole exponent."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text, start, end = error.object, error.start, error.start + 1
    if not _is_raised(text[start]):
        return _spelled(text[start]), end
    while end < len(text) and _is_raised(text[end]):
        end += 1
    exponent = "".join(map(_spelled, text[start:end]))
    return f"^({exponent})" if len(exponent) > 1 else f"^{exponent}", end


codecs.register_error(SPELL_OUT, _spell_out)


def for_stdout(text: str) -> str:
    """The text, with ASCII in place of any characters that `print` could not encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding)
