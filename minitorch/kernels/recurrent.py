"""Recurrent layers over a whole sequence, and backpropagation through time.

`x` is the input's share of the gates, of shape (T, N, gates · H). The loops do only what depends on
the step before. All else, such as the slopes of the gates, is done for every step at once.
"""

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import as_rows, column_sums


def _history(first: Array, steps: int) -> Array:
    """Room for the state before each step, and after the last."""
    states = xp.empty((steps + 1, *first.shape), like=first)
    states[0] = first
    return states


def _sigmoid(x: Array) -> Array:
    return 0.5 * xp.tanh(0.5 * x) + 0.5


def _weight_grads(dgates: Array, hs: Array, needed: Needed) -> list[Array]:
    """The gradients of the recurrent weight and bias, from all the steps in one product."""
    dgates = dgates.reshape(*hs[:-1].shape[:2], -1)
    return [
        xp.matmul(as_rows(dgates).T, as_rows(hs[:-1])) if needed[1] else None,
        column_sums(dgates) if needed[2] else None,
    ]


def rnn(x: Array, weight: Array, bias: Array, h: Array, *, nonlinearity: str) -> Result:
    """h = f(x + h @ weightᵀ + bias) at each step;  last step first, dx = (grad + dh) · f′,
    dh = dx @ weight,  dweight = Σ dxᵀ @ h
    """
    hs, inputs = _history(h, len(x)), x if bias is None else x + bias
    activate = xp.tanh if nonlinearity == "tanh" else xp.positive_part
    for t in range(len(x)):
        hs[t + 1] = activate(inputs[t] + xp.matmul(hs[t], weight.T))

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx = 1 - hs[1:] * hs[1:] if nonlinearity == "tanh" else (hs[1:] > 0).astype(x.dtype)
        dh = xp.zeros_like(h)
        for t in reversed(range(len(x))):
            dx[t] *= grad[t] + dh
            dh = xp.matmul(dx[t], weight)
        return [dx, *_weight_grads(dx, hs, needed), dh]

    return hs[1:].copy(), backward


def gru(x: Array, weight: Array, bias: Array, h: Array) -> Result:
    """h = (1 - z) · n + z · h at each step;  last step first, dx = (grad + dh) · each gate's slope,
    dh = (grad + dh) · z + dgates @ weight,  dweight = Σ dgatesᵀ @ h
    """
    steps, (batch, width) = len(x), h.shape
    hs, inputs = _history(h, steps), x.reshape(steps, batch, 3, width)
    gates, recalled = xp.empty(inputs.shape, like=x), xp.empty(hs[1:].shape, like=x)
    r, z, n = gates.transpose(2, 0, 1, 3)
    for t in range(steps):
        hidden = xp.matmul(hs[t], weight.T)
        hidden = (hidden if bias is None else hidden + bias).reshape(batch, 3, width)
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
        return [dx.reshape(x.shape), *_weight_grads(dhidden, hs, needed), dh]

    return hs[1:].copy(), backward


def lstm(x: Array, weight: Array, bias: Array, h: Array, c: Array) -> Result:
    """c = f · c + i · g,  h = o · tanh c at each step;  last step first, dh += grad,
    dc += dh · o · tanh′ c,  dx = (dc · g, dc · c, dc · i, dh · tanh c) · each gate's slope,
    dh = dx @ weight,  dc = dc · f,  dweight = Σ dxᵀ @ h
    """
    steps, (batch, width) = len(x), h.shape
    hs, cs = _history(h, steps), _history(c, steps)
    # sigmoid(a) = ½ · tanh(½ · a) + ½, so one tanh serves all four gates.
    half = xp.full((4 * width,), 0.5, like=x)
    half[2 * width : 3 * width] = 1
    offset, gates = 1 - half, xp.contiguous(x + (0 if bias is None else bias))
    i, f, g, o = gates.reshape(steps, batch, 4, width).transpose(2, 0, 1, 3)
    recurrent, squashed = xp.contiguous(weight.T), xp.empty(i.shape, like=x)
    for t, now in enumerate(gates):
        now += xp.matmul(hs[t], recurrent)
        now *= half
        xp.tanh(now, out=now)
        now *= half
        now += offset
        xp.add(f[t] * cs[t], i[t] * g[t], out=cs[t + 1])
        xp.multiply(o[t], xp.tanh(cs[t + 1], out=squashed[t]), out=hs[t + 1])

    def backward(grad: Array, needed: Needed) -> list[Array]:
        dx, dh, dc = xp.empty_like(gates), xp.zeros_like(h), xp.zeros_like(c)
        di, df, dg, do = dx.reshape(steps, batch, 4, width).transpose(2, 0, 1, 3)
        for t in reversed(range(steps)):
            dh += grad[0, t]
            dc += grad[1, t] + dh * o[t] * (1 - squashed[t] * squashed[t])
            di[t], df[t], dg[t], do[t] = dc * g[t], dc * cs[t], dc * i[t], dh * squashed[t]
            dx[t] *= (1 - gates[t]) * (gates[t] + (half - offset))  # s(1 - s), or 1 - g² for tanh
            dh = xp.matmul(dx[t], weight)
            dc *= f[t]
        return [dx, *_weight_grads(dx, hs, needed), dh, dc]

    return xp.concatenate([hs[None, 1:], cs[None, 1:]], 0), backward
