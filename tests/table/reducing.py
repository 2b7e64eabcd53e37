"""Rows for reductions, sorting, products and linear algebra."""

import numpy as np

from tests.table.elementwise import function, method
from tests.table.row import INF, NAN, Row, f, i, ones, scalar

M = np.arange(6.0).reshape(2, 3)
TIES = f([1, 7, 7], [4, 4, 4])
NANS = f([1, NAN, 3], [INF, -INF, 0])
BAD_DIMS = [(IndexError, M, 2, False), (RuntimeError, M, (0, 0), False)]


def over_dims(d, **domain):
    x = d.any(1, **domain)
    return x, d.dims(x), d.flag()


def over_dim(d):
    return *d.with_dim(), d.flag()


def numpy(function, **options):
    return lambda x, dim, keep: function(x, dim if x.ndim else None, keepdims=keep, **options)


def logsumexp(x, axis, keepdims):
    return np.log(np.exp(x.astype(np.longdouble)).sum(axis, keepdims=keepdims)).astype(float)


def log_softmax(x, dim):
    return x - logsumexp(x, dim if x.ndim else None, True)


def found(x, dim, indices, keep=True):
    pair = np.take_along_axis(x, indices, dim), indices
    return pair if keep else [each.squeeze(dim) for each in pair]


def argsort(x, dim, descending):
    key = np.nan_to_num(x, nan=1e300, posinf=1e200, neginf=-1e200)
    return np.argsort(-key if descending else key, dim, stable=True)


