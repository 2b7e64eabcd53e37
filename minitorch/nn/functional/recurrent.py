"""The recurrences behind RNN, GRU and LSTM, each over a whole sequence.

`x` is the input already multiplied by its own weights, of shape (T, N, gates · H). The result holds
the state after each step.
"""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.autograd.twin import fused
from minitorch.kernels import recurrent as kernels
from minitorch.nn.functional.weights import linear
from minitorch.ops.rearranging import stack


@fused(kernels.rnn)
def rnn(x: Tensor, weight: Tensor, bias: Tensor | None, h: Tensor, *, nonlinearity: str) -> Tensor:
    """At each step, h = tanh(x + h @ weight.T + bias), or the same with relu."""
    states = []
    for step in x:
        total = step + linear(h, weight, bias)
        h = total.tanh() if nonlinearity == "tanh" else total.relu()
        states.append(h)
    return stack(states)


@fused(kernels.gru)
def gru(x: Tensor, weight: Tensor, bias: Tensor | None, h: Tensor) -> Tensor:
    """The last dimension holds the reset gate, the update gate and the candidate, in that order."""
    states = []
    for step in x:
        (x_r, x_z, x_n), (h_r, h_z, h_n) = step.chunk(3, -1), linear(h, weight, bias).chunk(3, -1)
        reset, update = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
        h = (1 - update) * (x_n + reset * h_n).tanh() + update * h
        states.append(h)
    return stack(states)


@fused(kernels.lstm)
def lstm(x: Tensor, weight: Tensor, bias: Tensor | None, h: Tensor, c: Tensor) -> Tensor:
    """The result has shape (2, T, N, H): the hidden states, and the cell states."""
    states = []
    for step in x:
        admit, forget, candidate, reveal = (step + linear(h, weight, bias)).chunk(4, -1)
        c = forget.sigmoid() * c + admit.sigmoid() * candidate.tanh()
        h = reveal.sigmoid() * c.tanh()
        states.append(stack([h, c]))
    return stack(states, 1)
