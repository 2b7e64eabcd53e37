"""`minitorch demo`: a small convolutional network learns to read handwritten digits.

The data is "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak (1998), from
the UCI Machine Learning Repository, under CC BY 4.0: 1,797 images of 8 by 8 pixels.
"""

import minitorch
from minitorch import metrics, nn, optim
from minitorch.train import Trainer
from minitorch.utils.data import DataLoader, TensorDataset
from minitorch.vision.datasets import Digits


def load_digits() -> tuple[TensorDataset, TensorDataset]:
    """The images and their labels, with every fifth held out for testing."""
    train, test = (
        TensorDataset((part.data[:, None] / 255 * 16).round() / 16, part.targets)  # 17 levels
        for part in (Digits(train=True), Digits(train=False))
    )
    return train, test


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(),  # (N, 16, 8, 8)
        nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(),  # (N, 32, 8, 8)
        nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.25),  # (N, 512)
        nn.Linear(512, 10),  # a score for each digit
    )  # fmt: skip


def run_demo(epochs: int, seed: int, device: minitorch.device, plot: str | None = None) -> None:
    minitorch.manual_seed(seed)
    train, test = load_digits()
    print("Data: the UCI optical digits, by E. Alpaydin and C. Kaynak (CC BY 4.0).")
    print(
        f"Training on {len(train)} images and testing on {len(test)} others, on {device}.",
        flush=True,
    )

    model = make_model()
    optimizer = optim.AdamW(model.parameters(), lr=0.005)
    # Large steps first, then ever finer ones.
    scheduler = optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 - epoch / epochs)
    trainer = Trainer(
        model, nn.CrossEntropyLoss(), optimizer, scheduler, [metrics.Accuracy()], device=device
    )
    held_out = {"test": DataLoader(test, batch_size=len(test))}  # only watched: it decides nothing
    history = trainer.fit(DataLoader(train, batch_size=32, shuffle=True), held_out, epochs)
    if plot is not None:
        history.plot(plot)
        print(f"The curves are in {plot}.")
    print(f"test accuracy: {history[-1]['test_accuracy']:.2%}")