def median(x, dim, keep):
    middle = np.argsort(x, dim, stable=True).take([(x.shape[dim] - 1) // 2], dim)
    nans = np.isnan(x)
    return found(
        x,
        dim,
        np.where(nans.any(dim, keepdims=True), nans.argmax(dim, keepdims=True), middle),
        keep,
    )


def unique(x, dim):
    values, inverse, counts = np.unique(x, False, True, True, dim)
    return values, inverse if dim is None else inverse.ravel(), counts


def matmul_sample(d):
    (left, right), (n, k, m) = d.broadcasting(2), d.shape(3, 3)
    return d.array(*d.choice((*left, n, k), (k,))), d.array(*d.choice((*right, k, m), (k,), (k, m)))


def einsum_sample(d):
    equation = d.choice(
        "ij,jk->ik",
        "ij,jk",
        "bij,bjk->bik",
        "ii->i",
        "ii",
        "ij->",
        "i,j->ij",
        "i,i",
        "ji",
        "...ij,...j->...i",
        "ij,jk,kb->ib",
        "ibi,bk->k",
        "bik,jk->jb",
        "...i->...",
        "bi,ijk,bj->bk",
    )
    size = dict(zip("ijkb", d.shape(4, 4), strict=True)) | {"_": 2}
    terms = equation.split("->")[0].replace("...", "_").split(",")
    return equation, *(d.array(*[size[c] for c in term]) for term in terms)


def invertible(d, *batch):
    n = d.choice(3, 2, 1)
    return d.array(*batch, n, n, low=-1, high=1) + 3 * np.eye(n)


def solve_sample(d):
    a = invertible(d, *d.shape(0, 1))
    return a, d.array(*d.choice(a.shape[-1:], (a.shape[-1], 5), (2, 1, a.shape[-1], 5)))


Row(
    "sum",
    method("sum"),
    numpy(np.sum),
    over_dims,
    errors=BAD_DIMS,
    edges=[
        (ones(0, 2), 0, False),
        (scalar(2), 0, True),
        (M > 1, 1, False),
        (NANS, 1, False),
        (M, None, True),
    ],
)
Row(
    "mean",
    method("mean"),
    numpy(np.mean),
    over_dims,
    errors=[*BAD_DIMS, (RuntimeError, i(1), 0, False)],
    edges=[(ones(0, 2), 0, False), (scalar(2), -1, False)],
)
Row(
    "whole reductions",
    lambda t, x: (x.sum(), x.mean(), x.prod(), x.max(), x.min(), x.argmax(), x.argmin(), x.norm()),
    lambda x: (
        x.sum(),
        x.mean(),
        x.prod(),
        x.max(),
        x.min(),
        x.argmax(),
        x.argmin(),
        np.linalg.norm(x),
    ),
    lambda d: (d.any(0, 2),),
    edges=[(TIES,), (0 * M,), (M,)],
    errors=[(RuntimeError, ones(0))],
)
Row(
    "sum_to_size",
    method("sum_to_size"),
    lambda x, s: x.sum((0, 2), keepdims=True)[0],
    lambda d: (d.array(2, 3, 4), (3, 1)),
    errors=[(RuntimeError, M, (2,))],
)
for name in ("var", "std"):
    Row(
        name,
        lambda t, x, dim, keep, c, name=name: getattr(x, name)(dim, correction=c, keepdim=keep),
        lambda x, dim, keep, c, name=name: getattr(x, name)(dim, ddof=c, keepdims=keep),
        lambda d: (x := d.array(3, 4, 3), d.dims(x), d.flag(), d.int(0, 1)),
        edges=[(TIES, 1, False, 1)],
        errors=[(RuntimeError, i(1, 2), 0, False, 1)],
    )
for name in ("amax", "amin"):
    Row(
        name,
        method(name),
        numpy(getattr(np, name)),
        over_dims,
        errors=[*BAD_DIMS, (IndexError, ones(0, 2), 0, False)],
        edges=[
            (TIES, 1, False),
            (TIES, (0, 1), True),
            (scalar(2), 0, False),
            (ones(0, 2), 1, False),
            (i(1, 2), 0, False),
        ],
    )
for name in ("all", "any"):
    Row(
        name,
        method(name),
        numpy(getattr(np, name)),
        lambda d: (x := d.mask(*d.shape(1)), d.dims(x), d.flag()),
        edges=[(ones(0, 2), 0, False), (M, 1, True)],
    )
Row(
    "prod",
    method("prod"),
    numpy(np.prod),
    over_dim,
    edges=[
        (f([2, 0, 3], [0, 5, 0]), 1, False),
        (ones(0, 2), 0, True),
        (scalar(2), 0, False),
        (i(2, 3), 0, False),
    ],
)
Row(
    "logsumexp",
    method("logsumexp"),
    numpy(logsumexp),
    over_dims,
    edges=[
        (f([800, -400], [-900, -900], [-INF, 1]), 1, False),
        (scalar(2), 0, False),
        (ones(0, 2), 0, False),
        (i(1, 2), 0, False),
    ],
)
for name in ("cumsum", "cumprod"):
    Row(
        name,
        method(name),
        lambda x, dim, name=name: getattr(np, name)(x, dim).reshape(x.shape),
        lambda d: d.with_dim(),
        edges=[(f(2, 0, 3, 0, 5), 0), (ones(0, 2), 0), (scalar(2), 0), (M > 1, 1)],
        errors=[(IndexError, M, 2)],
    )
SCORES = [(f([800, -400], [-900, -900], [-INF, 1]), 1), (ones(0, 2), 0), (scalar(2), 0)]
Row(
    "softmax",
    method("softmax"),
    lambda x, dim: np.exp(log_softmax(x, dim)),
    lambda d: d.with_dim(),
    edges=SCORES,
    errors=[(IndexError, M, 2), (RuntimeError, i(1), 0)],
)
Row("log_softmax", method("log_softmax"), log_softmax, lambda d: d.with_dim(), edges=SCORES)

for name in ("max", "min"):
    Row(
        name,
        method(name),
        lambda x, dim, keep, name=name: found(
            x, dim, getattr(x, "arg" + name)(dim, keepdims=True), keep
        ),
        over_dim,
        edges=[(TIES, 1, False), (NANS, 1, True), (ones(0, 2), 1, False)],
        errors=[(IndexError, ones(0, 2), 0, False)],
    )
Row(
    "sort",
    lambda t, x, dim, down: x.sort(dim=dim, descending=down, stable=True),
    lambda x, dim, down: found(x, dim, argsort(x, dim, down)),
    lambda d: (*d.with_dim(), d.flag()),
    edges=[(x, 1, down) for x in (TIES, NANS, ones(2, 0)) for down in (False, True)],
)
Row(
    "topk",
    method("topk"),
    lambda x, k, dim, largest: found(x, dim, argsort(x, dim, largest).take(range(k), dim)),
    lambda d: (d.array(3, 4), d.int(0, 3), d.int(-2, 1), d.flag()),
    edges=[(NANS, 2, 1, True)],
    errors=[(RuntimeError, M, 4, 1, True)],
    half=False,
)
Row("median", method("median"), median, over_dim, edges=[(TIES, 1, False), (NANS, 1, False)])
Row(
    "whole median",
    method("median"),
    lambda x: np.sort(x, None)[(x.size - 1) // 2],
    lambda d: (d.any(),),
    edges=[(TIES,), (f(1, 2),)],
    by_value=True,
)
Row(
    "unique",
    lambda t, x, dim: t.unique(x, return_inverse=True, return_counts=True, dim=dim),
    unique,
    lambda d: (d.indices(2, 4, 3), d.choice(None, 0, 1)),
    edges=[(i(), None)],
    by_value=True,
)
Row(
    "bincount",
    lambda t, x, w, n: t.bincount(x, None if w is None else w.detach(), n),
    np.bincount,
    lambda d: (d.indices(4, 6), d.maybe(6), d.int(0, 6)),
    edges=[(i(), None, 2)],
    errors=[(RuntimeError, i(-1), None, 0), (RuntimeError, f(1), None, 0)],
    derivatives=0,
    by_value=True,
    half=False,
)

Row(
    "matmul",
    lambda t, x, y: x @ y,
    np.matmul,
    matmul_sample,
    edges=[(ones(2, 0), ones(0, 3)), (ones(0, 2, 3), M.T), (i([1, 2]), i(3, 4))],
    errors=[
        (RuntimeError, M, M),
        (RuntimeError, M, scalar(1)),
        (RuntimeError, M, i(1, 2, 3)),
        (RuntimeError, ones(2, 1, 1), ones(3, 1, 1)),
    ],
)
for name, reference, left, right in [
    ("mm", np.matmul, (2, 3), (3, 4)),
    ("bmm", np.matmul, (2, 1, 3), (2, 3, 4)),
    ("mv", np.matmul, (2, 3), (3,)),
    ("dot", np.dot, (3,), (3,)),
    ("outer", np.outer, (2,), (3,)),
]:
    Row(
        name,
        function(name),
        reference,
        lambda d, a=left, b=right: (d.array(*a), d.array(*b)),
        errors=[(RuntimeError, ones(1, *left), ones(*right))],
    )
Row(
    "trace", function("trace"), np.trace, lambda d: (d.any(2, 2),), errors=[(RuntimeError, ones(2))]
)
Row(
    "einsum",
    function("einsum"),
    np.einsum,
    einsum_sample,
    edges=[
        ("ij,ij->j", M, ones(1, 3)),
        ("i,->i", f(1, 2), scalar(3)),
        ("...i,...i->...", ones(2, 1, 3), M),
        ("ij,jk", ones(2, 0), ones(0, 2)),
    ],
    errors=[
        (RuntimeError, *args)
        for args in [
            ("ij,jk", M, M),
            ("i", M),
            ("ij->k", M),
            ("ij,jk", M),
            ("ii", M),
            ("ij->ii", M),
            ("i1", M),
        ]
    ],
)

Row(
    "norm",
    method("norm"),
    lambda x, p, dim, keep: np.linalg.vector_norm(x, ord=p, axis=dim, keepdims=keep),
    lambda d: (
        d.any(2, low=0.3) * d.choice(1, -1),
        d.choice(2, 1, 3, 0.5, -1, INF, -INF),
        d.choice(None, 0, (0, -1)),
        d.flag(),
    ),
    edges=[(f([0, 0], [0, -2]), p, 1, False) for p in (2, 1, 3, 0.5, INF, 0)],
    errors=[(RuntimeError, i(1), 2, 0, False)],
)
Row(
    "linalg.norm",
    lambda t, *args: t.linalg.norm(*args),
    np.linalg.norm,
    lambda d: (
        d.array(2, 3, 4),
        *d.choice((None, None), (3, 1), ("fro", (0, 2)), (1, (2, 0)), (-1, (0, 1)), (INF, (1, 2))),
        d.flag(),
    ),
    errors=[(RuntimeError, ones(1, 1, 1), 1, None, False), (RuntimeError, M, 3, None, False)],
)
Row(
    "spectral norms",
    lambda t, *args: t.linalg.norm(*args),
    np.linalg.norm,
    lambda d: (d.array(2, 3, 4), d.choice(2, -2, "nuc"), d.order(3)[:2], d.flag()),
    half=False,
)
Row(
    "inv",
    lambda t, x: t.linalg.inv(x),
    np.linalg.inv,
    lambda d: (invertible(d, *d.shape(0, 2)),),
    errors=[(RuntimeError, M), (RuntimeError, ones(2, 2)), (RuntimeError, i([1]))],
    half=False,
)
Row(
    "solve",
    lambda t, a, b: t.linalg.solve(a, b),
    np.linalg.solve,
    solve_sample,
    errors=[(RuntimeError, ones(2, 2), ones(2)), (RuntimeError, np.eye(2), ones(3))],
    half=False,
)
Row(
    "det",
    lambda t, x: t.linalg.det(x),
    np.linalg.det,
    lambda d: (invertible(d, *d.shape(0, 2)),),
    edges=[(f([1, 2], [2, 4]),), (f([1, 2, 3], [0, 0, 0], [4, 5, 7]),)],
    errors=[(RuntimeError, M)],
    half=False,
    unlike_torch="PyTorch gives a singular matrix a gradient of zero, and not its cofactors",
)
