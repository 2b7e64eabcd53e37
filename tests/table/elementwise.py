"""Rows for arithmetic, elementary functions, comparisons and activations."""

import math
import operator

import numpy as np

from tests.table.row import INF, NAN, Row, f, i, ones, scalar

erf = np.vectorize(math.erf, otypes=[float])
SPECIAL = f(0, 1, -1, INF, -INF, NAN)
SHAPES = [(scalar(0.5),), (ones(0, 2),)]


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def method(name):
    return lambda t, x, *args: getattr(x, name)(*args)


def function(name):
    return lambda t, *args: getattr(t, name)(*args)


def functional(name):
    return lambda t, *args: getattr(t.nn.functional, name)(*args)


for name, reference, low, high in [
    ("exp", np.exp, -2, 2), ("expm1", np.expm1, -2, 2), ("log", np.log, 0.2, 3),
    ("log2", np.log2, 0.2, 3), ("log10", np.log10, 0.2, 3), ("log1p", np.log1p, -0.7, 3),
    ("sqrt", np.sqrt, 0.2, 3), ("rsqrt", lambda x: 1 / np.sqrt(x), 0.2, 3),
    ("square", np.square, -2, 2), ("reciprocal", lambda x: 1 / x, 0.3, 3),
    ("sin", np.sin, -3, 3), ("cos", np.cos, -3, 3), ("tan", np.tan, -1.2, 1.2),
    ("asin", np.arcsin, -0.8, 0.8), ("acos", np.arccos, -0.8, 0.8), ("atan", np.arctan, -2, 2),
    ("sinh", np.sinh, -2, 2), ("cosh", np.cosh, -2, 2), ("tanh", np.tanh, -2, 2),
    ("erf", erf, -2, 2), ("sigmoid", sigmoid, -3, 3), ("neg", np.negative, -2, 2),
    ("abs", np.abs, -2, 2), ("relu", lambda x: np.maximum(x, 0), -2, 2),
    ("sign", lambda x: np.sign(np.nan_to_num(x)), -2, 2), ("floor", np.floor, -3, 3),
    ("ceil", np.ceil, -3, 3), ("round", np.round, -3, 3), ("trunc", np.trunc, -3, 3),
    ("isnan", np.isnan, -2, 2), ("isinf", np.isinf, -2, 2), ("isfinite", np.isfinite, -2, 2),
    ("logical_not", np.logical_not, -2, 2), ("clone", np.copy, -2, 2),
]:  # fmt: skip
    Row(
        name,
        function(name),
        reference,
        lambda d, low=low, high=high: (d.any(low=low, high=high),),
        edges=[(SPECIAL,), (f(-1.5, 0.5, 2.5),), (i(0, 1, 2),), *SHAPES],
        errors=[(TypeError, [1.0, 2.0])],
    )

TIES = (f(0, 1, -1, 2, 0), f(0, 1, 1, -3, 2))
PAIRS = [(scalar(2), scalar(3)), (ones(0, 2), ones(2)), (i(7, -7), i(2, 3)), (i(3, 4), f(0.5, 2))]
MISMATCH = [(RuntimeError, ones(2, 3), ones(2))]


def away_from_zero(d):
    x, y = d.pair(low=0.4, high=3)
    return np.asarray(x * d.choice(1, -1)), np.asarray(y * d.choice(1, -1))


for name, operation in [
    ("add", operator.add), ("sub", operator.sub), ("mul", operator.mul), ("div", operator.truediv),
    ("remainder", operator.mod), ("eq", operator.eq), ("ne", operator.ne), ("lt", operator.lt),
    ("le", operator.le), ("gt", operator.gt), ("ge", operator.ge),
]:  # fmt: skip
    Row(
        name,
        lambda t, x, y, operation=operation: operation(x, y),
        operation,
        away_from_zero,
        edges=[TIES, (f(INF, 1, NAN), f(1, 2, 1)), *PAIRS, (f(1, -2), 3), (i(1, 2), 0.5)],
        errors=MISMATCH,
        by_value=name == "remainder",
    )

for name, reference in [
    ("maximum", np.maximum), ("minimum", np.minimum), ("atan2", np.arctan2),
    ("logical_and", np.logical_and), ("logical_or", np.logical_or), ("logical_xor", np.logical_xor),
]:  # fmt: skip
    Row(
        name,
        function(name),
        reference,
        away_from_zero,
        edges=[TIES, (f(NAN, 1), f(1, NAN)), *PAIRS],
        errors=MISMATCH,
    )

