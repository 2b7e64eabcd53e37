"""Diagrams for the pages of the manual."""

from docs.figures.canvas import BLUE, GREEN, Canvas


def nodes():
    c = Canvas(110)
    c.box(90, 55, 120, 56, "Sum\nloss", BLUE)
    c.box(270, 55, 120, 56, "Mul\ny * y", BLUE)
    c.box(450, 55, 120, 56, "Mul\ny = w * x", BLUE)
    c.box(630, 55, 120, 56, "Leaf\nw", GREEN)
    for x, y in (150, 55), (330, 45), (330, 65), (510, 55):
        c.arrow((x, y), (x + 60, y))
    return c
