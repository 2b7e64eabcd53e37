"""Figures for the lessons on memory and speed: 13, and 17 to 20."""

import math

import minitorch
from docs.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, Canvas
from docs.figures.networks import FILTER, IMAGE
from minitorch.nn import functional as F


def strides():
    c = Canvas(310)
    memory = minitorch.arange(6)
    x = memory.reshape(2, 3)
    c.grid(252, 44, memory[None], "one block of memory", lambda i, j: BLUE if j < 3 else ORANGE)
    for centre, name, view in [
        (95, "x", x),
        (255, "x.T", x.T),
        (425, "x[0].expand(2, 3)", x[0].expand(2, 3)),
        (615, "memory.unfold(0, 3, 1)", memory.unfold(0, 3, 1)),
    ]:
        array = view.numpy()
        steps = tuple(step // array.itemsize for step in array.strides)
        c.grid(
            centre - 16 * view.shape[1], 158, view, f"{name}\nstrides {steps}",
            lambda i, j, view=view: BLUE if view[i, j] < 3 else ORANGE, cell=32,
        )  # fmt: skip
    return c


def self_time():
    c = Canvas(190)
    for row, (start, end, name, colour) in enumerate(
        [(0, 10, "step: 10 ms", GREY), (1, 7, "forward: 6 ms", BLUE), (2, 6, "linear: 4 ms", GREEN)]
    ):
        c.box(40 + 26 * (start + end), 44 + 42 * row, 52 * (end - start), 36, name, colour)
        c.text(585, 44 + 42 * row, f"self time {(4, 2, 4)[row]} ms", colour, "start")
    c.arrow((40, 166), (515, 166), colour=GREY)
    c.text(540, 166, "time", GREY)
    return c


def im2col():
    c = Canvas(240)
    columns = F.unfold(IMAGE[None, None], 2)[0]
    row = FILTER.reshape(1, 4)
    c.grid(24, 76, IMAGE, "the image", lambda i, j: BLUE if i < 2 and j > 0 else INK, cell=32)
    c.grid(190, 108, row, "the filter, as a row", lambda i, j: GREEN, cell=32)
    c.text(342, 124, "@")
    c.grid(366, 60, columns, "im2col of the image", lambda i, j: BLUE if j == 1 else INK, cell=32)
    c.text(526, 124, "=")
    c.grid(558, 108, row @ columns, "the output", lambda i, j: ORANGE if j == 1 else INK, cell=32)
    c.text(360, 216, "Each window becomes a column. The blue one is the second.", GREY)
    return c


def attention_blocks():
    c = Canvas(280)
    order = [["1", "", "", ""], ["2", "3", "", ""], ["4", "5", "6", ""], ["7", "8", "9", "10"]]

    def colour(i, j):
        return GREY if j > i else ORANGE if (i, j) == (2, 1) else BLUE if (i, j) < (2, 1) else INK

    c.grid(100, 50, order, "blocks of keys", colour, cell=50)
    c.text(88, 150, "blocks of\nqueries", anchor="end")
    for y, each, text in [
        (75, BLUE, "done, and forgotten"),
        (125, ORANGE, "the only scores that are in memory now"),
        (175, INK, "still to come"),
        (225, GREY, "hidden by the causal mask: never computed"),
    ]:
        c.box(360, y, 24, 24, "", each, radius=0)
        c.text(384, y, text, anchor="start")
    return c


def loss_scaling():
    c = Canvas(260)

    def at(x):
        return 60 + (math.log10(x) + 12) * 32

    def span(y, low, high, name, colour):
        c.box((at(low) + at(high)) / 2, y, at(high) - at(low), 34, name, colour)

    span(45, 2**-24, 65504, "what float16 can hold", GREEN)
    span(105, 1e-10, 1e-3, "the gradients", ORANGE)
    span(165, 1e-10 * 2**16, 1e-3 * 2**16, "the gradients times 65,536", BLUE)
    for x in 2**-24, 65504:
        c.line([(at(x), 62), (at(x), 88)], GREEN, dashed=True, width=1)
        c.line([(at(x), 122 if x < 1 else 88), (at(x), 210)], GREEN, dashed=True, width=1)
    c.text(at(2**-24) - 12, 45, "rounds to 0", GREY, "end")
    c.text(at(65504) + 12, 45, "overflows", GREY, "start")
    c.line([(at(1e-12), 210), (at(1e7), 210)], GREY)
    for power in range(-12, 7, 3):
        c.line([(at(10.0**power), 205), (at(10.0**power), 215)], GREY)
        c.text(at(10.0**power), 232, f"1e{power}".replace("-", "−") if power else "1")
    return c


def checkpointing():
    c = Canvas(280)
    for y, name, kept, again in [
        (50, "no checkpoints", range(10), ()),
        (120, "3 segments, after\nthe forward pass", (0, 3, 6, 7, 8, 9), ()),
        (190, "later, going back\nthrough segment 2", (0, 3), (4, 5, 6)),
    ]:
        c.text(20, y, name, anchor="start")
        for i in range(10):
            x, colour = 195 + 54 * i, BLUE if i in kept else ORANGE if i in again else INK
            c.box(x, y, 32, 32, i or "x", colour)
            if i:
                c.arrow((x - 38, y), (x - 16, y), colour=GREY)
    for x, colour, text in (
        (195, BLUE, "kept"),
        (320, ORANGE, "computed again"),
        (520, INK, "freed"),
    ):
        c.box(x, 250, 20, 20, "", colour)
        c.text(x + 20, 250, text, anchor="start")
    return c


def data_parallel():
    c = Canvas(310)
    for rank, (y, samples, grad) in enumerate([(80, "0 and 2", -20), (220, "1 and 3", -40)]):
        c.text(24, y - 48, f"rank {rank}", GREY, "start")
        c.box(80, y, 112, 56, f"samples\n{samples}", GREEN)
        c.arrow((136, y), (166, y))
        c.box(226, y, 120, 56, "w = 0\n" + f"gradient {grad}".replace("-", "−"), BLUE)
        c.arrow((286, y), (340, 150 + (y - 150) / 3))
        c.arrow((460, 150 + (y - 150) / 3), (530, y))
        c.box(612, y, 164, 56, "gradient −30\nstep to w = 3", BLUE)
    c.box(400, 150, 120, 70, "all-reduce:\nthe average", ORANGE)
    c.text(360, 284, "The same weights and the same gradient give the same new weights.", GREY)
    return c
