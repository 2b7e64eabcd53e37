"""Graph layers against their formulas on dense matrices, and graphs in batches."""

import math
import tracemalloc

import numpy as np
import pytest

import minitorch
from minitorch import gnn, nn, tensor
from minitorch.autograd import gradcheck, gradgradcheck
from minitorch.testing import assert_close
from minitorch.utils.data import DataLoader

N = 5
GRAPHS = {
    "directed, with an isolated node": [(0, 1), (1, 0), (2, 1), (3, 1), (1, 2)],
    "loops and repeats": [(0, 0), (0, 1), (0, 1), (2, 1), (1, 1), (1, 1), (4, 3)],
    "no edges": [],
}
LAYERS = {
    "gcn": lambda: gnn.GCNConv(3, 2),
    "gcn, no loops": lambda: gnn.GCNConv(3, 2, add_self_loops=False, bias=False),
    "gcn, plain sum": lambda: gnn.GCNConv(3, 2, normalize=False),
    "gat": lambda: gnn.GATConv(3, 2, heads=3),
    "gat, averaged": lambda: gnn.GATConv(3, 2, 2, False, 0.1, add_self_loops=False),
    "sage": lambda: gnn.SAGEConv(3, 2),
    "sage, max": lambda: gnn.SAGEConv(3, 2, "max", normalize=True),
    "sage, sum": lambda: gnn.SAGEConv(3, 2, "add", root_weight=False, bias=False),
    "gin": lambda: gnn.GINConv(nn.Linear(3, 2), eps=0.3),
    "gin, trained": lambda: gnn.GINConv(nn.Linear(3, 2), train_eps=True),
}
POOLS = {gnn.global_add_pool: np.sum, gnn.global_mean_pool: np.mean, gnn.global_max_pool: np.max}
every_graph = pytest.mark.parametrize("pairs", GRAPHS.values(), ids=GRAPHS)
every_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)


def edges(pairs, device="cpu"):
    return tensor(pairs, dtype=minitorch.long, device=device).view(len(pairs), 2).T


def array(x):
    return x.detach().cpu().numpy()


def randn(*shape, device="cpu"):
    return minitorch.randn(*shape, dtype=minitorch.float64).to(device).requires_grad_()


def scrambled(layer, device="cpu"):
    """With no parameter left at 0 or 1, where a mistake would not show."""
    for parameter in layer.double().parameters():
        nn.init.normal_(parameter)
    return layer.to(device)


def close(got, want):
    np.testing.assert_allclose(array(got), want, rtol=1e-9, atol=1e-12, strict=True)


def adjacency(pairs, weights=None):
    """A[i, j] is the weight of the edges from j to i."""
    A = np.zeros((N, N))
    for e, (j, i) in enumerate(pairs):
        A[i, j] += 1 if weights is None else weights[e]
    return A


def dense_gcn(A, x, p):
    scale = np.array([d**-0.5 if d else 0 for d in A.sum(1)])
    return scale[:, None] * A * scale @ x @ p["lin.weight"].T + p.get("bias", 0)


def dense(layer, x, A):
    p = {name: array(value) for name, value in layer.state_dict().items()}
    if getattr(layer, "add_self_loops", False):
        np.fill_diagonal(A, 1)
    if isinstance(layer, gnn.GCNConv):
        return dense_gcn(A, x, p) if layer.normalize else A @ x @ p["lin.weight"].T + p["bias"]
    if isinstance(layer, gnn.GINConv):
        return ((1 + p["eps"]) * x + A @ x) @ p["nn.weight"].T + p["nn.bias"]
    if isinstance(layer, gnn.SAGEConv):
        near = {
            "add": A @ x,
            "mean": A @ x / A.sum(1, keepdims=True).clip(1),
            "max": np.array([x[row > 0].max(0) if row.any() else np.zeros(3) for row in A]),
        }[layer.aggr]
        out = near @ p["lin_l.weight"].T + p.get("lin_l.bias", 0)
        out = out + x @ p.get("lin_r.weight", np.zeros((2, 3))).T
        return out / np.linalg.norm(out, axis=1, keepdims=True) if layer.normalize else out
    heads = []
    for k, h in enumerate(np.split(x @ p["lin.weight"].T, layer.heads, axis=1)):
        scores = (h @ p["att_dst"][0, k])[:, None] + h @ p["att_src"][0, k]
        weights = A * np.exp(np.maximum(scores, layer.negative_slope * scores))
        heads.append(weights / weights.sum(1, keepdims=True).clip(1e-300) @ h)
    return (np.hstack(heads) if layer.concat else np.mean(heads, 0)) + p["bias"]


