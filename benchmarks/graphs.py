"""How the time and memory of a graph layer's forward and backward pass grow with the graph.

Each graph has 10 edges for each node, and 32 channels. The figures per edge should stay level.
"""

import timeit
import tracemalloc

import minitorch
from minitorch import gnn, nn

LAYERS = {
    "GCN": gnn.GCNConv(32, 32),
    "GAT": gnn.GATConv(32, 8, heads=4),
    "GraphSAGE, max": gnn.SAGEConv(32, 32, "max"),
    "GIN": gnn.GINConv(nn.Linear(32, 32)),
}


def measure(layer, edges):
    x = minitorch.randn(edges // 10, 32, requires_grad=True)
    edge_index = minitorch.randint(len(x), (2, edges))

    def step():
        layer(x, edge_index).sum().backward()

    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(timeit.repeat(step, number=1, repeat=3)), peak


def main(sizes=(10_000, 100_000, 1_000_000)):
    print("| layer | edges | µs per edge | bytes per edge |\n| --- | --- | --- | --- |")
    for name, layer in LAYERS.items():
        for edges in sizes:
            seconds, peak = measure(layer, edges)
            print(f"| {name} | {edges:,} | {seconds / edges * 1e6:.2f} | {peak / edges:.0f} |")


if __name__ == "__main__":
    main()
