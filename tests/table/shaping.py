"""Rows for views, indexing, writing in place and rearranging."""

import numpy as np
from hypothesis.extra.numpy import basic_indices
from numpy.lib.stride_tricks import sliding_window_view

from tests.table.elementwise import function, functional, method
from tests.table.row import INF, Row, f, i, ones, scalar

M = np.arange(6.0).reshape(2, 3)


def basic_index(d, x):
    """Integers, slices with positive steps, None and `...`."""
    index = d.draw(basic_indices(x.shape, allow_newaxis=True))
    index = index if isinstance(index, tuple) else (index,)
    return tuple(
        slice(k.start, k.stop, abs(k.step or 1)) if isinstance(k, slice) else k for k in index
    )


def assign(x, index, value):
    x = x.copy() if isinstance(x, np.ndarray) else x.clone()
    x[index] = value
    return x


def add_at(x, index, value):
    x = x.copy()
    np.add.at(x, index, value)
    return x


def along(index, dim):
    """The NumPy index that gather and scatter mean."""
    grids = list(np.indices(index.shape))
    grids[dim] = index
    return tuple(grids)


def gather_sample(d, distinct=False):
    x, dim = d.with_dim()
    shape = [d.int(1, n) for n in x.shape]
    if distinct:
        index = np.argsort(d.array(*x.shape), dim)[tuple(map(slice, shape))]
    else:
        shape[dim] = d.int(1, 5)
        index = d.indices(x.shape[dim], *shape)
    return x, dim, index


def with_source(d, x, dim, index):
    return x, dim, index, d.array(*index.shape)


def fitted(source, index):
    return source[tuple(map(slice, index.shape))] if isinstance(source, np.ndarray) else source


def write_through_views(t, x, y):
    x = x * 1
    row = x[0]
    x[:, 0] *= y[:2]
    x.T[1:].mul_(x.T[:-1] * 1)
    row += y
    return x, row


def flatten(x, start, end):
    return x.reshape(*x.shape[:start], -1, *x.shape[end + 1 :])


def pad(x, widths, mode):
    pairs = [(0, 0)] * (x.ndim - len(widths) // 2) + list(
        zip(widths[::2], widths[1::2], strict=True)
    )[::-1]
    mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    x = np.pad(x, np.maximum(pairs, 0), mode)
    return x[
        tuple(slice(max(-a, 0), n - max(-b, 0)) for (a, b), n in zip(pairs, x.shape, strict=True))
    ]


