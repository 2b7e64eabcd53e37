"""The one call to pygraphviz that `minitorch.draw` makes, on Graphviz's build for browsers."""

from _graphviz import render  # a JavaScript function, from src/runtime.js


class AGraph:
    def __init__(self, *, string: str) -> None:
        self._dot = string

    def draw(self, *, format: str, prog: str) -> bytes:
        text: str = render(self._dot, format, prog)
        return text.encode()
