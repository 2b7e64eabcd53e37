from __future__ import annotations

import minitorch
from minitorch import Tensor
from minitorch.nn.functional import linear


def rnn(x: Tensor, weight: Tensor, bias: Tensor | None, h: Tensor, *, nonlinearity: str) -> Tensor:
    out = minitorch.zeros(x.shape)
    for t in range(len(x)):
        h = getattr(minitorch, nonlinearity)(x[t] + linear(h, weight, bias))
        out[t] = h
    return out


def gru(x: Tensor, weight: Tensor, bias: Tensor | None, h: Tensor) -> Tensor:
    size, states = h.shape[1], [h]
    for step in x:
        a = linear(states[-1], weight, bias)
        r, z = (step + a)[:, : 2 * size].sigmoid().chunk(2, 1)
        n = (step[:, 2 * size :] + r * a[:, 2 * size :]).tanh()
        states.append(n + z * (states[-1] - n))
    return minitorch.stack(states[1:])


def lstm(
    x: Tensor, weight: Tensor, bias: Tensor | None, h: Tensor, c: Tensor
) -> tuple[Tensor, Tensor]:
    hs, cs = [], []
    for step in x:
        i, f, g, o = (step + linear(h, weight, bias)).split(h.shape[1], 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        hs.append(h)
        cs.append(c)
    return minitorch.stack(hs), minitorch.stack(cs)
