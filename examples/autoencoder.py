"""Squeeze each handwritten digit into a few numbers, and draw it again from those alone.

    python examples/autoencoder.py                   # the built-in digits, of 8 by 8 pixels
    python examples/autoencoder.py --data data       # MNIST; mnist.py --help says how to get it

The picture has three rows: digits that the model never saw, the same after the squeeze, and what
lies on the straight line from the code of the first to that of the last.
"""

import argparse
from pathlib import Path

from tqdm import trange

import minitorch
from minitorch import Tensor, nn
from minitorch.nn.functional import interpolate, mse_loss
from minitorch.vision.datasets import MNIST, Digits
from minitorch.vision.utils import save_image


def load(folder: Path | None, train: bool) -> Tensor:
    dataset = MNIST(folder, train) if folder else Digits(train=train)
    return dataset.data.unsqueeze(1) / 255  # (N, 1, side, side)


class Autoencoder(nn.Module):
    def __init__(self, side: int, code: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Flatten(), nn.Linear(side * side, 256), nn.ReLU(), nn.Linear(256, code),
        )  # fmt: skip
        self.decode = nn.Sequential(
            nn.Linear(code, 256), nn.ReLU(), nn.Linear(256, side * side), nn.Sigmoid(),
            nn.Unflatten(1, (1, side, side)),
        )  # fmt: skip

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))


def draw(model: Autoencoder, images: Tensor, path: Path) -> None:
    codes = model.encode(images)  # (N, code)
    share = minitorch.linspace(0, 1, len(codes), device=codes.device)[:, None]
    between = (1 - share) * codes[0] + share * codes[-1]
    rows = minitorch.cat([images, model.decode(codes), model.decode(between)])
    save_image(interpolate(rows, 56), path, nrow=len(images), pad_value=0.5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="the folder that holds MNIST/raw")
    parser.add_argument("--code", type=int, default=8, help="how many numbers stand for an image")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--picture", type=Path, default="autoencoder.png")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if min(args.code, args.steps) < 1:
        parser.error("--code and --steps must be at least 1")

    minitorch.manual_seed(args.seed)
    try:
        train, test = load(args.data, True), load(args.data, False).to(args.device)
    except (OSError, RuntimeError) as error:
        raise SystemExit(f"{error} (see --help)") from None
    model = Autoencoder(train.shape[-1], args.code).to(args.device)
    optimizer = minitorch.optim.Adam(model.parameters(), lr=2e-3)

    for _ in (bar := trange(args.steps, unit="step")):
        images = train[minitorch.randint(len(train), (64,))].to(args.device)
        loss = mse_loss(model(images), images)  # the input is its own target: no labels are needed
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)

    with minitorch.no_grad():
        draw(model, test[:11], args.picture)
        baseline = (test - train.mean(dim=0).to(args.device)).square().mean()
        print(f"saved {args.picture}; always drawing the mean image has an error of {baseline:.4f}")
        print(f"test squared error: {mse_loss(model(test), test):.4f}")


if __name__ == "__main__":
    main()
