"""A few shapes, written as SVG. Coordinates are in pixels, from the top left corner."""

import itertools
import math
from xml.sax.saxutils import escape

INK, GREY, BLUE, ORANGE, GREEN = "#1f2933", "#616e7c", "#1565c0", "#c2500a", "#1b7a43"
TINTS = {INK: "#ffffff", GREY: "#e8ebee", BLUE: "#d6e7fb", ORANGE: "#fde3cc", GREEN: "#d3f0de"}
WIDTH = 720


def number(x):
    """A cell's text, with a real minus sign."""
    return x if isinstance(x, str) else f"{x:z.3g}".replace("-", "−").replace("inf", "∞")


class Canvas:
    """A figure on a light card of its own, so that it reads the same on a light or a dark page."""

    def __init__(self, height):
        self.height, self.parts = height, []

    def svg(self):
        size, view = f'width="{WIDTH}" height="{self.height}"', f"0 0 {WIDTH} {self.height}"
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{view}"'
                ' font-family="Helvetica, Arial, Liberation Sans, sans-serif" font-size="15"'
                f' text-anchor="middle" fill="{INK}">',
                f'<rect {size} rx="10" fill="#f8f9fb"/>',
                *self.parts,
                "</svg>\n",
            ]
        )

    def text(self, x, y, text, colour=INK, anchor="middle"):
        """Lines of text, which together are centred on the height `y`."""
        lines = number(text).split("\n")
        style = f' fill="{colour}"' * (colour != INK)
        style += f' text-anchor="{anchor}"' * (anchor != "middle")
        for i, line in enumerate(lines):
            baseline = y + 5 + 19 * (i - (len(lines) - 1) / 2)
            self.parts.append(f'<text x="{x:.0f}" y="{baseline:.0f}"{style}>{escape(line)}</text>')

    def box(self, x, y, width, height, text="", colour=INK, radius=6):
        """A box that is centred on (x, y)."""
        self.parts.append(
            f'<rect x="{x - width / 2:.0f}" y="{y - height / 2:.0f}" width="{width:.0f}" '
            f'height="{height:.0f}" rx="{radius}" fill="{TINTS[colour]}" stroke="{colour}"/>'
        )
        if text != "":
            self.text(x, y, text)

    def line(self, points, colour=INK, dashed=False, width=1.8):
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        style = f'stroke="{colour}" stroke-width="{width}"' + ' stroke-dasharray="6 4"' * dashed
        self.parts.append(f'<polyline points="{path}" fill="none" {style}/>')

    def arrow(self, *points, colour=INK):
        self.line(points, colour)
        (x0, y0), (x, y) = points[-2:]
        angle = math.atan2(y - y0, x - x0)
        left, right = (
            (x - 9 * math.cos(angle + turn), y - 9 * math.sin(angle + turn)) for turn in (-0.4, 0.4)
        )
        self.line([left, (x, y), right], colour)

    def dot(self, x, y, colour=INK, radius=4.5):
        self.parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>')

    def pixels(self, x, y, image, side, palette):
        """A matrix of indices into a palette, as squares. Its top left corner is at (x, y)."""
        paths = dict.fromkeys(palette, "")
        for i, row in enumerate(image.tolist()):
            left = x
            for index, run in itertools.groupby(row):
                width = side * len(list(run))
                paths[palette[index]] += f"M{left} {y + i * side}h{width}v{side}h-{width}z"
                left += width
        self.parts += [
            f'<path d="{path}" fill="{colour}" shape-rendering="crispEdges"/>'
            for colour, path in paths.items()
            if path
        ]

    def grid(self, x, y, rows, title="", colour=lambda i, j: INK, cell=36, height=None):
        """A table whose top left corner is at (x, y). `colour` gets a cell's row and column."""
        rows, height = rows.tolist() if hasattr(rows, "tolist") else rows, height or cell
        for i, row in enumerate(rows):
            for j, value in enumerate(row):
                centre = x + (j + 0.5) * cell, y + (i + 0.5) * height
                self.box(*centre, cell, height, value, colour(i, j), radius=0)
        if title:
            self.text(x + len(rows[0]) * cell / 2, y - 16 - 9 * title.count("\n"), title)

    def bars(self, x, y, values, scale, colour=BLUE, step=40, labelled=True):
        """Bars that stand on the height `y`, from `x` to the right."""
        for i, value in enumerate(values):
            centre, height = x + (i + 0.5) * step, value * scale
            if abs(height) >= 0.5:
                self.box(centre, y - height / 2, step * 0.7, abs(height), "", colour, radius=0)
            if labelled:
                self.text(centre, y - max(height, 0) - 12, round(value, 3))
        self.line([(x, y), (x + len(values) * step, y)], GREY, width=1)
