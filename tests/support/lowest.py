"""Print the lowest version that pyproject.toml allows of each dependency, as pins for pip.

usage: python tests/support/lowest.py [EXTRA ...]

It covers the run-time dependencies and the extras named. It needs only the standard library, since
it runs before anything is installed.
"""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"


def pin(requirement):
    """Turn "numpy>=2.1,<3" into "numpy==2.1". A marker after a semicolon is kept."""
    versions, semicolon, marker = requirement.partition(";")
    name = re.match(r"\s*([\w.-]+)", versions)[1]
    if not (lowest := re.search(r"[>~=]=\s*([\w.]+)\s*(,|$)", versions)):
        raise ValueError(f"{requirement!r} names no lowest version; give it one with >=")
    return f"{name}=={lowest[1]}{semicolon}{marker}"


def pins(extras):
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    groups = [project["dependencies"], *(project["optional-dependencies"][x] for x in extras)]
    return sorted({pin(requirement) for group in groups for requirement in group})


if __name__ == "__main__":
    print(*pins(sys.argv[1:]), sep="\n")
