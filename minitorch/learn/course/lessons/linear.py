"""Matmul and Linear."""

from minitorch import nn, tensor
from minitorch.learn.course.compare import attempt, compare, sample
from minitorch.learn.course.lesson import Lesson, Say, require
from minitorch.learn.course.lessons.primitives import rule
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import learn_digits, perceptron
from minitorch.nn.linear import _linear, init_weights
from minitorch.ops.products import Matmul

X, Y, GRAD = tensor([[[1.0, 2], [3, 4]], [[0, 1], [5, -2]], [[1, 10], [100, 1000]]])
UNTRANSPOSED = "The transpose is missing, which square matrices hide."
ORDER = "The factors are in the wrong order, which square matrices hide."


def check_shapes(student: Student, name: str) -> None:
    grad, x, y = (sample(2, *shape).detach() for shape in [(3, 5), (3, 4), (4, 5)])
    hint = "Only one product has the shape of the input. Write the shapes down, and find it."
    compare(student, rule, Matmul, name, grad[0], x[0], y[0], hint=hint)
    hint = "In a batch of matrices, swap only the last two dimensions: use .mT, not .T."
    compare(student, rule, Matmul, name, grad, x, y, hint=hint)


def check_x(student: Student) -> None:
    slips = {UNTRANSPOSED: GRAD @ Y, ORDER: Y.T @ GRAD}
    hint = "dx[i, k] is the sum over j of grad[i, j] * y[k, j]."
    compare(student, rule, Matmul, "backward_x", GRAD, X, Y, hint=hint, slips=slips)
    check_shapes(student, "backward_x")


def check_y(student: Student) -> None:
    slips = {UNTRANSPOSED: X @ GRAD, ORDER: GRAD @ X.T, "That is dy transposed.": GRAD.T @ X}
    hint = "dy[k, j] is the sum over i of x[i, k] * grad[i, j]."
    compare(student, rule, Matmul, "backward_y", GRAD, X, Y, hint=hint, slips=slips)
    check_shapes(student, "backward_y")


def check_linear(student: Student) -> None:
    x, weight, bias = sample(2, 3), sample(4, 3), sample(4)
    hint = "The weight is (out_features, in_features), so it needs a transpose."
    slips = {"The bias was not added.": x @ weight.T}
    compare(student, _linear, x, weight, bias, hint=hint, slips=slips)
    compare(student, _linear, x, weight, None, hint="A layer may have no bias: test for None.")
    hint = "x may have any number of dimensions before the last, or none. `@` handles that."
    compare(student, _linear, sample(2, 5, 3), weight, bias, hint=hint)
    compare(student, _linear, sample(3), weight, bias, hint=hint)


def check_start(student: Student) -> None:
    layers = {
        "Linear(100, 400)": (nn.Linear(100, 400), 100),
        "Linear(400, 100, bias=False)": (nn.Linear(400, 100, bias=False), 400),
        "Conv2d(4, 400, 3)": (nn.Conv2d(4, 400, 3), 36),
    }
    for case, (layer, fan_in) in layers.items():
        parameters, bound = dict(layer.named_parameters()), fan_in**-0.5
        for p in parameters.values():
            nn.init.zeros_(p)
        hint = "init.uniform_(tensor, low, high) fills in place. The bias may be None."
        with attempt(student, f"reset_parameters() of {case}", hint):
            layer.reset_parameters()
        for name, p in layer.named_parameters():
            low, high = p.min().item(), p.max().item()
            found = f"The {name} of {case} lies from {low:.3g} to {high:.3g}.\n"
            require(p is parameters.get(name), f"The {name} of {case} was replaced. {hint}")
            require(low < high, f"{found}Fill it with random numbers, in place.")
            require(low < 0 < high, f"{found}The range must be symmetric about 0.")
            require(
                all(0.9 * bound < end < 1.001 * bound for end in (-low, high)),
                f"{found}It should be uniform within 1 / sqrt(fan-in) = {bound:.3g} of 0. The "
                f"fan-in is {fan_in}: the product of the weight's sizes after the first.",
            )


def train(say: Say) -> None:
    learn_digits(say, perceptron())


LESSON = Lesson(
    "05_linear",
    {
        Matmul.backward_x: check_x,
        Matmul.backward_y: check_y,
        _linear: check_linear,
        init_weights: check_start,
    },
    train,
    imports=("import math", "from minitorch.nn import init"),
    docstrings={
        "Matmul": "out = x @ y, the matrix product. The library supplies `forward`.",
        "init_weights": "Give a layer's weight and bias their first, random values, in place.",
    },
)
