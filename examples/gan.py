"""A generative adversarial network: one model learns to draw digits by fooling another.

    python examples/gan.py                   # the built-in digits, of 8 by 8 pixels
    python examples/gan.py --data data       # MNIST; mnist.py --help says how to get it

The losses say little, since each model undoes the other's progress. So the last line counts how
often a drawing's nearest real image is a 0, a 1 and so on. A generator that has collapsed to a few
shapes has zeros there. The picture has 60 drawings.
"""

import argparse
from pathlib import Path

from tqdm import trange

import minitorch
from minitorch import Tensor, nn
from minitorch.nn.functional import binary_cross_entropy_with_logits, interpolate
from minitorch.vision.datasets import MNIST, Digits
from minitorch.vision.utils import save_image

NOISE, BATCH = 32, 64


def make_generator(pixels: int) -> nn.Module:
    """From (N, NOISE) random numbers to (N, pixels), each between -1 and 1."""
    return nn.Sequential(
        nn.Linear(NOISE, 128), nn.BatchNorm1d(128), nn.ReLU(),
        nn.Linear(128, 256), nn.BatchNorm1d(256), nn.ReLU(),
        nn.Linear(256, pixels), nn.Tanh(),
    )  # fmt: skip


def make_discriminator(pixels: int) -> nn.Module:
    """From (N, pixels) to (N, 1): the higher, the surer it is that the image is real."""
    return nn.Sequential(
        nn.Linear(pixels, 256), nn.LeakyReLU(0.2),
        nn.Linear(256, 128), nn.LeakyReLU(0.2),
        nn.Linear(128, 1),
    )  # fmt: skip


def loss_for(scores: Tensor, real: bool) -> Tensor:
    return binary_cross_entropy_with_logits(scores, minitorch.full_like(scores, float(real)))


def descend(optimizer: minitorch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="the folder that holds MNIST/raw")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--picture", type=Path, default="gan.png")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    minitorch.manual_seed(args.seed)
    try:
        dataset = MNIST(args.data) if args.data else Digits()
    except (OSError, RuntimeError) as error:
        raise SystemExit(f"{error} (see --help)") from None
    side, images = dataset.data.shape[-1], dataset.data.flatten(1) / 127.5 - 1  # (N, side * side)
    generator = make_generator(side * side).to(args.device)
    discriminator = make_discriminator(side * side).to(args.device)
    # Each chases a moving target, so Adam gets a shorter memory than its usual 0.9.
    g_optimizer = minitorch.optim.Adam(generator.parameters(), lr=1e-3, betas=(0.5, 0.999))
    d_optimizer = minitorch.optim.Adam(discriminator.parameters(), lr=1e-3, betas=(0.5, 0.999))

    for _ in (bar := trange(args.steps, unit="step")):
        real = images[minitorch.randint(len(images), (BATCH,))].to(args.device)
        fake = generator(minitorch.randn(BATCH, NOISE, device=args.device))
        # The discriminator learns to tell them apart. detach() leaves the generator out of that.
        d_loss = loss_for(discriminator(real), True) + loss_for(discriminator(fake.detach()), False)
        descend(d_optimizer, d_loss)
        # The generator learns to have its drawings called real.
        g_loss = loss_for(discriminator(fake), True)
        descend(g_optimizer, g_loss)
        bar.set_postfix_str(f"losses: D {d_loss.item():.2f}, G {g_loss.item():.2f}", refresh=False)

    with minitorch.no_grad():
        fake = generator.eval()(minitorch.randn(500, NOISE, device=args.device)).cpu()
    drawings = interpolate(fake[:60].view(-1, 1, side, side), 56)
    save_image((drawings + 1) / 2, args.picture, nrow=12, pad_value=0.5)
    # |f - r|² is |f|² - 2 f·r + |r|², and its first term is the same for every real image r.
    nearest = (images.square().sum(dim=1) - 2 * fake @ images.T).argmin(dim=1)
    labels = dataset.targets[nearest].tolist()
    print(f"saved {args.picture}")
    print("drawings of each digit:", *(labels.count(digit) for digit in range(10)))


if __name__ == "__main__":
    main()