Row(
    "reshape",
    method("reshape"),
    np.reshape,
    lambda d: (x := d.any(), d.choice(x.shape[::-1], (-1,), (1, -1, 1))),
    edges=[(ones(0, 2), (2, 0)), (ones(1), ())],
    errors=[(RuntimeError, M, s) for s in [(4,), (-1, -1), (-1, 4), (-2, -3)]]
    + [(RuntimeError, ones(0), (0, -1)), (TypeError, M, (2.0, 3))],
)
Row("view", lambda t, x: x.contiguous().view(-1), np.ravel, lambda d: (d.any(),))
Row(
    "flatten",
    method("flatten"),
    flatten,
    lambda d: (d.any(3, 4), d.int(0, 1), d.int(1, 2)),
    edges=[(scalar(1), 0, 0)],
    errors=[(RuntimeError, M, 1, 0), (IndexError, M, 0, 2)],
)
Row(
    "unflatten",
    lambda t, x, sizes: x.unflatten(-2, sizes),
    lambda x, s: x.reshape(2, *s, 3),
    lambda d: (d.array(2, 6, 3), d.choice((2, 3), (-1, 2), (6,))),
    errors=[(RuntimeError, M, (3,))],
)
Row(
    "squeeze",
    lambda t, x, dim: (x.squeeze(), x.squeeze(dim)),
    lambda x, dim: (x.squeeze(), x.squeeze(dim) if x.shape[dim] == 1 else x),
    lambda d: d.with_dim(),
    errors=[(IndexError, M, 2)],
)
Row(
    "unsqueeze",
    method("unsqueeze"),
    np.expand_dims,
    lambda d: d.with_dim(),
    edges=[(scalar(1), -1), (M, 2), (M, -3)],
    errors=[(IndexError, M, 3)],
)
Row(
    "squeeze in place",
    lambda t, x: (x * 2).unsqueeze_(0).unsqueeze_(-1).squeeze_(0),
    lambda x: 2 * x[..., None],
    lambda d: (d.any(),),
)
Row(
    "permute",
    method("permute"),
    np.transpose,
    lambda d: (x := d.any(1, 4), d.order(x.ndim)),
    edges=[(scalar(1), ())],
    errors=[(RuntimeError, M, (0,)), (RuntimeError, M, (0, 0)), (IndexError, M, (0, 2))],
)
Row(
    "transpose",
    lambda t, x, a, b: (x.transpose(a, b), x.swapaxes(a, b), x.mT),
    lambda x, a, b: (x.swapaxes(a, b), x.swapaxes(a, b), x.mT),
    lambda d: (x := d.any(2), d.dim(x), d.dim(x)),
    errors=[(IndexError, M, 0, 2)],
)
Row(
    "t", method("t"), np.transpose, lambda d: (d.any(0, 2),), errors=[(RuntimeError, ones(1, 1, 1))]
)
Row(
    "movedim",
    method("movedim"),
    np.moveaxis,
    lambda d: (x := d.any(2, 4), d.order(x.ndim)[:2], d.order(x.ndim)[:2]),
    edges=[(M, 0, -1)],
    errors=[(RuntimeError, M, (0, 1), (0,))],
)
Row(
    "expand",
    lambda t, x, shape: (x.expand(shape), t.broadcast_to(x, shape)),
    lambda x, shape: (np.broadcast_to(x, shape),) * 2,
    lambda d: (d.array(*(s := d.broadcasting(2))[0]), np.broadcast_shapes(*s)),
    edges=[(ones(1), (0,))],
    errors=[(RuntimeError, M, (3,)), (RuntimeError, M, (4, 3)), (RuntimeError, M, (-1, 2, 3))],
)
Row(
    "unfold",
    method("unfold"),
    lambda x, dim, size, step: np.take(
        sliding_window_view(x, size, dim), range(0, x.shape[dim] - size + 1, step), dim % x.ndim
    ),
    lambda d: (d.array(5, 4), d.int(-2, 1), d.int(1, 4), d.int(1, 3)),
    errors=[(RuntimeError, M, 0, 3, 1), (RuntimeError, M, 0, 1, 0)],
)
Row(
    "diagonal",
    method("diagonal"),
    np.diagonal,
    lambda d: (x := d.any(2), d.int(-2, 2), *d.order(x.ndim)[:2]),
    edges=[(M, 7, 0, 1)],
    errors=[(RuntimeError, M, 0, 1, 1), (IndexError, ones(2), 0, 0, 1)],
)
Row(
    "diag",
    method("diag"),
    np.diag,
    lambda d: (d.any(1, 2), d.int(-1, 1)),
    errors=[(RuntimeError, ones(1, 1, 1), 0)],
)
Row(
    "triangles",
    lambda t, x, k: (x.tril(k), x.triu(k)),
    lambda x, k: (np.tril(x, k), np.triu(x, k)),
    lambda d: (d.any(2), d.int(-2, 2)),
    edges=[(INF * ones(2, 2), 0), (M > 1, 0)],
    errors=[(RuntimeError, ones(2), 0)],
)

