"""The training that the lessons end with."""

from __future__ import annotations

from collections.abc import Callable

import minitorch
from minitorch import Tensor, nn, optim
from minitorch.learn.course.lesson import Say, require
from minitorch.nn import functional as F
from minitorch.vision.datasets import Digits

_UNLEARNED = "Your code passed the small cases, so look for what it assumes about sizes or values."


def descend(
    say: Say, optimizer: optim.Optimizer, loss: Callable[[], Tensor], steps: int, goal: float
) -> None:
    """Take some steps, and show the loss as it falls below the goal."""
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        (value := loss()).backward()
        optimizer.step()
        losses.append(value.item())
    judge(say, losses, goal)


def judge(say: Say, losses: list[float], goal: float) -> None:
    marks = [losses[(len(losses) - 1) * i // 4] for i in range(5)]
    say(f"loss over {len(losses)} steps: " + " -> ".join(f"{loss:.3g}" for loss in marks))
    require(losses[-1] < goal, f"The loss should have fallen below {goal}. {_UNLEARNED}")


def digits(train: bool) -> tuple[Tensor, Tensor]:
    """Handwritten digits as (N, 1, 8, 8), from -0.5 to 0.5, and their labels."""
    data = Digits(train=train)
    return data.data[:, None] / 255 - 0.5, data.targets


def learn_digits(
    say: Say, model: nn.Module, optimizer: optim.Optimizer | None = None, steps: int = 100
) -> None:
    images, labels = digits(train=True)

    def loss() -> Tensor:
        batch = minitorch.randint(len(images), (64,))
        return F.cross_entropy(model(images[batch]), labels[batch])

    descend(say, optimizer or optim.Adam(model.parameters(), lr=0.02), loss, steps, goal=1)
    read_digits(say, model)


def read_digits(say: Say, model: nn.Module) -> None:
    images, labels = digits(train=False)
    with minitorch.no_grad():
        right = (model.eval()(images).argmax(1) == labels).float().mean().item()
    say(f"it reads {right:.1%} of {len(labels)} digits that it has not seen")
    require(right > 0.8, f"It should read more than 80%. {_UNLEARNED}")


def perceptron() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def convnet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(),  # (N, 8, 8, 8)
        nn.Conv2d(8, 16, 3, stride=2), nn.ReLU(),  # (N, 16, 3, 3)
        nn.Flatten(), nn.Linear(144, 10),
    )  # fmt: skip
