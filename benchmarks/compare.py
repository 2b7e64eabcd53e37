"""Time minitorch's training step beside PyTorch's, and check that both learn alike.

    python -m benchmarks.compare [WORKLOAD ...] [--variety] [--keep-freed] [--device cuda]

Each measurement is a process of its own, since the two libraries' thread pools slow each other
down, and the two take turns. Noise only ever adds time, so a side's figure is the lower quartile of
its steps in its best round. A ratio under 1 means that minitorch is faster. `--ours torch` shows
the noise.
"""

import argparse
import importlib.util
import json
import os
import resource
import statistics
import subprocess
import sys
import time

import numpy as np

from benchmarks.variety import VARIETY
from benchmarks.workloads import WORKLOADS

CHECKED_STEPS = 4
KEEP_FREED = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


def fingerprint(gradient):
    """A gradient's norm, and its projection on a fixed random direction."""
    flat = np.asarray(gradient.cpu(), dtype=np.float64).ravel()
    return float(np.linalg.norm(flat)), float(
        flat @ np.random.default_rng(3).standard_normal(flat.size)
    )


def differences(ours, peer):
    """What two runs disagree on: the first loss, how far it fell, or a first gradient."""
    (first, *_, last), (peer_first, *_, peer_last) = ours["losses"], peer["losses"]
    if not abs(first - peer_first) <= 1e-4 * peer_first:
        yield "first loss"
    if (
        not abs((first - last) - (peer_first - peer_last))
        <= 0.05 * abs(peer_first - peer_last) + 2e-6
    ):
        yield "fall of the loss"
    floor = 1e-5 * max(norm for norm, _ in peer["gradients"].values())
    for name, want in peer["gradients"].items():
        if not np.allclose(
            ours["gradients"].get(name, np.nan), want, rtol=0, atol=0.02 * want[0] + floor
        ):
            yield name


def measure(module, workload, device, seconds=1.0):
    torch = importlib.import_module(module)
    if device != "cpu":
        torch.set_default_device(device)
        if module == "torch":  # by default, cuDNN rounds float32 to 10 bits
            torch.backends.cudnn.allow_tf32 = False
    model, optimizer, loss = (WORKLOADS | VARIETY)[workload](torch)

    def step():
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        if device != "cpu":  # a GPU is still working when the calls return
            torch.cuda.synchronize(device)
        return value.item()

    losses = [step()]
    gradients = {name: fingerprint(p.grad) for name, p in model.named_parameters()}
    losses += [step() for _ in range(CHECKED_STEPS - 1)]
    times, end = [], time.perf_counter() + seconds
    while len(times) < 8 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {
        "ms": 1e3 * statistics.quantiles(times, n=4)[0],
        "losses": losses,
        "gradients": gradients,
        "mib": peak,
    }


def in_own_process(module, workload, device):
    options = ["--measure", module, "--device", device]
    command = [sys.executable, "-m", __spec__.name, workload, *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{workload} does not run on {module}")
    return json.loads(done.stdout.splitlines()[-1])


def save_chart(ratios, path):
    from matplotlib import pyplot

    style = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 11}
    with pyplot.rc_context(style):
        figure, axes = pyplot.subplots(figsize=(7, 0.9 + 0.32 * len(ratios)), layout="constrained")
        colors = ["#2a7f62" if ratio <= 1 else "#c8742b" for ratio in ratios.values()]
        bars = axes.barh(list(ratios), list(ratios.values()), color=colors)
        axes.bar_label(bars, fmt="%.2f", padding=5)
        axes.axvline(1, color="gray", linewidth=1, zorder=0)
        axes.set_xlabel("time of a step, over PyTorch's (shorter is faster)")
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(x=0.1)
        axes.invert_yaxis()
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--ours", default="minitorch")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("--variety", action="store_true", help="run the workloads of other kinds")
    parser.add_argument(
        "--keep-freed", action="store_true", help="tell glibc to keep freed memory, on both sides"
    )
    parser.add_argument("--chart", metavar="FILE.svg", help="save a chart; it needs matplotlib")
    args = parser.parse_args()
    if unknown := set(args.workloads) - {*WORKLOADS, *VARIETY}:
        parser.error(f"no workload {unknown.pop()}; there are {', '.join(WORKLOADS | VARIETY)}")
    if args.chart and not (args.chart.endswith(".svg") and importlib.util.find_spec("matplotlib")):
        parser.error("--chart needs a name that ends in .svg, and matplotlib")
    if args.keep_freed:
        os.environ.update(KEEP_FREED)
    if args.measure:
        print(json.dumps(measure(args.measure, args.workloads[0], args.device)))
        return 0

    ratios, wrong = {}, []
    print("workload     ours ms  torch ms  ratio  ours MiB torch MiB  losses and gradients")
    for name in VARIETY if args.variety else args.workloads:
        sides = [(args.ours, []), ("torch", [])]
        for round_ in range(args.rounds):
            for module, results in reversed(sides) if round_ % 2 else sides:
                results.append(in_own_process(module, name, args.device))
        ours, peer = (min(results, key=lambda result: result["ms"]) for _, results in sides)
        ratios[name] = ours["ms"] / peer["ms"]
        differing = list(differences(ours, peer))
        if differing:
            wrong.append(name)
        verdict = f"DIFFER: {', '.join(differing[:4])}" if differing else "agree"
        times = f"{ours['ms']:9.3f} {peer['ms']:9.3f} {ratios[name]:6.2f}"
        print(f"{name:10} {times} {ours['mib']:9.0f} {peer['mib']:9.0f}  {verdict}")

    mean = statistics.geometric_mean(ratios.values())
    each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    print(f"geometric mean {mean:.2f} ({each})" + (f"; wrong results: {wrong}" if wrong else ""))
    if args.chart:
        save_chart(ratios, args.chart)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