@every_graph
@every_layer
def test_layers_match_dense_formulas(make, pairs, device):
    layer, x = scrambled(make(), device), randn(N, 3, device=device)
    out = layer(x, edges(pairs, device))
    close(out, dense(layer, array(x), adjacency(pairs)))
    out.sum().backward()
    assert all(p.grad.isfinite().all() for p in (x, *layer.parameters()))


@every_layer
def test_gradients_of_layers(make):
    layer, edge_index = scrambled(make()), edges(GRAPHS["loops and repeats"])
    assert gradcheck(lambda x, *_: layer(x, edge_index), (randn(N, 3), *layer.parameters()))


def test_second_derivatives_through_attention():
    layer, edge_index = scrambled(gnn.GATConv(1, 1)), edges(GRAPHS["loops and repeats"])
    assert gradgradcheck(lambda x: layer(x, edge_index), randn(N, 1))


def test_gcn_with_weights(device):
    pairs = [(0, 0), (0, 1), (0, 1), (2, 1), (4, 3)]
    layer, x = scrambled(gnn.GCNConv(3, 2), device), randn(N, 3, device=device)
    w = tensor([3, 0.5, 2, 0.1, 1], dtype=x.dtype, device=device, requires_grad=True)
    A = adjacency(pairs, array(w)) + np.diag([0, 1, 1, 1, 1])  # node 0 keeps its own loop
    p = {name: array(value) for name, value in layer.state_dict().items()}
    close(layer(x, edges(pairs, device), w), dense_gcn(A, array(x), p))
    assert gradcheck(lambda w: layer(x, edges(pairs, device), w), w)
    with pytest.raises(ValueError, match=r"edge_weight must have shape \(5,\)"):
        layer(x, edges(pairs, device), w[:, None])


def test_gcn_takes_negative_weights_but_no_negative_degree(device):
    x, index = minitorch.ones(3, 2, device=device), minitorch.tensor([[0, 2], [1, 1]]).to(device)
    conv, w = gnn.GCNConv(2, 2).to(device), x.new_tensor([-0.5, -0.25])
    assert_close(conv(x, index, w)[1], conv.lin(x[0]) * (-0.75 / 0.25**0.5 + 1 / 0.25))
    with pytest.raises(ValueError, match=r"into node 1 add up to -0\.5"):
        conv(x, index, 2 * w)
    assert gnn.GCNConv(2, 2, normalize=False).to(device)(x, index, 2 * w).isfinite().all()


def test_attention_weights_and_their_dropout(device):
    layer, x = gnn.GATConv(3, 2, 4, dropout=0.5).to(device), minitorch.randn(3, 3, device=device)
    given = edges([(0, 0), (0, 1), (2, 1)], device)
    _, (_, dropped) = layer(x, given, return_attention_weights=True)
    _, (used, alpha) = layer.eval()(x, given, return_attention_weights=True)
    assert used.T.tolist() == [[0, 1], [2, 1], [0, 0], [1, 1], [2, 2]]
    assert_close(gnn.scatter(alpha, used[1]), alpha.new_ones(3, 4))
    assert set((dropped / alpha).flatten().tolist()) == {0, 2}