for name, operation in [
    ("and", operator.and_), ("or", operator.or_), ("xor", operator.xor),
    ("lshift", operator.lshift), ("rshift", operator.rshift),
]:  # fmt: skip
    Row(
        name,
        lambda t, x, y, operation=operation: operation(~x, y),
        lambda x, y, op=operation: op(~x, y),
        lambda d: tuple(d.indices(9, *shape) for shape in d.broadcasting(2)),
        errors=[(RuntimeError, i(1), f(1)), (TypeError, f(1), i(1))],
    )

Row(
    "reflected",
    lambda t, x: (2 - x, 2 / x, 2 + x, 2 * x, 2**x),
    lambda x: (2 - x, 2 / x, 2 + x, 2 * x, 2**x),
    lambda d: (d.any(low=0.3),),
    edges=SHAPES,
)
Row(
    "alpha",
    lambda t, x, y: (t.add(x, y, alpha=3), t.sub(x, y, alpha=2)),
    lambda x, y: (x + 3 * y, x - 2 * y),
    lambda d: d.pair(),
    edges=PAIRS,
)
Row(
    "rounded division",
    lambda t, x, y: [x.div(y, rounding_mode=m) for m in ("floor", "trunc")],
    lambda x, y: (x // y, np.trunc(x / y).astype((x * y).dtype)),
    away_from_zero,
    edges=PAIRS,
    errors=[(RuntimeError, i(1), i(0))],
    by_value=True,
)
Row(
    "pow",
    lambda t, x, n: x**n,
    lambda x, n: x**n,
    lambda d: (d.any(low=0.3), d.choice(3, 2, 4, 0, 1, 5, -1, -2, 0.5, -0.5, 1.7)),
    edges=[(f(0, -2), n) for n in (0, 1, 2, 3, 0.5)] + [(i(2, -3), 3), (i(4), 0.5)],
    errors=[(RuntimeError, i(2), -1)],
)
Row(
    "pow of tensors",
    lambda t, x, y: x**y,
    lambda x, y: x**y,
    lambda d: d.pair(low=0.3),
    edges=[(f(0, 0, 0, 2), f(0, 1, 2, 0)), (i(2, -3), i(3, 2))],
    errors=MISMATCH,
)
Row(
    "lerp",
    function("lerp"),
    lambda x, y, w: x + w * (y - x),
    lambda d: tuple(d.array(*shape) for shape in d.broadcasting(3)),
    edges=[(f(1, 2), f(3, 5), w) for w in (0.0, 0.5, 1.0)],
)
Row(
    "addcmul",
    lambda t, x, y, z: (x.addcmul(y, z, value=2), x.addcdiv(y, z, value=-3)),
    lambda x, y, z: (x + 2 * y * z, x - 3 * y / z),
    lambda d: tuple(d.array(*shape, low=0.5) for shape in d.broadcasting(3)),
)
Row(
    "where",
    function("where"),
    np.where,
    lambda d: (d.mask(*(s := d.broadcasting(3))[0]), d.array(*s[1]), d.array(*s[2])),
    edges=[(i(1, 0) > 0, f(1, INF), f(NAN, 2)), (i(1, 0) > 0, f(1, 2), 0.0), (i(1, 0) > 0, 1, 2)],
    errors=[(RuntimeError, f(1), f(1), f(1)), (RuntimeError, i(1, 0, 1) > 0, ones(2), ones(2))],
)
Row(
    "masked_fill",
    method("masked_fill"),
    lambda x, mask, v: np.where(mask, v, x),
    lambda d: (x := d.any(1), d.mask(x.shape[-1]), d.choice(2.5, d.array())),
    edges=[(f(1, 2), i(1, 0) > 0, -INF), (i(1, 2), i(1, 0) > 0, 7)],
    errors=[(RuntimeError, ones(2), ones(2), 0), (RuntimeError, ones(2), i(1, 0) > 0, ones(2))],
)
Row(
    "clamp",
    method("clamp"),
    np.clip,
    lambda d: (d.any(), *d.choice((-1, 1), (None, 0.5), (-0.5, None))),
    edges=[(SPECIAL, -1, 1), (f(0, 3), 2, 1), (i(1, 5), 2, 4), (i(1, 5), 2.5, None)],
    errors=[(RuntimeError, f(1), None, None)],
)
Row(
    "clamp by tensors",
    method("clip"),
    np.clip,
    lambda d: (x := d.any(), d.array(*x.shape, high=0), d.array(*x.shape, low=0)),
)
Row(
    "nan_to_num",
    lambda t, x: x.nan_to_num(1, 2, -3),
    lambda x: np.nan_to_num(x, True, 1, 2, -3),
    lambda d: (d.any(),),
    edges=[(SPECIAL,)],
)
Row(
    "round to decimals",
    lambda t, x: x.round(decimals=1),
    lambda x: x.round(1),
    lambda d: (d.any(),),
)
Row(
    "isclose",
    lambda t, x, y: t.isclose(x, y, 0.25, 0.5),
    lambda x, y: np.isclose(x, y, 0.25, 0.5),
    lambda d: d.pair(),
    edges=[(SPECIAL, SPECIAL), (SPECIAL, -SPECIAL)],
    half=False,
)
Row(
    "cast",
    lambda t, x: (x.double().to(x.dtype), x.long(), x.bool()),
    lambda x: (x, x.astype(int), x.astype(bool)),
    lambda d: (d.any(),),
    edges=SHAPES,
)


def relu_gradient(t, x, grad):
    with t.enable_grad():
        x = x.detach().requires_grad_()
        return t.autograd.grad(x.relu(), x, grad, create_graph=True)[0] * 1


Row(
    "keep",
    relu_gradient,
    lambda x, grad: np.where(x > 0, grad, 0),
    lambda d: (x := d.any(), d.array(*x.shape)),
    edges=[(f(-1, 0, 1), f(INF, NAN, INF))],
)


def elu(x, alpha, stretch=1):
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0) / stretch))


