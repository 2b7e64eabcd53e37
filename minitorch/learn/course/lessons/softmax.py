"""Stable softmax and cross-entropy."""

from collections.abc import Callable

from minitorch import Tensor, nn, tensor
from minitorch.learn.course.compare import compare, sample
from minitorch.learn.course.lesson import Lesson, Say
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import digits, learn_digits
from minitorch.nn.classification import _nll
from minitorch.ops.softmax import _log_softmax, _softmax


def check_both(student: Student, function: Callable[..., Tensor]) -> None:
    hint = "Sum along `axis`, with keepdim=True so that each sum lines up with its own scores."
    for shape, axis in ((3, 3), 1), ((2, 3), 0), ((2, 3, 4), 1):
        compare(student, function, sample(*shape), axis=axis, hint=hint)
    hint = "exp overflows from about 89. Subtract the largest score first: the shift cancels."
    compare(student, function, tensor([[1000.0, 999.0]]), axis=1, hint=hint)
    hint = "Shift each row by its own maximum, along `axis`, or a low row underflows to 0."
    compare(student, function, tensor([[500.0, 499.0], [-500.0, -499.0]]), axis=1, hint=hint)


def check_softmax(student: Student) -> None:
    check_both(student, _softmax)


def check_log_softmax(student: Student) -> None:
    check_both(student, _log_softmax)
    hint = "A tiny probability rounds to 0, whose log is -inf. Take the log only of the sum."
    compare(student, _log_softmax, tensor([[0.0, -200.0]]), axis=1, hint=hint)


def check_nll(student: Student) -> None:
    x = tensor([[-0.1, -2.5, -4.0], [-1.5, -0.5, -2.0], [-3.0, -1.0, -0.6]], requires_grad=True)
    target, weight = tensor([0, 2, 1]), tensor([1.0, 2.0, 5.0])
    plain = _nll(x, target, None, -100, "none")
    hint = "The loss of sample i is -log_probs[i, target[i]]: one number for each sample."
    slips = {"The minus sign is missing: a likelier class must cost less.": -plain}
    compare(student, _nll, x, target, None, -100, "none", hint=hint, slips=slips)
    compare(student, _nll, x[:2].detach(), target[:2], None, -100, "none", hint=hint)
    for reduction in "sum", "mean":
        hint = f"With this reduction, return the {reduction} of the samples' losses."
        compare(student, _nll, x, target, None, -100, reduction, hint=hint)

    hint = "Each sample's loss is multiplied by the weight of its class, weight[target[i]]."
    compare(student, _nll, x, target, weight, -100, "none", hint=hint)
    hint = "A weighted mean divides by the sum of the samples' weights, not by their number."
    compare(student, _nll, x[1:].detach(), target[1:], weight, -100, "mean", hint=hint)

    hint = "An ignored sample has a loss of 0. Its target is no valid index, so replace it first."
    compare(student, _nll, x, tensor([0, -100, 1]), None, -100, "none", hint=hint)
    hint = "A sample whose target is ignore_index does not count, in the sum or in the divisor."
    compare(student, _nll, x, target, None, 2, "mean", hint=hint)
    compare(student, _nll, x, tensor([2, -100, 1]), weight, -100, "mean", hint=hint)

    hint = "Smoothing mixes the loss of the true class with the mean of the losses of all classes."
    compare(student, _nll, x, target, None, -100, "none", 0.2, hint=hint)
    hint += " Each class keeps its own weight there, and an ignored sample still costs 0."
    compare(student, _nll, x, tensor([2, -100, 1]), weight, -100, "mean", 0.2, hint=hint)


def train(say: Say) -> None:
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
    learn_digits(say, model)
    images, labels = digits(train=False)
    chances = " ".join(f"{p:.0%}" for p in model(images[:1]).softmax(1)[0].tolist())
    say(f"for a {labels[0].item()}, its probabilities of 0 to 9 are {chances}")


LESSON = Lesson(
    "06_softmax",
    {_softmax: check_softmax, _log_softmax: check_log_softmax, _nll: check_nll},
    train,
    docstrings={
        "_softmax": "Turn scores of any size into probabilities that add up to 1 along `axis`.",
        "_log_softmax": "The log of the softmax, finite even where the probability rounds to 0.",
        "_nll": "The loss for log-probabilities of shape (N, C) and the N true classes.",
    },
)
