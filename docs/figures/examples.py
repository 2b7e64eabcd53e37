"""Run the commands in docs/examples.md, and put what they print and draw into that page.

    python -m docs.figures.examples FOLDER [NAME ...]

FOLDER holds the data files that the commands name, and gets the files that they write. With names
such as xor.py, only those examples run.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

from PIL import Image

from docs.figures import PICTURES

ROOT = PICTURES.parents[1]
PAGE = ROOT / "docs" / "examples.md"
COMMAND_AND_OUTPUT = re.compile(r"(```sh\n(.*)\n```\n\n```text\n)(?s:.*?)^```$", re.MULTILINE)


def run(command, folder):
    """Run one command in the folder, keep a small copy of its picture, and return its output."""
    words = shlex.split(command)
    start = words.index("python")
    script = ROOT / words[start + 1]
    words[start : start + 2] = sys.executable, script
    printed = subprocess.check_output(words, cwd=folder, encoding="utf-8")
    if (picture := folder / f"{script.stem}.png").exists():
        Image.open(picture).convert("RGB").quantize(32).save(PICTURES / picture.name, optimize=True)
    return "".join(f"{line.rstrip()}\n" for line in printed.rstrip().splitlines())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    blocks = list(COMMAND_AND_OUTPUT.finditer(PAGE.read_text("utf-8")))
    by_name = {re.search(r"\w+\.py", block[2])[0]: block for block in blocks}
    if unknown := set(args.names) - set(by_name):
        parser.error(f"the page has no command for {', '.join(sorted(unknown))}")
    for name in args.names or by_name:
        block = by_name[name]
        new = f"{block[1]}{run(block[2], args.folder)}```"
        PAGE.write_text(PAGE.read_text("utf-8").replace(block[0], new), "utf-8")


if __name__ == "__main__":
    main()
