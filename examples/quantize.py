"""Train a network on the built-in digits, and quantise it to int8.

    python examples/quantize.py

A real number x is stored as a small integer q and a shared scale, with x ≈ scale · q. The weights
get one scale for each row, and each input gets its own as it arrives ("dynamic quantisation"). The
product is then done in integers. NumPy has no fast integer product, so the gain here is size alone.
"""

import argparse
import io

from tqdm import trange

import minitorch
from minitorch import Tensor, nn
from minitorch.nn import functional as F
from minitorch.vision.datasets import Digits


def quantize(x: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Each row of x as integers, and the scale that maps its largest magnitude to the largest."""
    largest = 2 ** (bits - 1) - 1  # 127 for 8 bits
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-12) / largest
    return (x / scale).round().to(minitorch.int8), scale


class QuantizedLinear(nn.Module):
    def __init__(self, layer: nn.Linear, bits: int) -> None:
        super().__init__()
        weight, scale = quantize(layer.weight.detach(), bits)  # (O, I) and (O, 1)
        self.register_buffer("weight", weight)
        self.register_buffer("scale", scale)
        self.register_buffer("bias", layer.bias.detach())

    def forward(self, x: Tensor) -> Tensor:
        q, x_scale = quantize(x, bits=8)  # (N, I) and (N, 1)
        sums = q.int() @ self.weight.int().T  # in int32, since the sums would overflow int8
        return sums * x_scale * self.scale.T + self.bias


def report(name: str, model: nn.Module, images: Tensor, labels: Tensor) -> None:
    minitorch.save(model.state_dict(), file := io.BytesIO())
    with minitorch.no_grad():
        accuracy = (model(images).argmax(1) == labels).float().mean().item()
    print(f"{name}: {file.tell() / 1024:.0f} KiB, accuracy {accuracy:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument(
        "--bits", type=int, default=8, choices=range(2, 9), help="how many of a weight's 8 to use"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    minitorch.manual_seed(args.seed)
    (images, labels), test = (
        ((part.data.flatten(1) / 255).to(args.device), part.targets.to(args.device))
        for part in (Digits(train=True), Digits(train=False))
    )
    model = nn.Sequential(
        nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
    ).to(args.device)
    optimizer = minitorch.optim.AdamW(model.parameters(), lr=0.002)
    for _ in trange(args.steps, unit="step"):
        batch = minitorch.randint(len(images), (64,), device=args.device)
        optimizer.zero_grad()
        F.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()

    layers = [QuantizedLinear(m, args.bits) if isinstance(m, nn.Linear) else m for m in model]
    report("float32", model, *test)
    report("int8", nn.Sequential(*layers), *test)


if __name__ == "__main__":
    main()