@every_layer
@pytest.mark.parametrize("nodes", [0, N])
def test_half_precision_and_graphs_of_no_nodes(make, nodes, device):
    layer, x = make().to(device), minitorch.randn(nodes, 3, device=device)
    edge_index = edges(GRAPHS["loops and repeats"] if nodes else [], device).int()
    want = layer(x, edge_index)
    assert len(want) == nodes
    assert_close(layer.half()(x.half(), edge_index), want.half(), atol=1e-2, rtol=1e-2)


def test_half_precision_counts_past_2048(device):
    x = minitorch.full((70_000, 1), 2.0, dtype=minitorch.half, device=device)
    assert gnn.global_mean_pool(x, None).tolist() == [[2]]


@pytest.mark.gpu("simulated")
@every_layer
def test_a_layer_waits_for_the_gpu_once(make, last_gpu, gpu_stats):
    layer, x = scrambled(make(), last_gpu), randn(N, 3, device=last_gpu)
    edge_index = edges(GRAPHS["loops and repeats"], last_gpu)
    gpu_stats.clear()
    layer(x, edge_index).sum().backward()
    assert gpu_stats["d2h"] == 1


@pytest.mark.gpu("simulated")
@pytest.mark.parametrize("name", ["GraphNorm", *(pool.__name__ for pool in POOLS)])
def test_pools_and_norms_wait_once(name, last_gpu, gpu_stats):
    call = scrambled(gnn.GraphNorm(3), last_gpu) if name == "GraphNorm" else getattr(gnn, name)
    x, batch = randn(3, 3, device=last_gpu), tensor([0, 0, 1], device=last_gpu)
    gpu_stats.clear()
    call(x, batch).sum().backward()
    assert gpu_stats["d2h"] == 1


@every_layer
def test_memory_grows_with_the_edges(make):
    nodes = 10_000  # a matrix of nodes by nodes would take 100 MB, even of bools
    layer, x = make(), minitorch.randn(nodes, 3, requires_grad=True)
    edge_index = minitorch.randint(nodes, (2, nodes))
    tracemalloc.start()
    try:
        layer(x, edge_index).sum().backward()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_changing_the_edges_afterwards_does_not_change_the_gradient():
    x, edge_index = randn(3, 1), edges([(0, 1)])
    out = gnn.MessagePassing().propagate(edge_index, x=x)
    edge_index.fill_(2)
    out[1].sum().backward()
    assert x.grad.tolist() == [[1], [0], [0]]


@every_layer
def test_layers_refuse_bad_graphs(make, device):
    layer, x = make().to(device), minitorch.ones(N, 3, device=device)
    for error, words, features, edge_index in [
        (IndexError, "node 5, which does not exist", x, edges([(0, 5)], device)),
        (IndexError, "node -1, which does not exist", x, edges([(-1, 0)], device)),
        (ValueError, r"not \(3, 2\); transpose", x, edges([(0, 1)] * 3, device).T),
        (RuntimeError, "must hold integers", x, edges([(0, 1)], device).float()),
        (TypeError, "must be a Tensor, not list", x, [[0], [1]]),
        (TypeError, "one Tensor", (x, x), edges([(0, 1)], device)),
        (ValueError, r"\(nodes, channels\)", x[None], edges([(0, 0)], device)),
        (RuntimeError, "whole graph", x, edges([(0, 1)], "cuda" if device == "cpu" else "cpu")),
    ]:
        with pytest.raises(error, match=words):
            layer(features, edge_index)


class Differences(gnn.MessagePassing):
    def message(self, x_i, x_j, length, index, size_i):
        return (x_j - x_i) * gnn.softmax(length, index, num_nodes=size_i)

    def update(self, arrived, offset):
        return arrived + offset


@pytest.mark.parametrize("aggr, middle", [("sum", 3.5), ("mean", 1.75), ("max", 4)])
def test_a_layer_of_ones_own(aggr, middle, device):
    x, edge_index = tensor([1.0, 2, 10], device=device), edges([(0, 1), (2, 1), (2, 0)], device)
    out = Differences(aggr).propagate(edge_index, x=x, length=x.new_zeros(3), offset=100)
    assert out.tolist() == [109, 100 + middle, 100]


