"""Recurrent layers over a whole sequence, and backpropagation through time.

`x` is the input's share of the gates, of shape (T, N, gates · H). The loops do only what depends on
the step before. The weight's gradient is one product for all the steps.

Each state has a 1 after it, and the weight has the bias as one more column. The matrix products
then add the bias, and sum its gradient, with no passes of their own.
"""

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import as_rows


def _history(first: Array, steps: int) -> tuple[Array, Array]:
    """Room for the state before each step, and after the last: with the 1s, and without."""
    padded = xp.full((steps + 1, len(first), first.shape[1] + 1), 1, like=first)
    padded[0, :, :-1] = first
    return padded, padded[..., :-1]


def _with_bias(weight: Array, bias: Array) -> Array:
    """The matrix that takes a state, with its 1, to its share of the gates."""
    column = xp.zeros_like(weight[:, :1]) if bias is None else bias[:, None]
    return xp.concatenate([weight, column], 1).T


def _sigmoid(x: Array) -> Array:
    return 0.5 * xp.tanh(0.5 * x) + 0.5


def _weight_grads(dgates: Array, padded: Array, needed: Needed) -> list[Array]:
    """The gradients of the recurrent weight and bias."""
    if not (needed[1] or needed[2]):
        return [None, None]
    both = xp.matmul(as_rows(dgates).T, as_rows(padded[:-1]))
    return [both[:, :-1], both[:, -1]]


def rnn(x: Array, weight: Array, bias: Array, h: Array, *, nonlinearity: str) -> Result:
    """h = f(x + h @ weightᵀ + bias) at each step;  last step first, dx = (grad + dh) · f′,
    dh = dx @ weight,  dweight = Σ dxᵀ @ h
    """
    (padded, hs), recurrent = _history(h, len(x)), _with_bias(weight, bias)
    activate = xp.tanh if nonlinearity == "tanh" else xp.positive_part
    for t in range(len(x)):
        hs[t + 1] = activate(x[t] + xp.matmul(padded[t], recurrent))

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx = 1 - hs[1:] * hs[1:] if nonlinearity == "tanh" else (hs[1:] > 0).astype(x.dtype)
        dh = xp.zeros_like(h)
        for t in reversed(range(len(x))):
            dx[t] *= grad[t] + dh
            dh = xp.matmul(dx[t], weight)
        return [dx, *_weight_grads(dx, padded, needed), dh]

    return hs[1:].copy(), backward


def gru(x: Array, weight: Array, bias: Array, h: Array) -> Result:
    """h = (1 - z) · n + z · h at each step;  last step first, dx = (grad + dh) · each gate's slope,
    dh = (grad + dh) · z + dgates @ weight,  dweight = Σ dgatesᵀ @ h
    """
    steps, (batch, width) = len(x), h.shape
    (padded, hs), recurrent = _history(h, steps), _with_bias(weight, bias)
    inputs = x.reshape(steps, batch, 3, width)
    gates, recalled = xp.empty(inputs.shape, like=x), xp.empty(hs[1:].shape, like=x)
    r, z, n = gates.transpose(2, 0, 1, 3)
    for t in range(steps):
        hidden = xp.matmul(padded[t], recurrent).reshape(batch, 3, width)
        gates[t, :, :2], recalled[t] = _sigmoid(inputs[t, :, :2] + hidden[:, :2]), hidden[:, 2]
        n[t] = xp.tanh(inputs[t, :, 2] + r[t] * recalled[t])
        hs[t + 1] = n[t] + z[t] * (hs[t] - n[t])

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx = xp.empty_like(gates)  # at first each gate's gradient for a dh of 1
        dx[:, :, 2] = (1 - z) * (1 - n * n)
        dx[:, :, 1] = (hs[:-1] - n) * z * (1 - z)
        dx[:, :, 0] = dx[:, :, 2] * recalled * r * (1 - r)
        dhidden, dh = dx.copy(), xp.zeros_like(h)
        dhidden[:, :, 2] *= r
        for t in reversed(range(steps)):
            dh = dh + grad[t]
            dx[t] *= dh[:, None]
            dhidden[t] *= dh[:, None]
            dh = dh * z[t] + xp.matmul(dhidden[t].reshape(batch, 3 * width), weight)
        return [dx.reshape(x.shape), *_weight_grads(dhidden.reshape(x.shape), padded, needed), dh]

    return hs[1:].copy(), backward


def lstm(x: Array, weight: Array, bias: Array, h: Array, c: Array) -> Result:
    """c = f · c + i · g,  h = o · tanh c at each step;  last step first, dh += grad,
    dc += dh · o · tanh′ c,  dx = (dc · g, dc · c, dc · i, dh · tanh c) · each gate's slope,
    dh = dx @ weight,  dc = dc · f,  dweight = Σ dxᵀ @ h
    """
    steps, (batch, width) = len(x), h.shape
    (padded, hs), recurrent = _history(h, steps), _with_bias(weight, bias)
    cs = xp.empty(hs.shape, like=c)
    cs[0] = c
    # sigmoid(a) = ½ · tanh(½ · a) + ½, so one tanh serves all four gates.
    half = xp.full((4 * width,), 0.5, like=x)
    half[2 * width : 3 * width] = 1
    offset, gates = 1 - half, xp.empty(x.shape, like=x)
    i, f, g, o = gates.reshape(steps, batch, 4, width).transpose(2, 0, 1, 3)
    squashed = xp.empty(i.shape, like=x)
    for t, now in enumerate(gates):
        xp.add(x[t], xp.matmul(padded[t], recurrent), out=now)
        now *= half
        xp.tanh(now, out=now)
        now *= half
        now += offset
        xp.add(f[t] * cs[t], i[t] * g[t], out=cs[t + 1])
        xp.multiply(o[t], xp.tanh(cs[t + 1], out=squashed[t]), out=hs[t + 1])

    def backward(grads: tuple[Array, Array], needed: Needed) -> list[Array]:
        grad_hs, grad_cs = grads
        dx, dh, dc = xp.empty_like(gates), xp.zeros_like(h), xp.zeros_like(c)
        di, df, dg, do = dx.reshape(steps, batch, 4, width).transpose(2, 0, 1, 3)
        for t in reversed(range(steps)):
            if grad_hs is not None:
                dh += grad_hs[t]
            if grad_cs is not None:
                dc += grad_cs[t]
            dc += dh * o[t] * (1 - squashed[t] * squashed[t])
            di[t], df[t], dg[t], do[t] = dc * g[t], dc * cs[t], dc * i[t], dh * squashed[t]
            dx[t] *= (1 - gates[t]) * (gates[t] + (half - offset))  # s(1 - s), or 1 - g² for tanh
            dh = xp.matmul(dx[t], weight)
            dc *= f[t]
        return [dx, *_weight_grads(dx, padded, needed), dh, dc]

    return (hs[1:].copy(), cs[1:].copy()), backward