Row(
    "basic index",
    lambda t, x, index: x[index],
    lambda x, index: x[index],
    lambda d: (x := d.any(), basic_index(d, x)),
    errors=[
        (IndexError, M, 2),
        (IndexError, M, (0, -4)),
        (IndexError, M, (0, 0, 0)),
        (IndexError, M, 0.5),
        (IndexError, scalar(1), 0),
        (ValueError, M, slice(None, None, -1)),
    ],
)
Row(
    "advanced index",
    lambda t, x, a, b: (
        x[a],
        x[:, a],
        x[a, b],
        x[a, :, b],
        x[1:, a, b],
        x[..., None, b],
        x[[0, 2, 0]],
    ),
    lambda x, a, b: (
        x[a],
        x[:, a],
        x[a, b],
        x[a, :, b],
        x[1:, a, b],
        x[..., None, b],
        x[[0, 2, 0]],
    ),
    lambda d: (
        d.array(3, 4, 3),
        *(d.indices(3, *s, low=-3) for s in d.choice([(2,), (2,)], [(4, 1), (3,)], [(1,), (2, 2)])),
    ),
    edges=[(ones(3, 3, 3), i(), i()), (ones(3, 3, 3), i(1, 1, 1), i(2, 2, 2))],
    errors=[
        (IndexError, ones(3, 3, 3), *pair)
        for pair in [(i(3), i(0)), (i(-4), i(0)), (i(0, 1), i(0, 1, 2)), (f(0), i(0))]
    ],
)
Row(
    "integers come first",
    lambda t, x, a: x[0, :, a],
    lambda x, a: x[0][:, a],
    lambda d: (d.array(2, 3, 4), d.indices(4, 2)),
)
Row(
    "boolean index",
    lambda t, x, m: (x[m], x[:, m[0]], x[True], x[m.any(1)], t.masked_select(x, m[..., None])),
    lambda x, m: (x[m], x[:, m[0]], x[True], x[m.any(1)], x[m].ravel()),
    lambda d: (d.array(3, 4, 2), d.mask(3, 4)),
    edges=[(ones(2, 2, 1), ones(2, 2) < 0)],
    errors=[(IndexError, ones(2, 2, 1), M > 0)],
    by_value=True,
)
Row(
    "select and narrow",
    lambda t, x, dim: (x.select(dim, -1), x.narrow(dim, -1, 1)),
    lambda x, dim: (x.take(-1, dim), x.take([-1], dim)),
    lambda d: d.with_dim(),
    errors=[(IndexError, M, 2)],
)
Row(
    "index_select",
    method("index_select"),
    lambda x, dim, index: x.take(index, dim),
    lambda d: (*(s := d.with_dim()), d.indices(s[0].shape[s[1]], 4)),
    edges=[(M, 1, i())],
    errors=[(IndexError, M, 0, i(2)), (IndexError, M, 0, i(-1)), (RuntimeError, M, 0, f(0))],
)
Row(
    "gather",
    method("gather"),
    lambda x, dim, index: x[along(index, dim)],
    gather_sample,
    errors=[
        (RuntimeError, M, 1, index) for index in (i([3]), i([-1]), i(0), i([0], [0], [0]), f([0]))
    ],
)
Row(
    "scatter",
    method("scatter"),
    lambda x, dim, index, src: assign(x, along(index, dim), fitted(src, index)),
    lambda d: with_source(d, *gather_sample(d, distinct=True)),
    edges=[(M, 1, i([0, 0]), 7.0)],
    errors=[
        (RuntimeError, M, 1, i([3]), M),
        (RuntimeError, M, 1, i([0, 1]), ones(1, 1)),
        (RuntimeError, M, 1, i([0]), i([0])),
    ],
)
Row(
    "scatter_add",
    method("scatter_add"),
    lambda x, dim, index, src: add_at(x, along(index, dim), fitted(src, index)),
    lambda d: (*(s := gather_sample(d)), d.array(*s[2].shape)),
    edges=[(i(0, 0), 0, i(1, 1), i(3, 4))],
)
Row(
    "index_add",
    lambda t, x, index, src: x.index_add(1, index, src, alpha=2),
    lambda x, index, src: add_at(x, (slice(None), index), 2 * src),
    lambda d: (d.array(2, 3), d.indices(3, n := d.int(1, 5)), d.array(2, n)),
    errors=[(IndexError, M, i(3), ones(2, 1)), (RuntimeError, M, i(0), ones(2, 2))],
)
Row(
    "assign to a slice",
    lambda t, x, index, v: assign(x, index, v),
    assign,
    lambda d: (x := d.any(), index := basic_index(d, x), d.array(*x[index].shape[d.int(0, 1) :])),
    edges=[(M, 0, 5.0), (M, 0, ones(1, 1, 3))],
    errors=[(RuntimeError, M, 0, ones(2))],
)
Row(
    "assign by index",
    lambda t, x, a, v: assign(x, (a, slice(None), a), v),
    lambda x, a, v: assign(x, (a, slice(None), a), v),
    lambda d: (
        d.array(3, 2, 3),
        d.rng.permutation(3)[:2],
        d.array(*d.choice((2, 2), (2,), (), (2, 1))),
    ),
    errors=[
        (RuntimeError, ones(3, 2, 3), i(0), ones(3)),
        (IndexError, ones(3, 2, 3), i(3), ones(2)),
    ],
)
Row(
    "assign by mask",
    lambda t, x, m, v: assign(x, m, v),
    assign,
    lambda d: (x := d.any(1), m := d.mask(*x.shape), d.choice(1.5, d.array(m.sum()))),
    by_value=True,
)
Row(
    "write through views",
    write_through_views,
    lambda x, y: (
        z := np.stack([x[:, 0] * y[:2], x[:, 1] * x[:, 0] * y[:2], x[:, 2] * x[:, 1]], 1)
        + [[1], [0]] * y,
        z[0],
    ),
    lambda d: (d.array(2, 3), d.array(3)),
)
Row(
    "copy_ and fill_",
    lambda t, x, y: ((x * 1).copy_(y), (x * 1).fill_(y.sum()), (x * 1).zero_()),
    lambda x, y: (0 * x + y, 0 * x + y.sum(), 0 * x),
    lambda d: (x := d.any(1), d.array(x.shape[-1])),
    errors=[(RuntimeError, M, ones(2))],
)

