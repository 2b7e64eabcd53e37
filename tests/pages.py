"""The pages of the manual, their code blocks, and running those."""

import re
import sys
import textwrap
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]

FENCE = re.compile(r"^( *)(```+|~~~+) *(\w*)(.*)\n((?s:.*?))^\1\2$", re.MULTILINE)
WITH_PYTORCH, UNDER_RUN = "with PyTorch", "under minitorch run"


@dataclass
class Block:
    page: Path
    line: int  # of the opening fence
    language: str
    title: str
    code: str
    output: str | None = None  # from a text block right after it

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def source(self):
        """The code, moved down so that a traceback has the page's line numbers."""
        return "\n" * self.line + self.code


def blocks(page):
    text, found, end = page.read_text("utf-8"), [], 0
    for fence in FENCE.finditer(text):
        _, _, language, options, code = fence.groups()
        if language == "text" and found and not text[end : fence.start()].strip():
            found[-1].output = code
        title = "".join(re.findall(r'title="(.*?)"', options))
        line, end = text.count("\n", 0, fence.start()) + 1, fence.end()
        found.append(Block(page, line, language, title, textwrap.dedent(code)))
    return found


def titled(title):
    return [block for page in PAGES for block in blocks(page) if block.title == title]


def ordinary(page):
    """The Python blocks that run one after another, in this process."""
    python = [block for block in blocks(page) if block.language == "python"]
    return [block for block in python if block.title not in (WITH_PYTORCH, UNDER_RUN)]


def assert_shows(shown, printed, where):
    """White space does not count, and three dots stand for anything."""
    pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
    assert re.fullmatch(pattern, " ".join(printed.split())), (
        f"{where} shows\n{shown}\nbut the code prints\n{printed}"
    )


def run(block, namespace):
    """Run a block, and compare what it prints with what the page says that it does."""
    by_line = {}

    def spy(*args, **options):
        line = sys._getframe(1).f_lineno
        print(*args, **options | {"file": by_line.setdefault(line, StringIO())})
        print(*args, **options)

    namespace["print"] = spy
    future = getattr(namespace.get("annotations"), "compiler_flag", 0)  # from an earlier block
    with redirect_stdout(StringIO()) as printed:
        try:
            exec(compile(block.source, block.page, "exec", future), namespace)
        except Exception as error:
            if f"{type(error).__name__}: " not in (block.output or ""):
                raise
            print(f"{type(error).__name__}: {error}")
    if block.output is not None:
        assert_shows(block.output, printed.getvalue(), block)
    for line, text in enumerate(block.source.splitlines(), 1):
        if comment := re.fullmatch(r" *print\(.*\)  # (.*)", text):
            got = by_line.get(line, StringIO()).getvalue()
            assert_shows(comment[1], got, f"{block.page.name}:{line}")


def run_page(page):
    namespace = {"__name__": "__main__"}
    for block in ordinary(page):
        run(block, namespace)
    return namespace
