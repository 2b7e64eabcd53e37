"""The optimizers. Each is a rule that updates one parameter, in place, given its gradient.

The rules work on arrays: an update needs no graph, and so pays for none.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from minitorch._tensor import Tensor
from minitorch.autograd.modes import enable_grad
from minitorch.autograd.node import wrap
from minitorch.backend import Array, devices, xp
from minitorch.optim.optimizer import Group, Optimizer, Params

__all__ = ["SGD", "Adam", "AdamW"]


class _Memory:
    """What a rule keeps about one parameter. `memory["name"]` is an array, at first of zeros."""

    def __init__(self, state: dict[str, Any], p: Tensor) -> None:
        self.state, self.p = state, p

    def __getitem__(self, name: str) -> Array:
        if self.state.get(name) is None:
            self.state[name] = wrap(xp.zeros_like(self.p._array))
        return self.state[name]._array

    def count_step(self) -> int:
        """The number of this update, from 1."""
        self.state["step"] = step = int(self.state.get("step", 0)) + 1
        return step


class _Rule(Optimizer):
    def _update(self, p: Array, grad: Array, memory: _Memory, group: Group) -> None:
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else enable_grad(closure)()
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None:
                    update = functools.partial(
                        self._update, memory=_Memory(self.state[p], p), group=group
                    )
                    devices.run(update, p._array, (-p.grad if group["maximize"] else p.grad)._array)
                    p._version.count += 1
        return loss

    def _check(self, group: Group) -> None:
        for name in self.defaults:
            if name == "betas":
                if len(group[name]) != 2 or not all(0 <= beta < 1 for beta in group[name]):
                    raise ValueError(f"betas must be two numbers in [0, 1), not {group[name]}")
            elif not group[name] >= 0:
                what = "the learning rate" if name == "lr" else name
                raise ValueError(f"{what} cannot be negative, as {group[name]} is")


def _with_decay(grad: Array, p: Array, group: Group) -> Array:
    """Weight decay as an L2 penalty: the gradient of ½ · weight_decay · p² is added."""
    return grad + group["weight_decay"] * p if group["weight_decay"] else grad


def _average(mean: Array, new: Array, keep: float) -> Array:
    """Update a moving average in place: mean = keep · mean + (1 - keep) · new."""
    mean *= keep
    mean += (1 - keep) * new
    return mean


class SGD(_Rule):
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

    def _update(self, p: Array, grad: Array, memory: _Memory, group: Group) -> None:
        grad = _with_decay(grad, p, group)
        if momentum := group["momentum"]:
            damped = group["dampening"] and "momentum_buffer" in memory.state  # not the first step
            velocity = memory["momentum_buffer"]
            velocity *= momentum
            velocity += (1 - group["dampening"]) * grad if damped else grad
            grad = grad + momentum * velocity if group["nesterov"] else velocity
        p -= float(group["lr"]) * grad


class Adam(_Rule):
    """p -= lr · m / (√v + eps), where m is a moving average of grad, and v one of grad².

    Both averages start at 0, and are divided by 1 - βᵗ to correct for that.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            dict(
                lr=lr,
                betas=betas,
                eps=eps,
                weight_decay=weight_decay,
                amsgrad=amsgrad,
                maximize=maximize,
                decoupled_weight_decay=decoupled_weight_decay,
            ),
        )

    def _update(self, p: Array, grad: Array, memory: _Memory, group: Group) -> None:
        lr, (beta1, beta2), t = float(group["lr"]), group["betas"], memory.count_step()
        if not group["decoupled_weight_decay"]:
            grad = _with_decay(grad, p, group)
        elif group["weight_decay"]:
            p *= 1 - lr * group["weight_decay"]
        m = _average(memory["exp_avg"], grad, beta1)
        v = _average(memory["exp_avg_sq"], grad * grad, beta2)
        if group["amsgrad"]:
            v = xp.maximum(memory["max_exp_avg_sq"], v, out=memory["max_exp_avg_sq"])
        correction = math.sqrt(1 - beta2**t)
        p -= m / (xp.sqrt(v) + group["eps"] * correction) * (lr * correction / (1 - beta1**t))


class AdamW(Adam):
    """Adam, with a weight decay that shrinks `p` itself and so stays out of the averages."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            maximize=maximize,
            decoupled_weight_decay=True,
        )
