"""Project 1. A residual network

Read project_resnet.md, write the bodies, and run: minitorch course check resnet --quick
"""

from __future__ import annotations

from minitorch import Tensor, nn, optim
from minitorch.nn import functional as F
from minitorch.utils.data import DataLoader, TensorDataset


class ResidualBlock(nn.Module):
    """Some layers that learn a correction to their input, and a shortcut around them."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        """`inputs` and `outputs` count channels. Begin with `super().__init__()`."""
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut: nn.Module = nn.Identity()
        if inputs != outputs or stride != 1:
            self.shortcut = nn.Sequential(
                nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
            )

    def forward(self, x: Tensor) -> Tensor:
        """(N, inputs, H, W) becomes (N, outputs, H / stride, W / stride), rounded up."""
        return F.relu(self.shortcut(x) + self.branch(x))


def make_network() -> nn.Module:
    """A network of two blocks or more, from images (N, 1, H, W) of any size to scores (N, 10)."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 5, stride=2, padding=2, bias=False),  # (N, 16, 14, 14) for MNIST
        nn.BatchNorm2d(16),
        nn.ReLU(),
        ResidualBlock(16, 32, stride=2),  # (N, 32, 7, 7)
        ResidualBlock(32, 64, stride=2),  # (N, 64, 4, 4)
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


def train(model: nn.Module, images: Tensor, labels: Tensor, epochs: int) -> None:
    """Train the model in place, with `epochs` passes over images (N, 1, H, W) and labels (N,)."""
    loader = DataLoader(TensorDataset(images, labels), batch_size=64, shuffle=True)
    optimizer = optim.AdamW(model.parameters())
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=epochs * len(loader))
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
            schedule.step()