Row(
    "cat",
    lambda t, dim, *xs: t.cat(xs, dim),
    lambda dim, *xs: np.concatenate(xs, dim),
    lambda d: (d.choice(1, -1), *(d.array(2, d.int(1, 3)) for _ in range(d.int(1, 3)))),
    edges=[(0, M, ones(0, 3)), (0, i(1), f(2))],
    errors=[
        (ValueError, 0),
        (RuntimeError, 0, M, M.T),
        (RuntimeError, 0, M, M[0]),
        (RuntimeError, 0, scalar(1)),
        (IndexError, 2, M),
        (TypeError, 0, M, 1),
    ],
)
Row(
    "stack",
    lambda t, dim, *xs: t.stack(xs, dim),
    lambda dim, *xs: np.stack(xs, dim),
    lambda d: (d.choice(0, -1), x := d.any(), d.array(*x.shape)),
    errors=[(RuntimeError, 0), (RuntimeError, 0, M, M.T)],
)
Row(
    "split",
    method("split"),
    lambda x, n, dim: np.split(x, range(n, 5, n) if isinstance(n, int) else np.cumsum(n)[:-1], dim),
    lambda d: (d.array(5, 5), d.choice(2, 1, 7, [1, 0, 4]), d.int(-2, 1)),
    errors=[(RuntimeError, M, [1, 2], 0), (RuntimeError, M, 0, 0)],
)
Row(
    "chunk",
    method("chunk"),
    lambda x, n: np.split(x, range(-(-5 // n), 5, -(-5 // n))),
    lambda d: (d.array(5, 2), d.int(1, 6)),
    errors=[(RuntimeError, M, 0)],
)
Row("unbind", method("unbind"), lambda x, dim: list(np.moveaxis(x, dim, 0)), lambda d: d.with_dim())
Row(
    "repeat",
    method("repeat"),
    np.tile,
    lambda d: (d.any(0, 2), d.shape(2, 3)),
    edges=[(M, (0, 1)), (M, (1, 1))],
    errors=[(RuntimeError, M, (2,))],
)
Row("tile", method("tile"), np.tile, lambda d: (d.any(0, 2), d.shape(1, 3)))
Row(
    "repeat_interleave",
    method("repeat_interleave"),
    np.repeat,
    lambda d: (d.any(1), d.int(1, 3), d.choice(None, 0, -1)),
    edges=[(M, 0, 1)],
    errors=[(RuntimeError, M, -1, 0)],
)
Row(
    "repeat_interleave by counts",
    method("repeat_interleave"),
    np.repeat,
    lambda d: (d.array(2, 3), d.indices(3, 3), 1),
    errors=[(RuntimeError, M, i(1, 2), 1)],
    by_value=True,
)
Row(
    "flip",
    method("flip"),
    np.flip,
    lambda d: (x := d.any(1), d.dims(x)),
    edges=[(M, ()), (ones(0, 2), (0,))],
)
Row(
    "roll",
    method("roll"),
    np.roll,
    lambda d: (d.any(2), *d.choice((1,), (-2, 0), ((1, 5), (0, -1)))),
    edges=[(M, 0, 0)],
    errors=[(RuntimeError, M, (1, 1), 0)],
)
Row(
    "meshgrid",
    lambda t, x, y, order: t.meshgrid(x, y, indexing=order),
    lambda x, y, order: np.meshgrid(x, y, indexing=order),
    lambda d: (d.array(2), d.array(3), d.choice("ij", "xy")),
    errors=[(RuntimeError, M, M, "ij")],
)
Row(
    "pad",
    functional("pad"),
    pad,
    lambda d: (
        d.array(2, 1, 3, 4),
        tuple(d.int(0, 2) for _ in range(4)),
        d.choice("constant", "reflect", "replicate", "circular"),
    ),
    edges=[(M, (-1, 2), "constant"), (M, (0, 0), "constant"), (M[None], (2, -1), "reflect")],
    errors=[
        (RuntimeError, M, (1,), "constant"),
        (RuntimeError, M, (3, 0), "reflect"),
        (NotImplementedError, M, (1, 1), "mirror"),
    ],
)
Row(
    "nonzero",
    lambda t, x: (x.nonzero(), *t.where(x != 0)),
    lambda x: (np.argwhere(x), *x.nonzero()),
    lambda d: (d.indices(2, *d.shape(1)),),
    edges=[(0 * M,), (ones(0, 2),)],
    by_value=True,
)
Row("like", function("ones_like"), np.ones_like, lambda d: (d.any(),), edges=[(i(1),), (M > 1,)])
