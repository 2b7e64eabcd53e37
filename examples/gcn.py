"""Train a graph convolutional network to tell the topics of papers from their words and citations.

    python examples/gcn.py --data cora.tgz

It sees the whole graph, but the topics of only 20 papers of each class. The model and its settings
are those of Kipf and Welling (2017); the papers to train and test on are drawn at random.

Cora is by McCallum et al. Get it from https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz
"""

import argparse
from pathlib import Path

from tqdm import trange

import minitorch
from minitorch import Tensor, gnn, nn
from minitorch.nn import functional as F


class GCN(nn.Module):
    """Two layers, so that each paper hears from those up to two citations away."""

    def __init__(self, words: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.first = gnn.GCNConv(words, hidden)
        self.second = gnn.GCNConv(hidden, classes)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.first(self.dropout(x), edge_index).relu()  # (papers, hidden)
        return self.second(self.dropout(x), edge_index)  # (papers, classes)


def split(y: Tensor, labels: int) -> tuple[Tensor, Tensor]:
    """Draw `labels` nodes of each class to train on. Return those and the rest."""
    order = minitorch.randperm(len(y))
    members = F.one_hot(y[order])  # (nodes, classes)
    rank = (members.cumsum(0) * members).sum(1)  # each node is the nth of its class
    return order[rank <= labels], order[rank > labels]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="cora.tgz", help="the archive or its folder")
    parser.add_argument("--labels", type=int, default=20, help="labelled nodes for each class")
    parser.add_argument("--test-nodes", type=int, default=1000)
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if min(args.labels, args.test_nodes, args.epochs) < 1:
        parser.error("--labels, --test-nodes and --epochs must be at least 1")

    minitorch.manual_seed(args.seed)
    try:
        graph = gnn.read_cora(args.data)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from None
    graph.x = F.normalize(graph.x, p=1)  # each paper's words add up to 1
    train, rest = split(graph.y, args.labels)
    if len(rest) < args.test_nodes:
        parser.error(f"--test-nodes is {args.test_nodes}, but only {len(rest)} nodes are left")
    test = rest[minitorch.randperm(len(rest))[: args.test_nodes]]

    graph = graph.to(args.device)
    model = GCN(graph.num_node_features, 16, len(graph.classes)).to(args.device)
    optimizer = minitorch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    bar = trange(args.epochs, desc="training", unit="epoch")
    for _ in bar:
        loss = F.cross_entropy(model(graph.x, graph.edge_index)[train], graph.y[train])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)

    model.eval()
    with minitorch.no_grad():
        predicted = model(graph.x, graph.edge_index).argmax(dim=1)
    print(f"test accuracy: {minitorch.metrics.accuracy(predicted[test], graph.y[test]):.2%}")


if __name__ == "__main__":
    main()