def test_messages_from_edges_alone_need_a_size():
    class Weights(gnn.MessagePassing):
        def message(self, w):
            return w

    assert Weights().propagate(edges([(0, 1)]), (3, 3), w=tensor([7.0])).tolist() == [0, 7, 0]
    with pytest.raises(ValueError, match="size="):
        Weights().propagate(edges([(0, 1)]), w=tensor([7.0]))
    with pytest.raises(ValueError, match="expected 1 rows"):
        Weights().propagate(edges([(0, 1)]), (3, 3), w=tensor([7.0, 8.0]))


def test_what_is_not_supported_is_refused():
    x, edge_index = minitorch.ones(2, 1), edges([(0, 1)])
    with pytest.raises(ValueError, match="'median'"):
        gnn.MessagePassing("median")
    with pytest.raises(TypeError, match="aggregate"):
        type("Own", (gnn.MessagePassing,), {"aggregate": sum})()
    with pytest.raises(TypeError, match="got norm"):
        gnn.MessagePassing().propagate(edge_index, x=x, norm=x)
    with pytest.raises(TypeError, match="bipartite"):
        gnn.MessagePassing().propagate(edge_index, x=(x, x))
    with pytest.raises(ValueError, match=r"\[2, 3\]"):
        gnn.MessagePassing().propagate(edge_index, (2, 3), x=x)


def test_edge_softmax(device):
    scores = tensor([1e4, -1e4, 1e4, -math.inf, -math.inf, 5], device=device, requires_grad=True)
    index = tensor([0, 1, 0, 0, 2, 4], device=device)
    out = gnn.softmax(scores, index)
    assert out.tolist() == [0.5, 1, 0.5, 0, 0, 1]
    out[0].backward()
    assert scores.grad.tolist() == [0.25, 0, -0.25, 0, 0, 0]
    assert gradcheck(lambda x: gnn.softmax(x, index), randn(6, 2, device=device))


def test_degrees_loops_and_both_directions(device):
    edge_index = edges([(2, 0), (0, 2), (2, 1), (1, 1)], device)
    assert_close(gnn.degree(edge_index[1], 4).cpu(), tensor([1.0, 2, 1, 0]))
    assert gnn.to_undirected(edge_index).T.tolist() == [[0, 2], [1, 1], [1, 2], [2, 0], [2, 1]]
    assert gnn.to_undirected(edges([], device)).shape == (2, 0)
    assert gnn.add_self_loops(edge_index[:, :1])[0].tolist() == [[2, 0, 1, 2], [0, 0, 1, 2]]


@pytest.mark.parametrize("pool", POOLS)
def test_pooling(pool, device):
    x, batch = randn(N, 2, device=device), tensor([2, 0, 0, 2, 2], device=device)
    first, third = (POOLS[pool](array(x)[array(batch) == g], axis=0) for g in (0, 2))
    close(pool(x, batch), np.array([first, [0, 0], third]))
    close(pool(x, batch, 4)[3], np.zeros(2))
    close(pool(x, None), POOLS[pool](array(x), axis=0, keepdims=True))
    assert gradcheck(lambda x: pool(x, batch), x)
    with pytest.raises(IndexError, match="graph 2, which does not exist"):
        pool(x, batch, 2)
    with pytest.raises(ValueError, match="expected 4 rows"):
        pool(x, batch[:4])


def test_graph_norm(device):
    norm, x = scrambled(gnn.GraphNorm(2), device), randn(N, 2, device=device)
    batch = tensor([0, 0, 0, 0, 1], device=device)
    for part in (slice(0, 4), slice(4, 5)):
        c = array(x)[part] - array(norm.mean_scale) * array(x)[part].mean(0)
        want = array(norm.weight) * c / np.sqrt((c**2).mean(0) + 1e-5) + array(norm.bias)
        close(norm(x, batch)[part], want)
        close(norm(x[part]), want)
    assert gradcheck(lambda x, *_: norm(x, batch), (x, *norm.parameters()))
    with pytest.raises(ValueError, match=r"\(nodes, 2\)"):
        norm(x[:, :1])


