"""Project 2. A GPT that writes

Read project_gpt.md, write the bodies, and run: minitorch course check gpt --quick
"""

from __future__ import annotations

import minitorch
from minitorch import Tensor, optim
from minitorch.nn import functional as F
from minitorch.text import GPT


def make_batch(ids: Tensor, context: int, size: int) -> tuple[Tensor, Tensor]:
    """`size` random pieces of a text (T,), and the token after each token: both (size, context)."""
    starts = minitorch.randint(len(ids) - context, (size, 1))
    pieces = ids[starts + minitorch.arange(context + 1)]
    return pieces[:, :-1], pieces[:, 1:]


def write(model: GPT, prompt: list[int], count: int, temperature: float) -> list[int]:
    """The prompt, followed by `count` tokens that the model draws one at a time."""
    ids = list(prompt)
    with minitorch.no_grad():
        for _ in range(count):
            scores = model(minitorch.tensor([ids[-model.context :]]))[0, -1]
            ids.append(int(minitorch.multinomial((scores / temperature).softmax(0), 1)))
    return ids


def make_model(vocabulary: int) -> GPT:
    """A GPT of the size that you choose."""
    return GPT(vocabulary, context=32, width=64, layers=2, heads=4)


def train(model: GPT, ids: Tensor, tokens: int) -> None:
    """Train the model in place on a text (T,), until it has read about `tokens` tokens in all."""
    size = 16
    steps = tokens // (size * model.context)
    optimizer = optim.AdamW(model.parameters())
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        inputs, targets = make_batch(ids, model.context, size)
        optimizer.zero_grad()
        F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten()).backward()
        optimizer.step()
        schedule.step()
