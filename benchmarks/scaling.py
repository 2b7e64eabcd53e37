"""What ten times the work costs, in time and in memory. Both should grow about tenfold at most.

    python -m benchmarks.scaling

The exception is attention, whose time grows as the square of the length.

Each case builds a step at three sizes. Time is the best of five runs, and memory is the peak of
what the step allocates, by `tracemalloc`.
"""

import timeit
import tracemalloc

import minitorch
from benchmarks.workloads import cnn
from minitorch import gnn, nn
from minitorch.utils.data import DataLoader, TensorDataset


def batch(size):
    model, x = cnn(minitorch)[0], minitorch.randn(size, 1, 28, 28)
    return lambda: model(x).sum().backward()


def sequence(length):
    lstm, x = nn.LSTM(64, 128), minitorch.randn(length, 32, 64)
    return lambda: lstm(x)[0].sum().backward()


def tokens(length):
    x = minitorch.randn(2, length, 32, requires_grad=True)
    attend = nn.functional.scaled_dot_product_attention
    return lambda: attend(x, x, x, is_causal=True).sum().backward()


def slices(length):
    x = minitorch.randn(32, length, 64, requires_grad=True)
    return lambda: sum(x[:, t].tanh() for t in range(length)).sum().backward()


def depth(operations):
    def step():
        x = minitorch.ones(8, requires_grad=True)
        for _ in range(operations):
            x = x.sin()
        x.sum().backward()

    return step


def edges(layer):
    def build(count):
        x = minitorch.randn(count // 10, 32, requires_grad=True)
        edge_index = minitorch.randint(len(x), (2, count))
        return lambda: layer(x, edge_index).sum().backward()

    return build


def epoch(samples):
    loader = DataLoader(TensorDataset(minitorch.randn(samples, 64)), 64, shuffle=True)
    return lambda: sum(len(x) for (x,) in loader)


CASES = {
    "images in a batch, cnn": (batch, 8),
    "steps of an LSTM": (sequence, 10),
    "tokens in attention": (tokens, 80),
    "steps unrolled by slicing": (slices, 20),
    "operations in a chain": (depth, 1000),
    "edges, GCN": (edges(gnn.GCNConv(32, 32)), 10_000),
    "edges, GAT": (edges(gnn.GATConv(32, 8, heads=4)), 10_000),
    "edges, GraphSAGE with max": (edges(gnn.SAGEConv(32, 32, "max")), 10_000),
    "edges, GIN": (edges(gnn.GINConv(nn.Linear(32, 32))), 10_000),
    "samples in an epoch": (epoch, 5000),
}


def measure(step):
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(timeit.repeat(step, "import gc; gc.enable()", number=1, repeat=5)), peak


def main():
    print(f"{'ten times the':26} {'sizes':>18}   {'time':^11}   {'memory':^11}")
    for name, (build, size) in CASES.items():
        figures = zip(*[measure(build(n)) for n in (size, 10 * size, 100 * size)], strict=True)
        growth = "   ".join(f"{b / a:5.1f} {c / b:5.1f}" for a, b, c in figures)
        print(f"{name:26} {f'{size} to {100 * size}':>18}   {growth}")


if __name__ == "__main__":
    main()
