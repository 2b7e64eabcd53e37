"""Learn exclusive or, which no straight line can separate, with one hidden layer.

    python examples/xor.py

The picture is the network's answer all over the plane: orange for 1, and blue for 0.
"""

import argparse
from pathlib import Path

from tqdm import trange

import minitorch
from minitorch import Tensor, nn
from minitorch.vision.utils import save_image


def draw(model: nn.Module, inputs: Tensor, path: Path) -> None:
    ticks = minitorch.linspace(-0.5, 1.5, 300, device=inputs.device)
    plane = minitorch.stack(minitorch.meshgrid(ticks, ticks.flip(0), indexing="xy"), dim=-1)
    answer = model(plane).sigmoid()  # (300, 300, 2) becomes (300, 300, 1)
    orange, blue = inputs.new_tensor([[1.0, 0.65, 0.25], [0.3, 0.55, 0.85]])
    distance = (plane[:, :, None] - inputs).norm(dim=-1).amin(dim=-1, keepdim=True)
    image = (answer * orange + (1 - answer) * blue) * (distance > 0.04)  # a dot for each input
    save_image(image.permute(2, 0, 1), path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--picture", type=Path, default="xor.png")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    minitorch.manual_seed(args.seed)
    inputs = minitorch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], device=args.device)
    targets = minitorch.tensor([[0.0], [1.0], [1.0], [0.0]], device=args.device)

    # Take the Tanh out, and the two layers are one linear map, which answers 0.5 to everything.
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1)).to(args.device)
    optimizer = minitorch.optim.Adam(model.parameters(), lr=0.05)
    for _ in trange(args.steps, unit="step"):
        loss = nn.functional.binary_cross_entropy_with_logits(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    with minitorch.no_grad():
        answers = model(inputs).sigmoid()
        draw(model, inputs, args.picture)
    print(f"saved {args.picture}")
    for (a, b), (answer,) in zip(inputs.tolist(), answers.tolist(), strict=True):
        print(f"{a:.0f} xor {b:.0f} = {answer:.3f}")
    print(f"right: {(answers.round() == targets).sum().item()} of 4")


if __name__ == "__main__":
    main()
