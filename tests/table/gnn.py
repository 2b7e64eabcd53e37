"""Rows for reductions over groups of rows, which graph layers are made of."""

import numpy as np

import minitorch
from minitorch import gnn
from tests.table.row import INF, NAN, Row, f, i, ones


def scatter_max(t, x, index, groups):
    if t is minitorch:
        return gnn.scatter(x, index, dim_size=groups, reduce="max")
    index = index.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
    zeros = x.new_zeros(groups, *x.shape[1:])
    return zeros.scatter_reduce(0, index, x, "amax", include_self=False)


def group_max(x, index, groups):
    empty = np.zeros(x.shape[1:])
    return np.array([x[index == g].max(0) if g in index else empty for g in range(groups)])


def sample(d):
    rows, groups = d.int(1, 6), d.int(1, 4)
    return d.array(rows, *d.shape(0, 2)), d.indices(groups, rows), groups


Row(
    "scatter max",
    scatter_max,
    group_max,
    sample,
    edges=[
        (f(7, 7, 1, -4, -4, -4), i(0, 0, 0, 2, 2, 2), 4),
        (f(1, INF, -INF, -3), i(0, 0, 1, 1), 2),
        (f(1, NAN, 3, 2), i(0, 0, 0, 1), 2),
        (ones(0, 3), i(), 2),
    ],
    errors=[(RuntimeError, ones(2), f(0, 1), 2)],
    by_value=True,
)
