"""Train a small convolutional network to read MNIST's handwritten digits.

    python examples/mnist.py --data data --epochs 1

MNIST is by LeCun, Cortes and Burges (CC BY-SA 3.0). Put its four files, gzipped or not, in
data/MNIST/raw/. Their addresses are https://ossci-datasets.s3.amazonaws.com/mnist/ and then:

    train-images-idx3-ubyte.gz   train-labels-idx1-ubyte.gz
    t10k-images-idx3-ubyte.gz    t10k-labels-idx1-ubyte.gz
"""

import argparse
import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

import minitorch
from minitorch import Tensor, nn
from minitorch.utils.data import DataLoader, TensorDataset


def read_idx(path: Path, ndim: int) -> Tensor:
    """An IDX file holds four bytes of type, a size for each dimension, and then the values."""
    path = path if path.exists() else path.with_name(path.name + ".gz")
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        kind, *shape = struct.unpack_from(f">{1 + ndim}I", data)
    except (OSError, EOFError, struct.error, zlib.error) as error:
        raise SystemExit(f"cannot read {path}: {error}. --help says where to get it.") from None
    values = np.frombuffer(data, np.uint8, offset=4 + 4 * ndim)
    if kind != 0x800 + ndim or not 0 < len(values) == math.prod(shape):
        raise SystemExit(f"{path} is cut short, or is not one of MNIST's files.")
    return minitorch.tensor(values).view(shape)


def load(folder: Path, part: str) -> TensorDataset:
    images = read_idx(folder / f"{part}-images-idx3-ubyte", 3)  # (N, 28, 28)
    labels = read_idx(folder / f"{part}-labels-idx1-ubyte", 1)  # (N,)
    if images.shape != (len(labels), 28, 28):
        raise SystemExit(f"{folder} must have one 28 by 28 '{part}' image for each label.")
    return TensorDataset(images.unsqueeze(1), labels.long())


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
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")

    minitorch.manual_seed(args.seed)
    train, test = (load(args.data / "MNIST" / "raw", part) for part in ("train", "t10k"))
    loader = DataLoader(train, batch_size=64, shuffle=True)
    model = Net().to(args.device)
    optimizer = minitorch.optim.AdamW(model.parameters(), lr=2e-3)
    schedule = minitorch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(loader))

    for epoch in range(1, args.epochs + 1):
        bar = tqdm(loader, desc=f"epoch {epoch}/{args.epochs}", unit="batch")
        for images, labels in bar:
            loss = nn.functional.cross_entropy(
                model(images.to(args.device)), labels.to(args.device)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)

    model.eval()
    right = 0
    with minitorch.no_grad():
        for images, labels in DataLoader(test, batch_size=500):
            right += (model(images.to(args.device)).argmax(dim=1).cpu() == labels).sum().item()
    print(f"test accuracy: {right / len(test):.2%}")


if __name__ == "__main__":
    main()
