"""What Trainer.fit costs over the hand-written loop, on the `mlp` workload.

    python -m benchmarks.trainer

The two take turns in short rounds, so that a change in the machine's load hits both.
"""

import argparse
import statistics
import time

import minitorch
from benchmarks import workloads
from minitorch.train import Trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--steps", type=int, default=100, help="in each round")
    args = parser.parse_args()

    batch = workloads._floats(minitorch, 128, 784), workloads._labels(minitorch, 10, 128)
    batches, loss_fn = [batch] * args.steps, minitorch.nn.CrossEntropyLoss()
    model, optimizer, _ = workloads.mlp(minitorch)
    twin, twins_optimizer, _ = workloads.mlp(minitorch)
    trainer = Trainer(twin, loss_fn, twins_optimizer)

    def by_hand():
        for x, y in batches:
            optimizer.zero_grad()
            loss_fn(model(x), y).backward()
            optimizer.step()

    def by_trainer():
        trainer.fit(batches, steps=trainer.global_step + args.steps)

    times = {by_hand: [], by_trainer: []}
    for i in range(args.rounds):
        for loop in list(times)[:: -1 if i % 2 else 1]:
            start = time.perf_counter()
            loop()
            times[loop].append((time.perf_counter() - start) / args.steps)

    if not all(a.equal(b) for a, b in zip(model.parameters(), twin.parameters(), strict=True)):
        raise SystemExit("the two loops ended with different weights")
    for loop, seconds in times.items():
        print(f"{loop.__name__:10}  {statistics.median(seconds) * 1e3:.3f} ms a step")
    ratios = [b / a for a, b in zip(*times.values(), strict=True)]
    print(f"overhead    {statistics.median(ratios) - 1:+.1%}, with the same weights bit for bit")


if __name__ == "__main__":
    main()
