"""Adagrad, RMSprop and Adadelta: Adam's forerunners, which give each element its own step size."""

from __future__ import annotations

from minitorch.backend import Array, xp
from minitorch.optim.optimizer import Group, Params
from minitorch.optim.update_rule import State, UpdateRule, moving_average, with_weight_decay

__all__ = ["Adadelta", "Adagrad", "RMSprop"]


class Adagrad(UpdateRule):
    """p -= lr · grad / (√s + eps), where s is the sum of all the grad² so far.

    In update number t, `lr` is first divided by 1 + (t - 1) · lr_decay.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            dict(
                lr=lr,
                lr_decay=lr_decay,
                weight_decay=weight_decay,
                initial_accumulator_value=initial_accumulator_value,
                eps=eps,
                maximize=maximize,
            ),
        )

    def _state_names(self, group: Group) -> list[str]:
        return ["sum"]

    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        grad, squares = with_weight_decay(grad, p, group), state["sum"]
        squares += grad * grad
        lr = float(group["lr"]) / (1 + (t - 1) * group["lr_decay"])
        p -= lr * grad / (xp.sqrt(squares) + group["eps"])


class RMSprop(UpdateRule):
    """p -= lr · grad / (√v + eps), where v is a moving average of grad².

    If `centered`, v is the variance of grad instead. `momentum` acts on the quotient.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            dict(
                lr=lr,
                alpha=alpha,
                eps=eps,
                weight_decay=weight_decay,
                momentum=momentum,
                centered=centered,
                maximize=maximize,
            ),
        )

    def _state_names(self, group: Group) -> list[str]:
        names = ["square_avg", "grad_avg"] if group["centered"] else ["square_avg"]
        return [*names, "momentum_buffer"] if group["momentum"] else names

    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        grad = with_weight_decay(grad, p, group)
        v = moving_average(state["square_avg"], grad * grad, group["alpha"])
        if group["centered"]:
            mean = moving_average(state["grad_avg"], grad, group["alpha"])
            v = xp.positive_part(v - mean * mean)  # rounding can take it below 0
        step = grad / (xp.sqrt(v) + group["eps"])
        if group["momentum"]:
            velocity = state["momentum_buffer"]
            velocity *= group["momentum"]
            velocity += step
            step = velocity
        p -= float(group["lr"]) * step


class Adadelta(UpdateRule):
    """p -= lr · step, with step = grad · √(u + eps) / √(v + eps)

    v is a moving average of grad², and u one of the earlier step².
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize)
        )

    def _state_names(self, group: Group) -> list[str]:
        return ["square_avg", "acc_delta"]

    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        grad, v, u = with_weight_decay(grad, p, group), state["square_avg"], state["acc_delta"]
        moving_average(v, grad * grad, group["rho"])
        step = grad * xp.sqrt((u + group["eps"]) / (v + group["eps"]))
        moving_average(u, step * step, group["rho"])
        p -= float(group["lr"]) * step
