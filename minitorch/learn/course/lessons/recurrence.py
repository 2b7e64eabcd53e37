"""Recurrence."""

from collections.abc import Callable
from typing import Any

import minitorch
from minitorch import Tensor, nn, optim
from minitorch.learn.course.compare import compare, sample
from minitorch.learn.course.lesson import Lesson, Say
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import descend
from minitorch.nn import functional as F
from minitorch.nn.recurrent import gru, lstm, rnn


def check_steps(student: Student, function: Callable[..., Any], gates: int, **options: Any) -> None:
    """One step is right by now, so what remains is the loop."""
    x, weight, bias = sample(4, 2, 3 * gates), sample(3 * gates, 3), sample(3 * gates)
    states = [sample(2, 3) for _ in range(2 if function is lstm else 1)]
    hint = "Each step starts from the state that the one before it left. Stack them all, in order."
    compare(student, function, x, weight, bias, *states, hint=hint, **options)
    hint = "The bias may be None, which linear() allows."
    compare(student, function, x, weight, None, *states, hint=hint, **options)


def check_rnn(student: Student) -> None:
    x, weight, bias, h = args = sample(1, 2, 3), sample(3, 3), sample(3), sample(2, 3)
    slips = {
        "The weight needs a transpose, as in any linear layer.": (x + h @ weight + bias).tanh(),
        "The first state is h, not zeros.": (x + bias).tanh(),
        "The bias was not added.": (x + h @ weight.T).tanh(),
    }
    hint = "Return the state after each step, as (T, N, H), without the one that was given."
    compare(student, rnn, *args, nonlinearity="tanh", hint=hint, slips=slips)
    compare(student, rnn, *args, nonlinearity="relu", hint="The nonlinearity may be 'relu' too.")
    check_steps(student, rnn, 1, nonlinearity="tanh")


def check_gru(student: Student) -> None:
    x, weight, bias, h = args = sample(1, 2, 9), sample(9, 3), sample(9), sample(2, 3)
    z = minitorch.tensor([1.0, -1.0, 1.0]).repeat_interleave(3)  # sigmoid(-z) is 1 - sigmoid(z)
    swapped = gru(x * z, weight * z[:, None], bias * z, h)
    slips = {"The update gate is reversed: z keeps the old state, and 1 - z admits.": swapped}
    hint = (
        "The thirds are reset, update and candidate. The reset gate multiplies only the state's "
        "part of the candidate, after the weight and the bias."
    )
    compare(student, gru, *args, hint=hint, slips=slips)
    check_steps(student, gru, 3)


def check_lstm(student: Student) -> None:
    x, weight, bias = sample(1, 2, 12), sample(12, 3), sample(12)
    h, c = sample(2, 3), sample(2, 3)
    right = lstm(x, weight, bias, h, c)
    order = minitorch.arange(12).reshape(4, 3)[[1, 0, 2, 3]].flatten()
    slips = {
        "The input gate comes first, and the forget gate second.": (
            lstm(x[..., order], weight[order], bias[order], h, c)
        ),
        "The hidden states come first, and the cell states second.": right[::-1],
        "h is the output gate times tanh(c), and the tanh is missing.": (
            right[0] / right[1].tanh() * right[1],
            right[1],
        ),
    }
    hint = (
        "The quarters are input, forget, candidate and output: tanh for the candidate, and sigmoid "
        "for the gates. h is made from the new c. The result is a pair of tensors, each (T, N, H)."
    )
    compare(student, lstm, x, weight, bias, h, c, hint=hint, slips=slips)
    check_steps(student, lstm, 4)


def recall(say: Say, kind: Any) -> None:
    """Read five random symbols, and then name the first."""
    layer, head = kind(4, 24), nn.Linear(24, 4)

    def loss() -> Tensor:
        symbols = minitorch.randint(4, (5, 64))  # (T, N)
        states, _ = layer(F.one_hot(symbols, 4).float())
        return F.cross_entropy(head(states[-1]), symbols[0])

    optimizer = optim.Adam([*layer.parameters(), *head.parameters()], lr=0.03)
    descend(lambda line: say(f"{kind.__name__:4} {line}"), optimizer, loss, steps=40, goal=0.5)


def train(say: Say) -> None:
    say("to recall the first of five symbols, where guessing has a loss of 1.39")
    for kind in nn.RNN, nn.GRU, nn.LSTM:
        recall(say, kind)


LESSON = Lesson(
    "11_recurrence",
    {rnn: check_rnn, gru: check_gru, lstm: check_lstm},
    train,
    imports=("from minitorch.nn.functional import linear",),
    docstrings={
        "rnn": "The plain recurrence. Returns the state after each step, as (T, N, H).",
    },
)
