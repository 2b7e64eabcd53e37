"""The figures of the course's lessons. Each function in the modules below draws one."""

import inspect

from docs.figures import derivatives, networks, systems
from minitorch.learn.course.lesson import PAGES

FOLDER = PAGES / "figures"


def draw_all():
    """The text of each SVG file, by its name."""
    return {
        f"{name}.svg": draw().svg()
        for module in (derivatives, networks, systems)
        for name, draw in inspect.getmembers(module, inspect.isfunction)
        if draw.__module__ == module.__name__ and not name.startswith("_")
    }
