"""The pages of the manual, their code blocks, and running those."""

import re
import sys
import textwrap
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

ROOT = Path(__file__).parents[2]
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


def run(block, namespace, script, above):
    """Run a block that is `above` lines down a script, and check what the page says it prints."""
    source, by_line = "\n" * above + block.code, {}

    def spy(*args, **options):
        line = sys._getframe(1).f_lineno
        print(*args, **options | {"file": by_line.setdefault(line, StringIO())})
        print(*args, **options)

    namespace["print"] = spy
    future = getattr(namespace.get("annotations"), "compiler_flag", 0)  # from an earlier block
    with redirect_stdout(StringIO()) as printed:
        try:
            exec(compile(source, script, "exec", future), namespace)
        except Exception as error:
            if f"{type(error).__name__}: " not in (block.output or ""):
                error.add_note(f"in the block at {block}")
                raise
            print(f"{type(error).__name__}: {error}")
    if block.output is not None:
        assert_shows(block.output, printed.getvalue(), block)
    for line, text in enumerate(source.splitlines(), 1):
        if comment := re.fullmatch(r" *print\(.*\)  # (.*)", text):
            got = by_line.get(line, StringIO()).getvalue()
            assert_shows(comment[1], got, f"{block.page.name}:{block.line + line - above}")


def run_together(blocks):
    """Run blocks as a reader would: pasted into example.py, with two empty lines between them."""
    script, namespace, above = Path("example.py").absolute(), {"__name__": "__main__"}, 0
    script.write_text("\n\n".join(block.code for block in blocks), "utf-8")
    for block in blocks:
        run(block, namespace, script, above)
        above += block.code.count("\n") + 2
    return namespace


def run_page(page):
    return run_together(ordinary(page))
