"""Figures for the lessons on derivatives: 1 to 5, and 14."""

from docs.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, Canvas
from minitorch import tensor


def central_difference():
    c = Canvas(310)

    def at(x, y):
        return 50 + (x - 1.2) * 250, 270 - y * 11

    c.line([at(x / 20, (x / 20) ** 3) for x in range(24, 57)], width=2.5)
    c.line([at(1.2, 0), at(2.85, 0)], GREY, width=1)
    c.line([at(1.5, 2), at(2.8, 17.6)], GREEN, dashed=True)
    c.line([at(1.5, 1.5**3), at(2.5, 2.5**3)], BLUE)
    c.line([at(2, 8), at(2.5, 2.5**3)], ORANGE)
    for x, name in (1.5, "x − ε = 1.5"), (2, "x = 2"), (2.5, "x + ε = 2.5"):
        c.line([at(x, 0), at(x, x**3)], GREY, dashed=True, width=1)
        c.dot(*at(x, x**3))
        c.text(at(x, 0)[0], 288, name)
    c.text(390, 34, "f(x) = x³")
    c.text(490, 110, "the tangent: slope 12", GREEN, "start")
    c.text(490, 150, "central: slope 12.25", BLUE, "start")
    c.text(490, 190, "one-sided: slope 15.25", ORANGE, "start")
    return c


def chain_rule():
    c = Canvas(260)
    for x, y, name in (
        (70, 65, "x = 3"),
        (70, 165, "y = 4"),
        (300, 215, "z = 2"),
        (650, 115, "L = 6"),
    ):
        c.box(x, y, 80, 36, name)
    c.box(260, 115, 80, 60, "Mul", BLUE)
    c.box(490, 115, 80, 60, "Div", BLUE)
    for forward, back, gradient, place in [
        ([(110, 58), (220, 93)], [(220, 107), (110, 72)], 2, (150, 101)),
        ([(110, 158), (220, 123)], [(220, 137), (110, 172)], 1.5, (175, 171)),
        ([(300, 108), (450, 108)], [(450, 122), (300, 122)], 0.5, (375, 140)),
        ([(340, 208), (462, 145)], [(488, 145), (340, 222)], -3, (425, 200)),
        ([(530, 108), (610, 108)], [(610, 122), (530, 122)], 1, (570, 140)),
    ]:
        c.arrow(*forward)
        c.arrow(*back, colour=ORANGE)
        c.text(*place, gradient, ORANGE)
    c.text(375, 92, "p = 12")
    c.text(690, 26, "values go forward", anchor="end")
    c.text(690, 48, "gradients of L come back", ORANGE, "end")
    return c


def _diamond(c, colour, notes):
    """The graph of b = 2a, c = b · b and d = b + c, with a note at each node."""
    nodes = (
        (80, 150, "a = 3"),
        (255, 150, "b = 2a = 6"),
        (440, 80, "c = b · b = 36"),
        (620, 150, "d = b + c = 42"),
    )
    for (x, y, name), note in zip(nodes, notes, strict=True):
        c.box(x, y, 120, 40, name, BLUE)
        c.text(x, y + (42 if y > 100 else -42), note, colour)
    return [
        ((140, 150), (195, 150)),
        ((280, 130), (380, 78)),
        ((315, 134), (385, 100)),
        ((500, 85), (590, 130)),
        ((315, 158), (560, 158)),
    ]


def backward_pass():
    c = Canvas(250)
    notes = "4th: total 26", "3rd: total 1 + 6 + 6 = 13", "2nd: total 1", "1st: the seed, 1"
    for start, end in _diamond(c, ORANGE, notes):
        c.arrow(end, start, colour=ORANGE)
    for x, y, sent in (168, 134, 26), (320, 92, 6), (366, 124, 6), (555, 94, 1), (445, 174, 1):
        c.text(x, y, sent, ORANGE)
    c.text(
        360, 228, "Each arrow is an edge, labelled with the gradient that is sent along it.", GREY
    )
    return c


def forward_mode():
    c = Canvas(250)
    notes = "the seed: 1", "tangent 2 · 1 = 2", "tangent 6 · 2 + 6 · 2 = 24", "tangent 2 + 24 = 26"
    for start, end in _diamond(c, GREEN, notes):
        c.arrow(start, end, colour=GREEN)
    c.text(360, 228, "Each tangent is the slope of that value by a.", GREY)
    return c


def broadcasting():
    c = Canvas(290)
    x, b = tensor([[1, 2, 3], [4, 5, 6]]), tensor([10, 20, 30])
    grad = tensor([[1, 0, 2], [3, 1, 2]])
    c.text(24, 86, "forward", anchor="start")
    c.grid(130, 50, x, "x: (2, 3)")
    c.text(270, 86, "+")
    c.grid(302, 50, b.expand(2, 3), "b: (3,), used twice", lambda i, j: GREY if i else BLUE)
    c.text(470, 86, "=")
    c.grid(530, 50, x + b, "out: (2, 3)")
    c.text(24, 226, "backward", ORANGE, "start")
    c.grid(302, 208, grad.sum(0)[None], "gradient of b: (3,)", lambda i, j: ORANGE)
    c.arrow((520, 226), (420, 226), colour=ORANGE)
    c.text(470, 256, "sum each\ncolumn", ORANGE)
    c.grid(530, 190, grad, "gradient of out", lambda i, j: ORANGE)
    return c


def matmul():
    c = Canvas(240)
    x, y = tensor([[1, 2, 0], [0, 1, 3]]), tensor([[1, 2], [0, 1], [4, 0]])
    c.grid(110, 68, x, "X: (2, 3)", lambda i, j: BLUE if (i, j) == (0, 0) else INK)
    c.text(265, 104, "@")
    c.grid(310, 50, y, "Y: (3, 2)", lambda i, j: GREEN if i == 0 else INK)
    c.text(440, 104, "=")
    c.grid(500, 68, x @ y, "Z: (2, 2)", lambda i, j: ORANGE if i == 0 else INK)
    c.text(
        360,
        200,
        "The blue element of X times the green row of Y is added to the orange row of Z."
        "\nThat element has no effect on the rest of Z.",
    )
    return c
