"""SGD and AdamW."""

from typing import Any

import minitorch
from minitorch import Tensor, tensor
from minitorch.learn.course.compare import compare
from minitorch.learn.course.lesson import Lesson, Say
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import learn_digits, perceptron
from minitorch.optim import SGD, Adam, AdamW

P, GRADS = tensor([1.0, -2.0]), tensor([[0.5, -4.0], [2.0, 1.0], [-1.0, 3.0]])
UNMOVED = "p did not move. `p = p - ...` only renames: change the array in place, with -=."
FORGOT = "Nothing was remembered between the steps. Change the arrays in `state` in place."


def steps(optimizer: Any, p: Tensor, grads: Tensor, **settings: Any) -> Tensor:
    """p after one step for each row of grads."""
    p = p.clone().requires_grad_()
    instance = optimizer([p], **settings)
    for p.grad in grads:
        instance.step()
    return p.detach()


def check_sgd(student: Student) -> None:
    hint = "With no momentum, `state` is empty, and p moves by -lr * grad."
    slips = {UNMOVED: P, "That goes uphill. Step against the gradient.": P + 0.1 * GRADS[0]}
    compare(student, steps, SGD, P, GRADS[:1], lr=0.1, hint=hint, slips=slips)
    hint = "First velocity = momentum * velocity + grad, in place. Then p moves by -lr * velocity."
    slips = {FORGOT: steps(SGD, P, GRADS, lr=0.1)}
    compare(student, steps, SGD, P, GRADS, lr=0.1, momentum=0.9, hint=hint, slips=slips)
    hint = "Weight decay adds weight_decay * p to the gradient, before the momentum sees it."
    for momentum in 0, 0.9:
        compare(
            student, steps, SGD, P, GRADS, lr=0.1, momentum=momentum, weight_decay=0.5, hint=hint
        )


def check_adam(student: Student) -> None:
    step = 0.1 * GRADS[0].sign()
    slips = {
        UNMOVED: P,
        "There is no bias correction. Divide m by 1 - beta1 ** t, and v by 1 - beta2 ** t.": (
            P - step * 0.1 / 0.001**0.5
        ),
        "m has no bias correction. Divide it by 1 - beta1 ** t.": P - step * 0.1,
        "v has no bias correction. Divide it by 1 - beta2 ** t.": P - step / 0.001**0.5,
        "The square root of v is missing.": P - 0.1 / GRADS[0],
    }
    hint = "Adam's first step moves each element by lr, against the sign of its gradient."
    compare(student, steps, Adam, P, GRADS[:1], lr=0.1, hint=hint, slips=slips)
    hint = (
        "Update m and v in place, and keep the bias correction out of them: it depends on t, and "
        "belongs only in the step."
    )
    compare(student, steps, Adam, P, GRADS, lr=0.1, betas=(0.8, 0.9), hint=hint)
    hint = "eps is added after the square root of the corrected v, not under it."
    compare(student, steps, Adam, P, GRADS, lr=0.1, eps=0.5, hint=hint)
    coupled = steps(Adam, P, GRADS, lr=0.1, weight_decay=0.5)
    hint = "With decoupled_weight_decay, first shrink p itself by the factor 1 - lr * weight_decay."
    slips = {f"The decay went into the gradient, and so into the averages. {hint}": coupled}
    compare(student, steps, AdamW, P, GRADS, lr=0.1, weight_decay=0.5, hint=hint, slips=slips)
    hint = "Without decoupled_weight_decay, weight_decay * p is added to the gradient, as in SGD."
    compare(student, steps, Adam, P, GRADS, lr=0.1, weight_decay=0.5, hint=hint)


def train(say: Say) -> None:
    runs: list[tuple[Any, dict[str, float]]] = [
        (SGD, {"lr": 0.1, "momentum": 0.9}),
        (AdamW, {"lr": 0.02}),
    ]
    for optimizer, settings in runs:
        say(f"{optimizer.__name__} with {settings}")
        minitorch.manual_seed(0)
        model = perceptron()
        learn_digits(say, model, optimizer(model.parameters(), **settings))


LESSON = Lesson(
    "07_optimizers",
    {SGD._update: check_sgd, Adam._update: check_adam},
    train,
    imports=("from minitorch.backend import xp",),
    docstrings={
        "SGD": "Stochastic gradient descent, with momentum and weight decay.",
        "SGD._update": "Make step number `t` for one parameter. Change `p` and `state` in place.",
        "Adam": "Gradient descent in which each element gets a step size of its own.",
        "Adam._update": "Make step number `t` for one parameter. Change `p` and `state` in place.",
    },
)
