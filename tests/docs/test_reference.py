"""The names that the reference calls the most used have what it promises for them."""

import inspect
import pkgutil
import re

import pytest

import minitorch
from minitorch import nn, optim
from tests.support.pages import ROOT

PAGE = (ROOT / "docs" / "reference.md").read_text("utf-8")
MOST_USED = re.findall(r"\.md#(minitorch\.[\w.]+)\)", PAGE)


def described(item):
    """The arguments under `Args:`, or those of the name to which the docstring refers."""
    text = inspect.getdoc(item)
    if other := re.search(r"The arguments are those of `([\w.]+)`", " ".join(text.split())):
        scope = vars(minitorch) | vars(nn) | vars(optim)
        name = other[1]
        return described(getattr(nn.functional, name[2:]) if "." in name else scope[name])
    section = text.partition("\nArgs:\n")[2].partition("\n\n")[0]
    return set(re.findall(r"^    \**(\w+): ", section, re.MULTILINE))


def undescribed(item):
    """The arguments that a docstring leaves out. The reference explains a layer's device once."""
    names = set(inspect.signature(item).parameters) - described(item)
    if inspect.isclass(item):
        names -= {"device", "dtype"}
    return {name for name in names if name[0] != "_" and f"`{name}`" not in item.__doc__}


@pytest.mark.parametrize("path", MOST_USED)
def test_a_much_used_name_has_its_arguments_and_an_example(path):
    item = pkgutil.resolve_name(path)
    assert not undescribed(item)
    assert ">>> " in item.__doc__


def test_a_missing_argument_is_noticed():
    def scale(input, factor):
        """Multiply.

        Args:
            input: a tensor.
        """

    assert undescribed(scale) == {"factor"}
    assert len(MOST_USED) > 80
