"""Time an epoch of the `cnn` workload on one MPI rank and on several, each with one thread.

    python -m benchmarks.distributed [--ranks 2] [--batches 24] [--rounds 3]

The epoch is the same for both: batches of 64, which the ranks share out. The launches take turns.
Noise only ever adds time, so each side's figure is its fastest epoch. Each rank needs an idle core.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import minitorch
from benchmarks.workloads import cnn
from minitorch import distributed, nn
from minitorch.train import Trainer

BATCH_SIZE = 64
TIMED_EPOCHS = 3
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def run_as_rank(count):
    distributed.init_process_group()
    minitorch.manual_seed(0)
    model, optimizer, _ = cnn(minitorch)
    batches = [
        (minitorch.randn(BATCH_SIZE, 1, 28, 28), minitorch.randint(0, 10, (BATCH_SIZE,)))
        for _ in range(count)
    ]
    trainer, seconds = Trainer(model, nn.CrossEntropyLoss(), optimizer), []
    for epoch in range(1 + TIMED_EPOCHS):  # the first one warms up
        distributed.barrier()
        start = time.perf_counter()
        trainer.fit(batches, epochs=epoch + 1, progress=False)
        distributed.barrier()
        seconds.append(time.perf_counter() - start)
    if distributed.get_rank() == 0:
        print(min(seconds[1:]))


def launch(mpiexec, ranks, batches):
    program = [sys.executable, "-m", "benchmarks.distributed", "--as-rank", f"--batches={batches}"]
    command = [mpiexec, "-n", str(ranks), *program]
    return float(subprocess.check_output(command, env=os.environ | ONE_THREAD))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--batches", type=int, default=24, help="in an epoch, over all the ranks")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.ranks < 2 or min(args.batches, args.rounds) < 1:
        parser.error("--ranks must be at least 2, and --batches and --rounds at least 1")
    if args.as_rank:
        return run_as_rank(args.batches)
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if mpiexec is None:
        parser.error("there is no mpiexec; pip install mpi4py mpich")

    sides = (1, args.ranks)
    rounds = [[launch(mpiexec, n, args.batches) for n in sides] for _ in range(args.rounds)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for ranks, seconds in zip(sides, best, strict=True):
        rate = args.batches * BATCH_SIZE / seconds
        print(f"{ranks} rank(s): {seconds:.3f} s an epoch, {rate:.0f} images a second")
    print(f"speed-up: {best[0] / best[1]:.2f}")


if __name__ == "__main__":
    main()