def gelu(x, approximate):
    if approximate == "tanh":
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * (1 + erf(x / math.sqrt(2))) / 2


CORNERS = f(-750, -3, -1, 0, 1, 3, 6, 750)
for name, reference, *options in [
    ("leaky_relu", lambda x, slope: np.where(x > 0, x, slope * x), 0.2),
    ("elu", elu, 1.5),
    ("celu", lambda x, alpha: elu(x, alpha, alpha), 1.5),
    ("selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    ("silu", lambda x: x * sigmoid(x)),
    ("mish", lambda x: x * np.tanh(np.logaddexp(0, x))),
    ("softplus", lambda x, beta: np.logaddexp(0, beta * x) / beta, 2),
    ("logsigmoid", lambda x: -np.logaddexp(0, -x)),
    ("hardtanh", np.clip, -1, 3),
    ("relu6", lambda x: x.clip(0, 6)),
    ("hardsigmoid", lambda x: (x / 6 + 0.5).clip(0, 1)),
    ("hardswish", lambda x: x * (x / 6 + 0.5).clip(0, 1)),
]:
    Row(
        name,
        functional(name),
        reference,
        lambda d, rest=options: (d.any(low=-4, high=4), *rest),
        edges=[(x, *options) for x in (CORNERS, scalar(0.5), ones(0, 2))],
    )
Row(
    "gelu",
    lambda t, x, kind: t.nn.functional.gelu(x, approximate=kind),
    gelu,
    lambda d: (d.any(low=-3, high=3), d.choice("none", "tanh")),
    edges=[(x, kind) for x in (CORNERS, scalar(0.5), ones(0, 2)) for kind in ("none", "tanh")],
    errors=[(RuntimeError, f(1), "sigmoid"), (RuntimeError, i(1), "none")],
)
Row(
    "prelu",
    functional("prelu"),
    lambda x, w: np.where(x > 0, x, w[:, None] * x),
    lambda d: (d.array(2, 3, 2), d.array(d.choice(3, 1))),
    edges=[(0 * ones(1, 1, 2), f(0.5))],
    errors=[(RuntimeError, ones(2, 3, 2), ones(2))],
)
Row(
    "glu",
    functional("glu"),
    lambda x, dim: np.split(x, 2, dim)[0] * sigmoid(np.split(x, 2, dim)[1]),
    lambda d: (d.array(2, 4), d.choice(0, 1, -1)),
    errors=[(RuntimeError, ones(3), 0)],
)
