"""Stochastic gradient descent, with momentum."""

from __future__ import annotations

from minitorch.backend import Array
from minitorch.optim.optimizer import Group, Params
from minitorch.optim.update_rule import State, UpdateRule, with_weight_decay

__all__ = ["SGD"]


class SGD(UpdateRule):
    """Gradient descent: v = momentum · v + grad,  p -= lr · v"""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            dict(
                lr=lr,
                momentum=momentum,
                dampening=dampening,
                weight_decay=weight_decay,
                nesterov=nesterov,
                maximize=maximize,
            ),
        )

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("Nesterov momentum needs a momentum above 0, and no dampening")

    def _state_names(self, group: Group) -> list[str]:
        return ["momentum_buffer"] if group["momentum"] else []

    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        grad = with_weight_decay(grad, p, group)
        if momentum := group["momentum"]:
            velocity = state["momentum_buffer"]
            velocity *= momentum
            velocity += (1 - group["dampening"]) * grad if group["dampening"] and t > 1 else grad
            grad = grad + momentum * velocity if group["nesterov"] else velocity
        p -= float(group["lr"]) * grad
