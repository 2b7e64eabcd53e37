"""Where a workload's time goes, by operation and by node of the backward pass.

python -m benchmarks.nodes WORKLOAD
"""

import argparse

import minitorch
from benchmarks.variety import VARIETY
from benchmarks.workloads import WORKLOADS
from minitorch.profiler import profile, record_function


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workload", choices=WORKLOADS | VARIETY)
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    _, optimizer, loss = (WORKLOADS | VARIETY)[args.workload](minitorch)

    def step():
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    step()  # the first step also makes the optimizer's state
    with profile(with_flops=True) as prof:
        for _ in range(args.steps):
            with record_function("all else"):
                step()
    print(prof.key_averages())


if __name__ == "__main__":
    main()