def some_graphs():
    return [
        gnn.Data(randn(n, 3), edges(pairs), minitorch.ones(len(pairs), 4), y=n, name=f"of {n}")
        for n, pairs in [(3, [(0, 1), (2, 1)]), (1, []), (2, [(1, 0)]), (0, [])]
    ]


def test_a_batch_joins_its_graphs(device):
    graphs = some_graphs()
    for graph in graphs:
        graph.score, graph.root_index = tensor(0.5), minitorch.zeros(graph.num_nodes).long()[:1]
    batch = gnn.Batch.from_data_list([graph.to(device) for graph in graphs])
    assert (batch.num_graphs, batch.num_nodes, batch.num_edges) == (4, 6, 3)
    assert batch.edge_index.T.tolist() == [[0, 1], [2, 1], [5, 4]]
    assert (batch.batch.tolist(), batch.ptr.tolist()) == ([0, 0, 0, 1, 2, 2], [0, 3, 4, 6, 6])
    assert (batch.y.tolist(), batch.name[2]) == ([3, 1, 2, 0], "of 2")
    assert (batch.score.tolist(), batch.root_index.tolist()) == ([0.5] * 4, [0, 3, 4])
    assert {x.device.type for x in batch.to_dict().values() if minitorch.is_tensor(x)} == {device}
    assert repr(batch).startswith("Batch(x=[6, 3], edge_index=[2, 3], edge_attr=[3, 4], y=[4]")
    assert graphs[2].edge_index.tolist() == [[1], [0]] and not graphs[2].x.is_cuda


@every_layer
def test_a_batch_gives_what_its_graphs_give_alone(make):
    layer, graphs = scrambled(make()), some_graphs()
    (batch,) = DataLoader(graphs, batch_size=4, collate_fn=gnn.Batch.from_data_list)
    alone = [gnn.global_max_pool(layer(g.x, g.edge_index), g.batch) for g in graphs]
    together = gnn.global_max_pool(layer(batch.x, batch.edge_index), batch.batch, batch.num_graphs)
    assert_close(together, minitorch.cat(alone))


def test_graphs_without_features():
    graph = gnn.Data(edge_index=edges([(0, 1)]), num_nodes=3)
    assert gnn.Batch.from_data_list([graph, graph]).edge_index.tolist() == [[0, 3], [1, 4]]
    assert graph.num_node_features == 0
    with pytest.raises(ValueError, match="x or num_nodes"):
        gnn.Data(edge_index=edges([(0, 1)]))


def test_graphs_whose_parts_do_not_fit():
    x = minitorch.ones(2, 1)
    with pytest.raises(IndexError, match="node 2, which does not exist"):
        gnn.Data(x, edges([(0, 2)]))
    with pytest.raises(ValueError, match="2 rows for 1 edges"):
        gnn.Data(x, edges([(0, 1)]), x)
    with pytest.raises(ValueError, match="num_nodes is 3"):
        gnn.Data(x, num_nodes=3)
    with pytest.raises(ValueError, match="no graphs"):
        gnn.Batch.from_data_list([])
    with pytest.raises(ValueError, match="a batch already"):
        gnn.Batch.from_data_list([gnn.Batch.from_data_list(some_graphs())])


@pytest.mark.parametrize(
    "name, value, error, words",
    [
        ("edge_index", edges([(0, 1), (0, 3)]), IndexError, "in graph 0, .* node 3"),
        ("y", None, ValueError, "only one of graphs 0 and 1 has y"),
        ("x", minitorch.ones(3, 7), RuntimeError, "x cannot be joined"),
    ],
)
def test_graphs_that_do_not_join(name, value, error, words):
    graphs = some_graphs()
    setattr(graphs[0], name, value)
    with pytest.raises(error, match=words):
        gnn.Batch.from_data_list(graphs)
