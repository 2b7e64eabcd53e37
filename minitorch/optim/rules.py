"""The optimizers. Each is a rule that updates one parameter, in place, given its gradient.

The rules work on arrays: an update needs no graph, and so pays for none.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from minitorch.autograd.modes import enable_grad
from minitorch.backend import Array, devices, xp
from minitorch.ops.creation import zeros_like
from minitorch.optim.optimizer import Group, Optimizer, Params

__all__ = ["SGD", "Adam", "AdamW"]


class _Rule(Optimizer):
    def _remembers(self, group: Group) -> list[str]:
        """The names of the arrays that are kept for each parameter. They start at zero."""
        raise NotImplementedError

    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        """Make update number `t`, from 1, to `p` and to the arrays that are kept for it."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else enable_grad(closure)()
        for group in self.param_groups:
            names = self._remembers(group)
            for p in group["params"]:
                if (grad := p.grad) is None:
                    continue
                state = self.state[p]
                state["step"] = t = int(state.get("step", bool(state))) + 1
                for name in names:
                    if name not in state:
                        state[name] = zeros_like(p)
                tensors = [
                    p,
                    -grad if group["maximize"] else grad,
                    *[state[name] for name in names],
                ]
                update = functools.partial(self._update, group=group, t=t)
                devices.run(functools.partial(xp.elementwise, update), *[x._array for x in tensors])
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

    def _remembers(self, group: Group) -> list[str]:
        return ["momentum_buffer"] if group["momentum"] else []

    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        grad = _with_decay(grad, p, group)
        for velocity in kept:
            velocity *= group["momentum"]
            velocity += (1 - group["dampening"]) * grad if group["dampening"] and t > 1 else grad
            grad = grad + group["momentum"] * velocity if group["nesterov"] else velocity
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

    def _remembers(self, group: Group) -> list[str]:
        return ["exp_avg", "exp_avg_sq"] + ["max_exp_avg_sq"] * group["amsgrad"]

    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        lr, (beta1, beta2) = float(group["lr"]), group["betas"]
        if not group["decoupled_weight_decay"]:
            grad = _with_decay(grad, p, group)
        elif group["weight_decay"]:
            p *= 1 - lr * group["weight_decay"]
        m, v = _average(kept[0], grad, beta1), _average(kept[1], grad * grad, beta2)
        if group["amsgrad"]:
            v = xp.maximum(kept[2], v, out=kept[2])
        correction = math.sqrt(1 - beta2**t)
        step = xp.sqrt(v)  # from here on in place, which saves three temporary arrays
        step += group["eps"] * correction
        step = xp.divide(m, step, out=step if step.ndim else None)
        step *= lr * correction / (1 - beta1**t)
        p -= step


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
