"""What checkpointing saves and costs, in one training step of a network of 24 residual blocks.

    python -m benchmarks.checkpointing

Memory is the peak that tracemalloc sees in a step, above the weights and the input. Each time is
the best of five steps.
"""

import functools
import timeit
import tracemalloc

import minitorch
from minitorch import nn
from minitorch.utils.checkpoint import checkpoint_sequential

BLOCKS, WIDTH, BATCH = 24, 128, 2048


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Dropout(0.1),
            nn.Linear(2 * WIDTH, WIDTH),
        )  # fmt: skip

    def forward(self, x):
        return x + self.layers(x)


def main():
    minitorch.manual_seed(0)
    model, x = nn.Sequential(*[Block() for _ in range(BLOCKS)]), minitorch.randn(BATCH, WIDTH)

    def step(segments):
        minitorch.manual_seed(1)
        model.zero_grad()
        checkpoint_sequential(model, segments, x).square().mean().backward()

    print(
        "| segments | peak memory, MiB | time, ms | the same gradients |\n| --: | --: | --: | --- |"
    )
    expected = None
    for segments in 1, 2, 4, 6, 12, 24:  # one segment is no checkpointing
        model.zero_grad()
        tracemalloc.start()
        step(segments)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        grads = [p.grad for p in model.parameters()]
        expected = expected or grads
        same = "yes" if all(map(minitorch.equal, grads, expected)) else "NO"
        seconds = min(timeit.repeat(functools.partial(step, segments), number=1, repeat=5))
        print(f"| {segments} | {peak / 2**20:.0f} | {1e3 * seconds:.0f} | {same} |")


if __name__ == "__main__":
    main()
