"""Strides and views."""

from functools import partial
from typing import Any

import minitorch
from minitorch import Tensor, optim, tensor
from minitorch.backend import xp
from minitorch.backend.strides import address
from minitorch.learn.course.compare import attempt, compare, refuses, show
from minitorch.learn.course.lesson import Lesson, Mistake, Say, require
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import descend
from minitorch.ops.shapes import Diagonal, Expand, Permute, Unfold, _infer_size

GAPS = "Here x is itself a view, with gaps. Start from x.strides, and not from its shape."


def check_size(student: Student) -> None:
    compare(student, _infer_size, (3, 4), 12, hint="With no -1, return the sizes, as a tuple.")
    hint = "The -1 becomes `count` over the product of the other sizes: an int, so use //."
    slips = {"The product of the other sizes must leave the -1 out.": (-6, 2)}
    compare(student, _infer_size, (-1, 2), 12, hint=hint, slips=slips)
    compare(student, _infer_size, (2, -1, 3), 24, hint=f"The -1 may stand anywhere. {hint}")
    with student.at_work():
        (size,) = _infer_size((-1,), 5)
    require(type(size) is int and size == 5, f"For sizes (-1,) and count 5, got {size!r}. {hint}")
    compare(student, _infer_size, (), 1, hint="The shape () holds one element.")
    for sizes, hint in [
        ((5, 2), "The sizes must multiply to `count`."),
        ((5, -1), "No whole number fits. Check the product after you have replaced the -1."),
        ((-1, -1), "Only one size may be left open."),
    ]:
        refuses(student, f"_infer_size({sizes}, 12)", partial(_infer_size, sizes, 12), hint)


def check_view(student: Student, op: Any, settings: str, x: Tensor, hint: str) -> None:
    """Compare the shape and the strides, and never the elements, which wrong strides would miss."""
    array = x.numpy()
    expected = op.forward(array)
    case = f"{type(op).__name__}.forward, with{settings}"
    case += f"\n    x of shape {array.shape} and strides {array.strides}"
    with attempt(student, case, hint):
        got = op.forward(array)
    require(xp.is_array(got), f"{case}\nReturn an array, not {type(got).__name__}.")
    if got.shape != expected.shape:
        raise Mistake(f"{case}\n  expected shape {expected.shape}, but got {got.shape}\n{hint}")
    require(
        address(got) == address(array),
        f"{case}\nThe result is a copy. A view looks at the memory of x: use xp.as_strided.",
    )
    if got.strides != expected.strides:
        if tuple(step * array.itemsize for step in got.strides) == expected.strides:
            hint = "Those strides count elements, but xp.as_strided counts bytes, like x.strides."
        found = f"expected strides {expected.strides}, but got {got.strides}"
        raise Mistake(f"{case}\n  {found}\n{hint}")


def check_permute(student: Student) -> None:
    def check(x: Tensor, axes: tuple[int, ...], hint: str) -> None:
        check_view(student, Permute(axes), f"\n    self.axes = {axes}", x, hint)

    check(minitorch.zeros(2, 3), (1, 0), "Each dimension takes its stride along to its new place.")
    hint = "Dimension i of the result is dimension self.axes[i] of x, and not the other way round."
    check(minitorch.zeros(2, 3, 4), (1, 2, 0), hint)
    check(minitorch.zeros(4, 6)[::2, :3], (1, 0), GAPS)


