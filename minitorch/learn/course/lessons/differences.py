"""Derivatives by differences."""

import minitorch
from minitorch import Tensor
from minitorch.autograd.numerical import _jacobian, _slope
from minitorch.learn.course.compare import compare, show
from minitorch.learn.course.lesson import Lesson, Say
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import judge


def doubles(values: object) -> Tensor:
    return minitorch.tensor(values, dtype=minitorch.float64)


def cubes(x: Tensor, index: tuple[int, ...], eps: float) -> Tensor:
    """The slope of f = lambda: (x ** 3).sum()."""
    return _slope(lambda: (x**3).sum(), x, index, eps)


def itself(x: Tensor, index: tuple[int, ...], eps: float) -> Tensor:
    """The slope of f = lambda: x."""
    return _slope(lambda: x, x, index, eps)


def check_slope(student: Student) -> None:
    one_sided = "That is a one-sided difference. Evaluate f at both x + eps and x - eps."
    slips = {
        one_sided: doubles(15.25),
        f"{one_sided} You went only to the left.": doubles(9.25),
        "The two points lie 2 * eps apart, and you divided by eps.": doubles(24.5),
        "`/ 2 * eps` multiplies by eps. Put 2 * eps in parentheses.": doubles(3.0625),
        "The sign is wrong: take the value below from the value above.": doubles(-12.25),
        "The second point is x itself, not x - eps. `x[index]` is a view, which moves with x: "
        "keep a clone() of it.": doubles(7.625),
        "f() did not change. It reads x itself, so write to x[index], not to a copy.": doubles(0),
    }
    hint = "The slope is (f above - f below) / (2 * eps), and only x[index] moves."
    compare(student, cubes, doubles([1, 2, 3]), (1,), 0.5, hint=hint, slips=slips)
    compare(student, cubes, doubles([[1, -2], [0.5, 4]]), (1, 0), 1e-6, hint=hint)
    hint = "What f() returns may share memory with x, and change with it. clone() it at once."
    compare(student, itself, doubles([1, 2]), (0,), 0.5, hint=hint)


def squares(x: Tensor) -> Tensor:
    """The Jacobian, at eps = 0.001, of f = lambda: (x * x).sum()."""
    return _jacobian(lambda: (x * x).sum(), x, 1e-3)


def product(matrix: Tensor, x: Tensor) -> Tensor:
    """The Jacobian, at eps = 0.001, of f = lambda: matrix @ x."""
    return _jacobian(lambda: matrix @ x, x, 1e-3)


def check_jacobian(student: Student) -> None:
    hint = "There is one slope for each element of x, in a tensor of the dtype of f()."
    compare(student, squares, doubles([1, 2, 3]), hint=hint)
    matrix = doubles([[1, 2], [3, 4], [5, 6]])
    hint = "The dimensions of f() come first, and those of x last."
    slips = {f"That is the transpose. {hint}": matrix.T}
    compare(student, product, matrix, doubles([1, -1]), hint=hint, slips=slips)
    hint = f"x may have any number of dimensions, and an index has a number for each. {hint}"
    compare(student, squares, matrix, hint=hint)
    compare(student, product, matrix, matrix.T.clone(), hint=hint)


def train(say: Say) -> None:
    """Gradient descent with no autograd at all."""
    x = minitorch.linspace(-1, 1, 20).double()
    y, w = 3 * x**2 - 2 * x + 1, doubles([0, 0, 0])

    def loss() -> Tensor:
        return ((w[0] * x**2 + w[1] * x + w[2] - y) ** 2).mean()

    losses = []
    for _ in range(100):
        w.sub_(0.5 * _jacobian(loss, w, 1e-6))
        losses.append(loss().item())
    judge(say, losses, goal=1e-3)
    say(f"the parabola through points of 3x^2 - 2x + 1 has the coefficients {show(w)}")


LESSON = Lesson(
    "01_differences",
    {_slope: check_slope, _jacobian: check_jacobian},
    train,
    imports=("import itertools",),
)
