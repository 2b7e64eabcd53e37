"""Figures for the lessons on layers and training: 6 to 12, 15 and 16."""

import itertools
import math

from docs.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, Canvas
from minitorch import tensor
from minitorch.nn import functional as F

IMAGE, FILTER = tensor([[1.0, 2, 0], [0, 1, 3], [2, 1, 1]]), tensor([[1.0, 0], [-1, 2]])


def softmax():
    c = Canvas(250)
    scores = tensor([2.0, 1, -1])
    stages = [
        ("scores", scores, 28),
        ("subtract the largest", scores - 2, 28),
        ("exponentiate", (scores - 2).exp(), 56),
        ("divide by the sum", scores.softmax(0), 56),
    ]
    for i, (name, values, scale) in enumerate(stages):
        x = 25 + 178 * i
        c.text(x + 66, 30, name)
        c.bars(x, 140, values.tolist(), scale, GREEN if i == 3 else BLUE, step=44)
        if i:
            c.arrow((x - 38, 140), (x - 8, 140))
    c.text(625, 165, "probabilities", GREEN)
    return c


def momentum():
    c = Canvas(290)
    for x, title, grads in [
        (110, "a gradient that keeps its sign", [1] * 10),
        (420, "a gradient that flips", [1, -1] * 5),
    ]:
        velocities = list(itertools.accumulate(grads, lambda v, grad: 0.9 * v + grad))
        c.text(x + 135, 26, title)
        c.bars(x, 80, grads, 18, BLUE, step=27, labelled=False)
        c.bars(x, 240, velocities, 18, ORANGE, step=27, labelled=False)
        c.text(x + 135, 274, "steps 1 to 10, with μ = 0.9", GREY)
    c.text(20, 76, "gradient", BLUE, "start")
    c.text(20, 232, "velocity", ORANGE, "start")
    c.text(190, 140, "builds up", ORANGE)
    c.text(555, 196, "stays small", ORANGE)
    return c


