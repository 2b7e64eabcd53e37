"""Fit a line to noisy points by gradient descent, with nothing but tensors and backward().

    python examples/linear_regression.py

The picture shows the points, and the line as it turns from its first guess (pale) to its last.
"""

import argparse
from pathlib import Path

from PIL import Image, ImageDraw
from tqdm import trange

import minitorch
from minitorch import Tensor


def draw(x: Tensor, y: Tensor, lines: list[tuple[float, float]], path: Path) -> None:
    def pixel(x: float, y: float) -> tuple[float, float]:
        return 300 + 280 * x, 250 - 50 * y

    picture = Image.new("RGB", (600, 400), "white")
    pen = ImageDraw.Draw(picture)
    for w, b in lines:
        pen.line([pixel(-1, b - w), pixel(1, b + w)], "mistyrose")
    for point in zip(x.tolist(), y.tolist(), strict=True):
        pen.circle(pixel(*point), 3, "steelblue")
    w, b = lines[-1]
    pen.line([pixel(-1, b - w), pixel(1, b + w)], "crimson", width=3)
    picture.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--picture", type=Path, default="linear_regression.png")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    minitorch.manual_seed(args.seed)
    x = 2 * minitorch.rand(200, device=args.device) - 1
    y = 2 * x + 1 + 0.3 * minitorch.randn_like(x)

    w = minitorch.tensor(-1.0, device=args.device, requires_grad=True)
    b = minitorch.tensor(0.0, device=args.device, requires_grad=True)
    lines = []
    for _ in trange(args.steps, unit="step"):
        loss = ((w * x + b - y) ** 2).mean()
        loss.backward()  # w.grad is now d loss / d w, and b.grad is d loss / d b
        with minitorch.no_grad():  # the step downhill is no part of the next loss
            w -= 0.1 * w.grad
            b -= 0.1 * b.grad
        w.grad = b.grad = None  # or the next gradients would be added to these
        lines.append((w.item(), b.item()))

    draw(x, y, lines, args.picture)
    print(f"saved {args.picture}; the points came from y = 2 x + 1, with noise")
    print(f"fitted: y = {w.item():.2f} x + {b.item():.2f}")


if __name__ == "__main__":
    main()