def unpermuted(grad: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The rule of x.permute(axes)."""
    return Permute(axes).backward_x(grad)


def check_permute_x(student: Student) -> None:
    hint = "The gradient must have the order of x, so permute it back."
    compare(student, unpermuted, tensor([[1.0, 2], [3, 4], [5, 6]]), (1, 0), hint=hint)
    grad = minitorch.arange(24.0).reshape(3, 4, 2)
    hint = "Dimension j of x went to place self.axes.index(j), so that is where to fetch it from."
    slips = {f"The same permutation again undoes only a swap. {hint}": grad.permute(1, 2, 0)}
    compare(student, unpermuted, grad, (1, 2, 0), hint=hint, slips=slips)


def check_diagonal(student: Student) -> None:
    hint = "One step along the diagonal is one step down plus one step to the right."
    check_view(student, Diagonal(), "", minitorch.zeros(3, 3), hint)
    check_view(student, Diagonal(), "", minitorch.zeros(3, 6)[:, ::2], GAPS)
    hint = "Only the last two dimensions merge. Those in front keep their sizes and strides."
    check_view(student, Diagonal(), "", minitorch.zeros(2, 3, 3), hint)


def check_expand(student: Student) -> None:
    def check(x: Tensor, shape: tuple[int, ...], hint: str) -> None:
        check_view(student, Expand(shape), f"\n    self.new_shape = {shape}", x, hint)

    hint = "A dimension of size 1 gets a stride of 0, so that every step stays on one element."
    check(minitorch.zeros(2, 1), (2, 3), hint)
    check(minitorch.zeros(3), (2, 3), "New dimensions go in front, each with a stride of 0.")
    check(minitorch.zeros(3, 1), (2, 3, 4), f"Align the shapes at the right. {hint}")
    check(minitorch.zeros(6)[::2], (2, 3), GAPS)


def check_unfold(student: Student) -> None:
    def check(x: Tensor, axis: int, size: int, step: int, hint: str) -> None:
        settings = f"\n    self.axis = {axis}, self.size = {size}, self.step = {step}"
        check_view(student, Unfold(axis, size, step), settings, x, hint)

    hint = "There are (length - size) // step + 1 windows. The last dimension runs along one."
    check(minitorch.zeros(6), 0, 3, 1, hint)
    hint = f"The next window is `step` elements on, but its next element only one. {hint}"
    check(minitorch.zeros(8), 0, 2, 3, hint)
    check(minitorch.zeros(9), 0, 2, 3, hint)
    hint = "The windows replace dimension self.axis, and the new last dimension has its old stride."
    check(minitorch.zeros(2, 7, 4), 1, 3, 2, hint)
    check(minitorch.zeros(12)[::2], 0, 3, 1, GAPS)


def train(say: Say) -> None:
    """A sine wave obeys x[t] = 2 cos(w) x[t - 1] - x[t - 2]. Learn that from its windows."""
    frequencies = tensor([[1.0], [2.0]])
    waves = (frequencies * minitorch.arange(40.0)).sin()
    weights = minitorch.zeros(2, 2, requires_grad=True)

    def loss() -> Tensor:
        windows = waves.unfold(1, 3, 1).permute(1, 0, 2)  # (38 times, 2 waves, 3 values)
        guesses = (windows[..., :2] * weights.T.expand(38, 2, 2)).sum(-1)
        errors = (guesses - windows[..., 2]).reshape(-1, 2)
        return (errors.T @ errors).diagonal().mean() / 38

    descend(say, optim.SGD([weights], lr=1), loss, steps=60, goal=1e-4)
    say(f"the weights of x[t - 1] should be {show(2 * frequencies.cos()[:, 0])}")
    say(f"from windows that copy nothing, it learns {show(weights[1])}")


LESSON = Lesson(
    "13_strides",
    {
        _infer_size: check_size,
        Permute.forward: check_permute,
        Permute.backward_x: check_permute_x,
        Diagonal.forward: check_diagonal,
        Expand.forward: check_expand,
        Unfold.forward: check_unfold,
    },
    train,
    imports=("import math", "from minitorch.backend import xp"),
    docstrings={
        "Permute": "x with its dimensions in the order `self.axes`.",
        "Diagonal": "The diagonal of the last two dimensions, which are equally long.",
        "Expand": "x repeated until it has the shape `self.new_shape`.",
        "Unfold": "Windows of `self.size` elements along `self.axis`, `self.step` apart.",
    },
)
