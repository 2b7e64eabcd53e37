"""Normalisation."""

from functools import partial

from minitorch import Tensor, nn, tensor
from minitorch.learn.course.compare import compare, sample
from minitorch.learn.course.lesson import Lesson, Say, require
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import learn_digits
from minitorch.nn.norm import _batch_norm, _layer_norm, _move_toward

UNBIASED = "The variance was divided by n - 1. Divide by n: var(..., correction=0)."
EPS = "eps is added to the variance, under the square root."


def check_layer_norm(student: Student) -> None:
    check = partial(compare, student, _layer_norm, eps=1e-8, center=True)
    x, weight, bias = sample(3, 3), sample(3), sample(3)
    right = _layer_norm(x, None, None, eps=1e-8, center=True)
    slips = {
        UNBIASED: right * (2 / 3) ** 0.5,
        "Divide by the square root of the variance.": right / x.std(-1, False, keepdim=True),
    }
    hint = "Each row has its own mean and variance: reduce the last dimension, with keepdim=True."
    check(x, None, None, hint=hint, slips=slips)
    check(sample(2, 4, 3), None, None, hint=hint)
    check(x, None, None, eps=0.5, hint=EPS)
    hint = "Multiply by the weight, and then add the bias. Either may be None."
    for affine in (weight, bias), (weight, None), (None, bias):
        check(x, *affine, hint=hint)
    hint = "Without center, take no mean off, and divide by the root of the mean of x * x."
    check(x, weight, None, center=False, hint=hint)


def check_batch_norm(student: Student) -> None:
    check = partial(compare, student, _batch_norm, eps=1e-8)
    x, images, weight, bias = sample(4, 3), sample(2, 3, 4, 3), sample(3), sample(3)
    out, mean, var = _batch_norm(x, None, None, None, None, eps=1e-8)
    slips = {UNBIASED: (out * (3 / 4) ** 0.5, mean, var * 4 / 3)}
    hint = "Each channel has its own mean and variance, over the batch. Return (out, mean, var)."
    check(x, None, None, None, None, hint=hint, slips=slips)
    check(x, None, None, None, None, eps=0.5, hint=EPS)
    hint = "Reduce every dimension but 1, and view the statistics as (C, 1, ...) to broadcast them."
    check(images, None, None, None, None, hint=hint)
    check(sample(2, 3, 5), None, None, None, None, hint=hint)
    hint = "The weight and the bias are for each channel, so (C, 1, ...) too. Either may be None."
    for affine in (weight, bias), (weight, None), (None, bias):
        check(images, *affine, None, None, hint=hint)
    hint = "Where a mean and a variance are given, use those and not the batch's."
    check(images, weight, bias, mean, var, hint=hint)
    with student.at_work():
        _, mean, var = _batch_norm(x, None, None, None, None, eps=1e-8)
    require(
        not (mean.requires_grad or var.requires_grad),
        "detach() the mean and the variance that you return, or the running statistics would keep "
        "the graph of every batch alive.",
    )


def moved(running: Tensor, new: Tensor, momentum: float) -> Tensor:
    """What `running` holds after _move_toward."""
    _move_toward(running := running.clone(), new, momentum)
    return running


def check_running(student: Student) -> None:
    running, new = tensor([10.0, 0.0]), tensor([20.0, -1.0])
    slips = {
        "It did not change. Write to it in place, with += or copy_().": running,
        "Here momentum is the share of the new value, not of the old.": running.lerp(new, 0.9),
    }
    hint = "It becomes (1 - momentum) * running + momentum * new."
    compare(student, moved, running, new, 0.1, hint=hint, slips=slips)


def train(say: Say) -> None:
    model = nn.Sequential(
        nn.Flatten(),
        nn.Linear(64, 32), nn.BatchNorm1d(32), nn.ReLU(),
        nn.Linear(32, 32), nn.LayerNorm(32), nn.ReLU(),
        nn.Linear(32, 10),
    )  # fmt: skip
    learn_digits(say, model)


LESSON = Lesson(
    "10_normalisation",
    {_layer_norm: check_layer_norm, _batch_norm: check_batch_norm, _move_toward: check_running},
    train,
)
