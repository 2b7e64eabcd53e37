"""Rows for the functions behind the layers. The references are loops, written to be obvious."""

import itertools
import math

import numpy as np

from tests.table.elementwise import functional, sigmoid
from tests.table.reducing import log_softmax
from tests.table.row import INF, NAN, Row, f, i, ones

IMAGE = np.arange(32.0).reshape(1, 2, 4, 4)


def per_axis(value, n):
    return np.broadcast_to(value, n)


def conv(x, w, b, stride, padding, dilation, groups):
    n = w.ndim - 2
    if x.ndim == n + 1:
        return conv(x[None], w, b, stride, padding, dilation, groups)[0]
    stride, dilation = per_axis(stride, n), per_axis(dilation, n)
    reach = dilation * (np.array(w.shape[2:]) - 1)
    pads = (
        [(r // 2, r - r // 2) for r in reach]
        if padding == "same"
        else [(p, p) for p in per_axis(padding, n)]
    )
    x = np.pad(x, [(0, 0), (0, 0), *pads])
    out = np.zeros((len(x), len(w), *((x.shape[2:] - reach - 1) // stride + 1)))
    for o, *place in np.ndindex(out.shape[1:]):
        first = o // (len(w) // groups) * w.shape[1]
        window = [
            slice(p * s, p * s + r + 1, d)
            for p, s, r, d in zip(place, stride, reach, dilation, strict=True)
        ]
        patch = x[:, first : first + w.shape[1], *window]
        out[:, o, *place] = (patch * w[o]).sum(tuple(range(1, n + 2))) + (0 if b is None else b[o])
    return out


def conv_transpose(x, w, b, stride, padding, extra, groups, dilation):
    n = w.ndim - 2
    stride, padding, dilation = (per_axis(each, n) for each in (stride, padding, dilation))
    full = (np.array(x.shape[2:]) - 1) * stride + dilation * (np.array(w.shape[2:]) - 1) + 1 + extra
    out = np.zeros((len(x), w.shape[1] * groups, *full))
    for (c, *place), (o, *tap) in itertools.product(
        np.ndindex(x.shape[1:]), np.ndindex(w.shape[1:])
    ):
        channel = c // (len(w) // groups) * w.shape[1] + o
        out[:, channel, *(place * stride + tap * dilation)] += x[:, c, *place] * w[c, o, *tap]
    out = out[:, :, *[slice(p, size - p) for p, size in zip(padding, full, strict=True)]]
    return out if b is None else out + b.reshape(-1, *[1] * n)


def options(d, n, *choices):
    return d.choice(*choices) if d.flag() else tuple(d.choice(*choices) for _ in range(n))


def conv_sample(d, n):
    groups, channels, outputs = d.choice(1, 2), d.choice(2, 8, 1), d.choice(2, 8, 1)
    if d.int(0, 3) == 1:  # depthwise
        groups, channels, outputs = 8, 1, 1
    x = d.array(*d.choice((2,), (1,), ()), groups * channels, *[6, 5][:n])
    w = d.array(
        groups * outputs, channels, *[d.choice(3, 2, 1) for _ in range(n)], low=-0.5, high=0.5
    )
    return (
        x,
        w,
        d.maybe(len(w)),
        options(d, n, 1, 2, 3),
        options(d, n, 1, 0, 3),
        options(d, n, 1, 2),
        groups,
    )


def conv_transpose_sample(d, n):
    groups, stride = d.choice(1, 2), d.choice(2, 1, 3)
    x = d.array(2, groups * d.choice(2, 1), *[3, 4][:n])
    w = d.array(x.shape[1], d.choice(2, 1), *[d.choice(3, 2, 1) for _ in range(n)])
    return (
        x,
        w,
        d.maybe(w.shape[1] * groups),
        stride,
        options(d, n, 1, 0),
        d.int(0, stride - 1),
        groups,
        options(d, n, 1, 2),
    )


def pool_ranges(length, size, stride, padding, dilation, ceil_mode):
    """For each window along one axis, its places, some of which may be in the padding."""
    count = (math.ceil if ceil_mode else math.floor)(
        (length + 2 * padding - dilation * (size - 1) - 1) / stride
    ) + 1
    starts = [s for s in range(-padding, count * stride - padding, stride) if s < length]
    return [
        [p for p in range(s, s + size * dilation, dilation) if p < length + padding] for s in starts
    ]


def pool(x, ranges, combine):
    out = np.zeros((*x.shape[: -len(ranges)], *map(len, ranges)))
    for place in np.ndindex(*map(len, ranges)):
        spots = list(itertools.product(*[axis[k] for axis, k in zip(ranges, place, strict=True)]))
        inside = [
            s for s in spots if all(0 <= p < n for p, n in zip(s, x.shape[-len(s) :], strict=True))
        ]
        out[..., *place] = combine(np.stack([x[..., *spot] for spot in inside]), len(spots))
    return out


def max_pool(n):
    def reference(x, size, stride, padding, dilation, ceil_mode):
        settings = zip(
            x.shape[-n:],
            *(per_axis(s, n) for s in (size, stride or size, padding, dilation)),
            strict=True,
        )
        return pool(
            x, [pool_ranges(*each, ceil_mode) for each in settings], lambda values, _: values.max(0)
        )

    return reference


def avg_pool(n):
    def reference(x, size, stride, padding, ceil_mode, count_padding):
        settings = zip(
            x.shape[-n:], *(per_axis(s, n) for s in (size, stride or size, padding)), strict=True
        )
        ranges = [pool_ranges(*each, 1, ceil_mode) for each in settings]
        return pool(
            x,
            ranges,
            lambda values, count: values.sum(0) / (count if count_padding else len(values)),
        )

    return reference


def adaptive(n, combine):
    def reference(x, size):
        ranges = [
            [range(k * length // count, -(-(k + 1) * length // count)) for k in range(count)]
            for length, count in zip(x.shape[-n:], per_axis(size, n), strict=True)
        ]
        return pool(x, ranges, lambda values, _: combine(values, 0))

    return reference


def pool_sample(d, n):
    x = d.array(*d.choice((2,), ()), 2, *[6, 5][:n])
    return x, options(d, n, 2, 3), d.choice(None, 1, 2, 3), options(d, n, 0, 1)


def normalized(x, axes, weight, bias, shape, eps=1e-5):
    x = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)
    return affine(x, weight, bias, shape)


def affine(x, weight, bias, shape):
    return x * (1 if weight is None else weight.reshape(shape)) + (
        0 if bias is None else bias.reshape(shape)
    )


def channels(x):
    return (-1, *[1] * (x.ndim - 2))


def attention(q, k, v, mask, causal):
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores + (np.where(mask, 0, -INF) if mask.dtype == bool else mask)
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:]), scores, -INF)
    return np.nan_to_num(np.exp(log_softmax(scores, -1))) @ v


def attention_sample(d):
    (batch, shared), causal = d.choice(((2, 2), (2, 2)), ((2,), (1,)), ((), ())), d.flag()
    mask = None if causal else d.choice(None, d.mask(3, 4), d.array(*batch, 1, 4))
    return d.array(*batch, 3, 2), d.array(*shared, 4, 2), d.array(*shared, 4, 5), mask, causal


def recurrent(kind):
    """One layer on given weights. They stand in for its parameters, so that they get gradients."""

    def call(t, x, h, c, *weights):
        layer = getattr(t.nn, kind.split()[0])(
            2, 3, **({"nonlinearity": "relu"} if "relu" in kind else {})
        )
        for (name, _), weight in zip(list(layer.named_parameters()), weights, strict=True):
            delattr(layer, name)
            setattr(layer, name, weight)
        out, last = layer(x, (h, c) if kind == "LSTM" else h)
        return out, last[1] if kind == "LSTM" else last

    def reference(x, h, c, w_x, w_h, b_x, b_h):
        outputs = []
        for step in x:
            a, b = step @ w_x.T + b_x, h @ w_h.T + b_h
            if kind == "LSTM":
                admit, forget, new, reveal = np.split(a + b, 4, -1)
                c = sigmoid(forget) * c + sigmoid(admit) * np.tanh(new)
                h = sigmoid(reveal) * np.tanh(c)
            elif kind == "GRU":
                reset, keep = np.split(sigmoid((a + b)[..., :6]), 2, -1)
                h = keep * h + (1 - keep) * np.tanh(a[..., 6:] + reset * b[..., 6:])
            else:
                h = np.maximum(a + b, 0) if "relu" in kind else np.tanh(a + b)
            outputs.append(h[0])
        return np.stack(outputs), c if kind == "LSTM" else h

    def sample(d):
        rows = 3 * {"LSTM": 4, "GRU": 3}.get(kind, 1)
        shapes = (
            (d.choice(3, 1), 2, 2),
            (1, 2, 3),
            (1, 2, 3),
            (rows, 2),
            (rows, 3),
            (rows,),
            (rows,),
        )
        return tuple(d.array(*shape, low=-1, high=1) for shape in shapes)

    return call, reference, sample


def resize(x, size, mode, corners):
    for axis, new in zip((2, 3), size, strict=True):
        old, places = x.shape[axis], np.arange(new)
        if mode == "nearest":
            x = x.take(places * old // new, axis)
        else:
            at = np.linspace(0, old - 1, new) if corners else (places + 0.5) * old / new - 0.5
            x = np.apply_along_axis(
                lambda line, at=at: np.interp(at, range(len(line)), line), axis, x
            )
    return x


Row(
    "linear",
    functional("linear"),
    lambda x, w, b: x @ w.T + (0 if b is None else b),
    lambda d: (d.array(*d.shape(0, 2), 3), d.array(4, 3), d.maybe(4)),
    edges=[(ones(0, 3), ones(4, 3), ones(4)), (ones(2, 3), ones(3), None)],
    errors=[
        (RuntimeError, ones(2, 2), ones(4, 3), None),
        (RuntimeError, i(1, 2, 3), ones(4, 3), None),
    ],
)
Row(
    "embedding",
    functional("embedding"),
    lambda ids, w: w[ids],
    lambda d: (d.indices(4, *d.shape()), d.array(4, 2)),
    edges=[(i(), ones(4, 2)), (i(2, 2, 2), ones(4, 2))],
    errors=[
        (IndexError, i(4), ones(4, 2)),
        (IndexError, i(-1), ones(4, 2)),
        (RuntimeError, f(1), ones(4, 2)),
    ],
)
Row(
    "one_hot",
    functional("one_hot"),
    lambda x, n: np.eye(n, dtype=int)[x],
    lambda d: (d.indices(4, *d.shape()), 4),
    errors=[(RuntimeError, i(4), 4), (RuntimeError, i(-1), 4), (RuntimeError, f(1), 4)],
)
W = ones(2, 2, 3, 3)
for n in (1, 2):
    Row(
        f"conv{n}d",
        functional(f"conv{n}d"),
        conv,
        lambda d, n=n: conv_sample(d, n),
        edges=[
            (IMAGE, W, None, 1, "same", 2, 1),
            (IMAGE[:0], W, ones(2), 1, 0, 1, 1),
            (IMAGE[:0], W, None, 2, 0, 1, 1),
        ]
        if n == 2
        else [],
        errors=[
            (RuntimeError, *args)
            for args in [
                (IMAGE[:, :1], W, None, 1, 0, 1, 1),
                (IMAGE, W, ones(3), 1, 0, 1, 1),
                (IMAGE, W, None, 0, 0, 1, 1),
                (IMAGE, W, None, 1, -1, 1, 1),
                (IMAGE, W, None, 1, 0, 2, 1),
                (IMAGE, W, None, 2, "same", 1, 1),
                (IMAGE[0, 0], W, None, 1, 0, 1, 1),
                (IMAGE.astype(int), W, None, 1, 0, 1, 1),
            ]
        ],
    )
    Row(
        f"conv_transpose{n}d",
        functional(f"conv_transpose{n}d"),
        conv_transpose,
        lambda d, n=n: conv_transpose_sample(d, n),
        errors=[
            (RuntimeError, IMAGE, W, None, 2, 0, 2, 1, 1),
            (RuntimeError, IMAGE[:, :1], W, None, 1, 0, 0, 1, 1),
        ],
    )
    Row(
        f"max_pool{n}d",
        functional(f"max_pool{n}d"),
        max_pool(n),
        lambda d, n=n: (*pool_sample(d, n), d.choice(1, 2), d.flag()),
        edges=[
            (x, 2, stride, 0, 1, False)
            for x in (ones(1, 4, 4), f([[1, NAN], [INF, 2]]), -INF * ones(1, 2, 2))
            for stride in (None, 1)
        ],
        errors=[
            (RuntimeError, IMAGE[0], 5, None, 0, 1, False),
            (RuntimeError, IMAGE[0], 2, None, 2, 1, False),
        ],
    )
    Row(
        f"avg_pool{n}d",
        functional(f"avg_pool{n}d"),
        avg_pool(n),
        lambda d, n=n: (*(s := pool_sample(d, n))[:2], s[2] or s[1], s[3], d.flag(), d.flag()),
        errors=[(RuntimeError, IMAGE[0], 5, 1, 0, False, True)],
    )
    for name, combine in (("avg", np.mean), ("max", np.max)):
        Row(
            f"adaptive_{name}_pool{n}d",
            functional(f"adaptive_{name}_pool{n}d"),
            adaptive(n, combine),
            lambda d, n=n: (d.array(2, 2, *[6, 4][:n]), options(d, n, 1, 2, 3, 5)),
            edges=[(ones(1, 5, 5), 2)],
        )
Row(
    "max_pool indices",
    lambda t, x: t.nn.functional.max_pool2d(x, 3, 2, 1, return_indices=True),
    lambda x: (
        out := max_pool(2)(x, 3, 2, 1, 1, False),
        (x.reshape(1, 2, 1, 1, -1) == out[..., None]).argmax(-1),
    ),
    lambda d: (d.array(1, 2, 4, 5),),
    half=False,
)
Row(
    "im2col",
    functional("unfold"),
    lambda x, k, dil, pad, stride: conv(
        x, np.eye(2 * k * k).reshape(-1, 2, k, k), None, stride, pad, dil, 1
    ).reshape(2, 2 * k * k, -1),
    lambda d: (d.array(2, 2, 5, 6), d.int(1, 3), d.int(1, 2), d.int(0, 1), d.int(1, 2)),
)
Row(
    "interpolate",
    lambda t, x, size, mode, corners: t.nn.functional.interpolate(
        x, size, mode=mode, align_corners=corners
    ),
    resize,
    lambda d: (
        d.array(2, 1, 3, 4),
        (d.choice(6, 2, 5, 1), d.choice(8, 3, 7)),
        *d.choice(("nearest", None), ("bilinear", False), ("bilinear", True)),
    ),
    errors=[
        (NotImplementedError, IMAGE, 2, "linear", None),
        (ValueError, IMAGE, 2, "nearest", True),
        (ValueError, IMAGE, None, "nearest", None),
    ],
)

Row(
    "batch_norm",
    lambda t, x, w, b: t.nn.functional.batch_norm(x, None, None, w, b, training=True),
    lambda x, w, b: normalized(x, (0, *range(2, x.ndim)), w, b, channels(x)),
    lambda d: (d.array(4, 3, *d.shape(0, 2)), d.maybe(3), d.maybe(3)),
    edges=[(ones(2, 1, 2), None, None)],
    errors=[(ValueError, ones(1, 3), None, None), (RuntimeError, ones(2, 3), ones(2), None)],
)
Row(
    "batch_norm in evaluation",
    lambda t, x, w, b, m, v: t.nn.functional.batch_norm(x, m.to(x.dtype), v.to(x.dtype), w, b),
    lambda x, w, b, m, v: affine(
        (x - m.reshape(channels(x))) / np.sqrt(v.reshape(channels(x)) + 1e-5), w, b, channels(x)
    ),
    lambda d: (
        d.array(2, 3, *d.shape(0, 2)),
        d.maybe(3),
        d.maybe(3),
        d.indices(3, 3),
        d.indices(4, 3, low=1),
    ),
)
Row(
    "layer_norm",
    functional("layer_norm"),
    lambda x, s, w, b: normalized(x, tuple(range(-len(s), 0)), w, b, s),
    lambda d: (
        d.array(*d.shape(0, 2), *(s := d.choice((4,), (2, 3)))),
        s,
        d.maybe(*s),
        d.maybe(*s),
    ),
    edges=[(ones(2, 2), (2,), None, None), (ones(0, 2), (2,), ones(2), ones(2))],
    errors=[
        (RuntimeError, ones(2, 3), (2,), None, None),
        (RuntimeError, ones(2, 3), (3,), ones(2), None),
    ],
)
Row(
    "rms_norm",
    functional("rms_norm"),
    lambda x, s, w, eps: affine(x / np.sqrt((x * x).mean(-1, keepdims=True) + eps), w, None, s),
    lambda d: (d.array(*d.shape(0, 2), 4), (4,), d.maybe(4), 1e-3),
    edges=[(0 * ones(2, 2), (2,), None, 1e-3)],
)
Row(
    "group_norm",
    functional("group_norm"),
    lambda x, g, w, b: affine(
        normalized(x.reshape(len(x), g, -1), -1, None, None, ()).reshape(x.shape), w, b, channels(x)
    ),
    lambda d: (
        d.array(2, 4, 3, *d.shape(0, 1)),
        d.choice(2, 1, 4),
        *d.choice((None, None), (d.array(4), d.array(4))),
    ),
    errors=[(RuntimeError, ones(2, 4, 3), 3, None, None)],
)
Row(
    "instance_norm",
    lambda t, x, w, b: t.nn.functional.instance_norm(x, weight=w, bias=b),
    lambda x, w, b: normalized(x, (2, 3), w, b, channels(x)),
    lambda d: (d.array(2, 3, 2, 3), d.maybe(3), d.maybe(3)),
    errors=[(ValueError, ones(2, 3, 1, 1), None, None)],
)
Row(
    "attention",
    lambda t, q, k, v, mask, causal: t.nn.functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal
    ),
    attention,
    attention_sample,
    edges=[
        (IMAGE[0] / 9, IMAGE[0] / 7, IMAGE[0], np.tri(4, k=-1, dtype=bool), False),
        (IMAGE[0], IMAGE[0], IMAGE[0], None, True),
    ],
    errors=[
        (RuntimeError, ones(3, 2), ones(4, 3), ones(4, 2), None, False),
        (RuntimeError, ones(3, 2), ones(4, 2), ones(4, 2), ones(3, 3), False),
    ],
)
Row(
    "self-attention",
    lambda t, x: t.nn.functional.scaled_dot_product_attention(x, x, x),
    lambda x: attention(x, x, x, None, False),
    lambda d: (d.array(2, 3, 4),),
)
for kind in ("RNN", "RNN relu", "GRU", "LSTM"):
    Row(kind, *recurrent(kind))
