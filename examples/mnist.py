"""Train a small convolutional network to read MNIST's handwritten digits.

    python examples/mnist.py --download --epochs 1
    python examples/mnist.py --checkpoint run.safetensors     # stop it, and run it again to go on

MNIST is by LeCun, Cortes and Burges (CC BY-SA 3.0). --download needs `pip install pooch`. Or put
the four files, gzipped or not, in data/MNIST/raw/. Their addresses are
https://ossci-datasets.s3.amazonaws.com/mnist/ and then:

    train-images-idx3-ubyte.gz   train-labels-idx1-ubyte.gz
    t10k-images-idx3-ubyte.gz    t10k-labels-idx1-ubyte.gz
"""

import argparse
import math
from pathlib import Path

from tqdm import tqdm

import minitorch
from minitorch import Tensor, nn
from minitorch.io import load_checkpoint, save_checkpoint
from minitorch.utils.data import DataLoader, TensorDataset
from minitorch.vision.datasets import MNIST


def load(folder: Path, train: bool, download: bool) -> TensorDataset:
    """Whole batches come out of two tensors much faster than pictures do, one at a time."""
    mnist = MNIST(folder, train, download=download)
    return TensorDataset(mnist.data.unsqueeze(1), mnist.targets)  # (N, 1, 28, 28) and (N,)


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.MaxPool2d(2), nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.MaxPool2d(2), nn.ReLU(),
            nn.Flatten(),  # (N, 32, 7, 7) becomes (N, 1568)
            nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10),
        )  # fmt: skip

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images / 255)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="data", help="the folder that holds MNIST/raw")
    parser.add_argument("--download", action="store_true", help="fetch the files that are missing")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--checkpoint", type=Path, help="saved each epoch; resumed if it exists")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")

    minitorch.manual_seed(args.seed)
    done = 0
    try:
        train, test = load(args.data, True, args.download), load(args.data, False, args.download)
        model = Net().to(args.device)
        optimizer = minitorch.optim.AdamW(model.parameters())
        if args.checkpoint and args.checkpoint.exists():
            done = load_checkpoint(args.checkpoint, model, optimizer).epoch
            print(f"resuming after epoch {done}")
    except (ImportError, OSError, RuntimeError) as error:
        raise SystemExit(f"{error} (see --help)") from None

    loader = DataLoader(train, batch_size=64, shuffle=True)
    for epoch in range(done, args.epochs):
        bar = tqdm(loader, desc=f"epoch {epoch + 1}/{args.epochs}", unit="batch")
        for step, (images, labels) in enumerate(bar):
            progress = (epoch + step / len(loader)) / args.epochs
            optimizer.lr = 0.001 * (1 + math.cos(math.pi * progress))  # from 0.002 down to 0
            scores = model(images.to(args.device))
            loss = nn.functional.cross_entropy(scores, labels.to(args.device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)
        if args.checkpoint:
            save_checkpoint(args.checkpoint, model, optimizer, epoch=epoch + 1)

    model.eval()
    right = 0
    with minitorch.no_grad():
        for images, labels in DataLoader(test, batch_size=500):
            right += (model(images.to(args.device)).argmax(dim=1).cpu() == labels).sum().item()
    print(f"test accuracy: {right / len(test):.2%}")


if __name__ == "__main__":
    main()
