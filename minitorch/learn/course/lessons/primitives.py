"""A primitive and its rule."""

from typing import Any

import minitorch
from minitorch import Tensor, optim, tensor
from minitorch.learn.course.compare import compare
from minitorch.learn.course.lesson import Lesson, Say
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import descend
from minitorch.ops.arithmetic import Div, Mul
from minitorch.ops.exponential import Sigmoid

X, Y, GRAD = tensor([2.0, -3.0]), tensor([4.0, 0.5]), tensor([10.0, 100.0])
CHAIN = "That is the local derivative alone. The chain rule multiplies it by grad."


def forward(op: Any, *inputs: Tensor) -> Any:
    """The forward pass of an operation."""
    return op().apply(*inputs)


def rule(op: Any, name: str, grad: Tensor, *inputs: Tensor) -> Any:
    """A rule, called after the forward pass."""
    node = op()
    node.apply(*[x.clone().requires_grad_() for x in inputs])
    return getattr(node, name)(grad)


def check_mul(student: Student) -> None:
    hint = "Multiply the two arrays, element by element, and return a new one."
    compare(student, forward, Mul, X, Y, hint=hint)


def check_mul_x(student: Student) -> None:
    hint = "The derivative of x * y by x is the other factor, self.y."
    slips = {CHAIN: Y, f"You used x. {hint}": GRAD * X}
    compare(student, rule, Mul, "backward_x", GRAD, X, Y, hint=hint, slips=slips)


def check_mul_y(student: Student) -> None:
    hint = "The derivative of x * y by y is the other factor, self.x."
    slips = {CHAIN: X, f"You used y. {hint}": GRAD * Y}
    compare(student, rule, Mul, "backward_y", GRAD, X, Y, hint=hint, slips=slips)


def check_div_x(student: Student) -> None:
    hint = "The derivative of x / y by x is 1 / y."
    compare(student, rule, Div, "backward_x", GRAD, X, Y, hint=hint, slips={CHAIN: 1 / Y})


def check_div_y(student: Student) -> None:
    slips = {
        CHAIN: -X / Y**2,
        "The minus sign is missing: x / y falls as y grows.": GRAD * X / Y**2,
        "The derivative of 1 / y has y squared below the line.": -GRAD * X / Y,
    }
    hint = "Write x / y as x * y ** -1, and use the power rule."
    compare(student, rule, Div, "backward_y", GRAD, X, Y, hint=hint, slips=slips)


def check_sigmoid(student: Student) -> None:
    hint = "x is an array here, not a Tensor: use xp.exp, and return an array."
    slips = {"The exponent is -x: the sigmoid rises from 0 to 1.": (-X).sigmoid()}
    compare(student, forward, Sigmoid, X, hint=hint, slips=slips)
    hint = "exp overflows to inf, and inf / inf is nan. In 1 / (1 + exp(-x)) that does no harm."
    compare(student, forward, Sigmoid, tensor([-200.0, 200.0]), hint=hint)


def check_sigmoid_x(student: Student) -> None:
    out = X.sigmoid()
    slips = {
        CHAIN: out * (1 - out),
        "The rule is in terms of the output, and you used the input.": GRAD * X * (1 - X),
        "self.out already is the sigmoid: do not apply it again.": (
            GRAD * out.sigmoid() * (1 - out.sigmoid())
        ),
    }
    hint = "A rule can read only what its class names in `saves`. This one saves self.out."
    compare(student, rule, Sigmoid, "backward_x", GRAD, X, hint=hint, slips=slips)


def train(say: Say) -> None:
    x = minitorch.linspace(-6, 6, 50)
    y = 3 / (1 + (-x / 2).exp())
    height, width, shift = (tensor(1.0, requires_grad=True) for _ in range(3))

    def loss() -> Tensor:
        error = height * ((x - shift) / width).sigmoid() - y
        return (error * error).mean()

    descend(say, optim.Adam([height, width, shift], lr=0.1), loss, steps=300, goal=1e-3)
    say(f"an S-curve of height 3 and width 2 is fitted with {height:.2f} and {width:.2f}")


LESSON = Lesson(
    "02_primitives",
    {
        Mul.forward: check_mul,
        Mul.backward_x: check_mul_x,
        Mul.backward_y: check_mul_y,
        Div.backward_x: check_div_x,
        Div.backward_y: check_div_y,
        Sigmoid.forward: check_sigmoid,
        Sigmoid.backward_x: check_sigmoid_x,
    },
    train,
    imports=("from minitorch.backend import xp",),
    docstrings={
        "Mul": "out = x * y, element by element.",
        "Div": "out = x / y, element by element. The library supplies `forward`.",
        "Sigmoid": "The S-shaped curve that rises from 0 to 1, applied to each element.",
    },
)
