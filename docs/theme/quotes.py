"""Quoting the source in the manual. A line with only a link to a definition becomes that code."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]

# A line such as [`Op.apply`](../minitorch/autograd/node.py)
QUOTE = re.compile(r"^\[`([\w.]+)`\]\((?:\.\./)+(minitorch/[\w/]+\.py)\)$", re.MULTILINE)


def name_of(node):
    """The name that a statement defines, if it is a class, a function or an assignment."""
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", None)
    return getattr(node, "name", None)


def definition(name, path):
    """The number of a definition's first line, and its text."""
    source = (ROOT / path).read_text("utf-8")
    node = ast.parse(source)
    for part in name.split("."):
        found = [child for child in node.body if name_of(child) == part]
        if not found:
            raise LookupError(f"the manual quotes {name}, but {path} does not define it")
        node = found[-1]  # after any overloads
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    lines = source.splitlines()[first - 1 : node.end_lineno]
    return first, "\n".join(line[node.col_offset :] for line in lines)


def expand(markdown):
    """A page with a code block in place of each link to a definition."""

    def block(link):
        name, path = link.groups()
        first, text = definition(name, path)
        owner = name.rpartition(".")[0]
        title = f"{path}, in class {owner}" if owner else path
        return f'```python title="{title}" linenums="{first}"\n{text}\n```'

    return QUOTE.sub(block, markdown)