def data_loader():
    c = Canvas(270)
    order, colours = [3, 0, 4, 1, 2], [BLUE, ORANGE, GREEN]
    for y, name in (50, "RandomSampler"), (130, "BatchSampler"), (215, "_collate"):
        c.text(24, y, name, anchor="start")
    c.grid(335, 32, [order], colour=lambda i, j: colours[j // 2])
    for i, colour in enumerate(colours):
        x, batch = 250 + 175 * i, order[2 * i : 2 * i + 2]
        c.arrow((371 + 72 * i - 18 * (i == 2), 70), (x, 108))
        c.grid(x - 18 * len(batch), 112, [batch], colour=lambda i, j, colour=colour: colour)
        c.arrow((x, 150), (x, 184))
        n = len(batch)
        c.box(x, 215, 150, 56, f"images ({n}, 8, 8)\nlabels ({n},)", colour)
    return c


def convolution():
    c = Canvas(250)
    out = F.conv2d(IMAGE[None, None], FILTER[None, None])[0, 0]
    c.grid(90, 50, IMAGE, "the image", lambda i, j: BLUE if i < 2 and j > 0 else INK, cell=42)
    c.grid(318, 71, FILTER, "the filter", lambda i, j: GREEN, cell=42)
    c.grid(530, 71, out, "the output", lambda i, j: ORANGE if (i, j) == (0, 1) else INK, cell=42)
    c.text(267, 113, "with")
    c.arrow((420, 113), (512, 113))
    c.text(360, 214, "The blue window times the filter: 2 · 1 + 0 · 0 + 1 · (−1) + 3 · 2 = 7")
    return c


def normalisation():
    c = Canvas(290)
    blank = [[""] * 6] * 4
    c.grid(110, 60, blank, "layer norm", lambda i, j: BLUE if i == 1 else INK, cell=34)
    c.grid(440, 60, blank, "batch norm", lambda i, j: ORANGE if j == 2 else INK, cell=34)
    for x, colour, text in (110, BLUE, "each sample"), (440, ORANGE, "each feature"):
        c.text(x - 10, 128, "samples", GREY, "end")
        c.text(x + 102, 212, "features", GREY)
        c.text(x + 102, 254, f"a mean and a variance\nfor {text}", colour)
    return c


def recurrence():
    c = Canvas(250)
    c.text(50, 120, "h₀")
    for i, t in enumerate("₁₂₃"):
        x = 190 + 190 * i
        c.arrow((70 if i == 0 else x - 140, 112), (x - 50, 112))
        c.arrow((x - 50, 130), (70 if i == 0 else x - 140, 130), colour=ORANGE)
        c.box(x, 120, 100, 60, "the same\nW and b", BLUE)
        c.arrow((x, 186), (x, 150))
        c.text(x, 198, f"x{t}")
        c.arrow((x, 90), (x, 54))
        c.text(x, 38, f"h{t}")
        if i:
            c.text(x - 95, 96, f"h{'₁₂'[i - 1]}")
    c.text(
        360, 230, "On its way back, the gradient is multiplied by a factor at every step.", ORANGE
    )
    return c


def attention():
    c = Canvas(250)
    scores = tensor([[1.0, 0, 1], [0, 1, 1], [1, 1, 2]])
    masked = scores + scores.new_full((3, 3), -math.inf).triu(1)
    weights = [[round(w, 2) for w in row] for row in masked.softmax(1).tolist()]
    c.grid(90, 66, scores, "scores", cell=46)
    c.grid(320, 66, masked, "with the causal mask", lambda i, j: GREY if j > i else INK, cell=46)
    c.grid(550, 66, weights, "softmax of each row", lambda i, j: GREY if j > i else BLUE, cell=46)
    for i in range(3):
        c.text(80, 89 + 46 * i, f"query {i}", GREY, "end")
        c.text(113 + 46 * i, 220, f"key {i}", GREY)
    c.arrow((242, 135), (306, 135))
    c.arrow((472, 135), (536, 135))
    return c


def gpt():
    c = Canvas(320)
    c.text(24, 28, "the GPT", GREY, "start")
    stages = [
        (60, 70, "ids", INK),
        (185, 110, "tokens +\npositions", GREEN),
        (320, 90, "blocks", BLUE),
        (435, 70, "norm", GREY),
        (540, 70, "head", GREEN),
        (650, 80, "scores", INK),
    ]
    for x, width, name, colour in stages:
        c.box(x, 76, width, 50, name, colour)
    for (x, width, *_), (next_x, next_width, *_) in itertools.pairwise(stages):
        c.arrow((x + width / 2, 76), (next_x - next_width / 2, 76))
    for x, shape in (60, "(N, T)"), (320, "(N, T, C)"), (640, "(N, T, vocabulary)"):
        c.text(x, 118, shape, GREY)
    c.text(24, 164, "one block", GREY, "start")
    c.text(34, 204, "x")
    c.arrow((46, 204), (332, 204))
    c.arrow((364, 204), (632, 204))
    c.arrow((664, 204), (700, 204))
    for x, name in (80, "attention"), (380, "MLP"):
        c.arrow((x, 204), (x, 266), (x + 25, 266))
        c.dot(x, 204)
        c.box(x + 57, 266, 64, 40, "norm", GREY)
        c.arrow((x + 89, 266), (x + 125, 266))
        c.box(x + 175, 266, 100, 40, name, BLUE)
        c.arrow((x + 225, 266), (x + 268, 266), (x + 268, 220))
        c.box(x + 268, 204, 32, 32, "+", radius=16)
    return c


def pooling():
    c = Canvas(220)
    image = tensor([[1.0, 2, 5, 0], [4, 3, 1, 2], [0, 0, 6, 2], [2, 0, 8, 4]])
    colours = [[BLUE, ORANGE], [GREEN, GREY]]
    c.grid(288, 50, image, "the image", lambda i, j: colours[i // 2][j // 2])
    for x, name, pool in (90, "max pooling", F.max_pool2d), (546, "average pooling", F.avg_pool2d):
        c.grid(x, 80, pool(image[None], 2)[0], name, lambda i, j: colours[i][j], cell=42)
    c.arrow((272, 122), (190, 122))
    c.arrow((448, 122), (530, 122))
    return c


def dropout():
    c = Canvas(270)
    for left, title, dropped in [
        (50, "one training step", {1, 2}),
        (290, "the next step", {0, 2}),
        (530, "evaluation", set()),
    ]:
        c.text(left + 70, 26, title)
        for i in range(4):
            y = 70 + 46 * i
            if i not in dropped:
                for end in (left, 110), (left, 168), (left + 140, 139):
                    c.line([(left + 70, y), end], GREY, width=1)
            factor = "×0" if i in dropped else "×2" if dropped else "×1"
            c.box(left + 70, y, 36, 36, factor, GREY if i in dropped else BLUE, radius=18)
        for x, y in (left, 110), (left, 168), (left + 140, 139):
            c.box(x, y, 24, 24, radius=12)
    c.text(360, 250, "Dropout with p = 0.5, on a hidden layer of four units", GREY)
    return c


def byte_pairs():
    c = Canvas(270)
    rows = [
        ("the bytes", "b a n a n a", None),
        ("a + n → 256", "b an an a", "an"),
        ("b + an → 257", "ban an a", "ban"),
        ("an + a → 258", "ban ana", "ana"),
    ]
    for i, (name, tokens, new) in enumerate(rows):
        x, y = 220, 45 + 60 * i
        c.text(40, y, name, anchor="start")
        for token in tokens.split():
            width = 60 * len(token)
            c.box(x + width / 2, y, width - 6, 38, token, ORANGE if token == new else INK)
            x += width
        c.text(610, y, f"{len(tokens.split())} tokens", GREY, "start")
    return c
