"""Where a step's time goes: to each kind of node, forward and backward together.

    python -m benchmarks.nodes WORKLOAD

Each figure is the lower quartile over the steps of five seconds.
"""

import argparse
import collections
import statistics
import time

import minitorch
from benchmarks.variety import VARIETY
from benchmarks.workloads import WORKLOADS
from minitorch.autograd.fused import FusedNode
from minitorch.autograd.node import Op


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workload", choices=WORKLOADS | VARIETY)
    model, optimizer, loss = (WORKLOADS | VARIETY)[parser.parse_args().workload](minitorch)
    steps, running = [], []

    def timed(function, name=None):
        def call(*args):
            running.append(time.perf_counter())
            result = function(*args)
            seconds = time.perf_counter() - running.pop()
            if not running:  # the nodes that a rule makes count toward that rule
                steps[-1][name or args[0].name().removesuffix("Backward0")] += seconds
            return result

        return call

    for kind in Op, FusedNode:
        kind.apply, kind.backward = timed(kind.apply), timed(kind.backward)
    update, end = timed(optimizer.step, "the optimizer"), time.perf_counter() + 5
    while (start := time.perf_counter()) < end or len(steps) < 4:
        steps.append(collections.Counter())
        model.zero_grad()
        loss().backward()
        update()
        steps[-1]["all else"] = time.perf_counter() - start - steps[-1].total()

    times = {name: statistics.quantiles(step[name] for step in steps)[0] for name in steps[-1]}
    for name in sorted(times, key=times.get, reverse=True):
        print(f"{name:22} {1e3 * times[name]:8.2f} ms {times[name] / sum(times.values()):5.0%}")


if __name__ == "__main__":
    main()
