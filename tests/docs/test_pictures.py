"""The manual's pictures are small, in use and up to date, and every example shows its output."""

import re
import tomllib

import pytest

from docs.figures import PICTURES, examples, manual
from tests.support.pages import PAGES, ROOT


def test_every_picture_is_small_and_is_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    sizes = {path.name: path.stat().st_size for path in PICTURES.iterdir()}
    assert set(re.findall(r"]\(pictures/(.*?)\)", text)) == set(sizes)
    assert max(sizes.values()) < 40_000


@pytest.mark.parametrize("draw", [manual.layers, manual.nodes, manual.schedules])
def test_a_diagram_is_what_the_script_draws(draw):
    stored = (PICTURES / f"{draw.__name__}.svg").read_text("utf-8")
    assert stored == draw().svg(), "run: python -m docs.figures"


def test_the_diagram_has_the_layers_in_the_order_that_the_linter_enforces():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    boxes = re.findall(r'y="(\d+)">(\w+)</text>', manual.layers().svg())
    depth, above = {name: int(y) for y, name in boxes}, 0
    for layer in layers:
        depths = [depth[name] for name in re.findall(r"\b[a-z]\w*", layer)] or [above]
        assert min(depths) >= above, layer
        above = max(depths)


def test_every_example_is_on_the_page_with_its_output():
    blocks = list(examples.COMMAND_AND_OUTPUT.finditer(examples.PAGE.read_text("utf-8")))
    shown = {ROOT / re.search(r"examples/\S+", block[2])[0] for block in blocks}
    assert shown == set(ROOT.glob("examples/**/*.py"))
    assert all(block[0] != f"{block[1]}```" for block in blocks)
