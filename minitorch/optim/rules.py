"""The optimizers. Each is a rule that updates one parameter, in place, given its gradient.

The rules work on arrays: an update needs no graph, and so pays for none.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

from minitorch._tensor import Tensor
from minitorch.autograd.modes import enable_grad
from minitorch.autograd.node import is_tensor
from minitorch.backend import Array, devices, xp
from minitorch.ops.creation import full_like
from minitorch.optim.optimizer import Group, Optimizer, Params

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "RMSprop"]


class _Rule(Optimizer):
    def _remembers(self, group: Group) -> list[str]:
        """The names of the arrays that are kept for each parameter."""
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
                t, kept = self._recall(p, names, group) if names else (1, [])
                tensors = [p, -grad if group["maximize"] else grad, *kept]
                update = functools.partial(self._update, group=group, t=t)
                devices.run(functools.partial(xp.elementwise, update), *[x._array for x in tensors])
                p._version.bump()
        return loss

    def _recall(self, p: Tensor, names: list[str], group: Group) -> tuple[int, list[Tensor]]:
        """Count one more update of `p`, and fetch what is kept for it."""
        state = self.state[p]
        # PyTorch's SGD saves no count, but a velocity shows that this is not the first update.
        state["step"] = int(state.get("step", state.get(names[0]) is not None)) + 1
        for name in names:
            if state.get(name) is None:
                state[name] = full_like(p, group.get("initial_accumulator_value", 0))
        return state["step"], [state[name] for name in names]

    def _check_state(self, p: Tensor, state: dict[str, Any], key: int | str) -> None:
        for name, x in state.items():
            if name != "step" and x is not None and not (is_tensor(x) and x.shape == p.shape):
                got = x._describe() if is_tensor(x) else f"a {type(x).__name__}"
                raise ValueError(
                    f"load_state_dict(): {name} of parameter {key!r} is {got}, but should be a "
                    f"minitorch tensor of shape {tuple(p.shape)}"
                )

    def _check(self, group: Group) -> None:
        for name in self.defaults:
            if name == "betas":
                if len(group[name]) != 2 or not all(0 <= beta < 1 for beta in group[name]):
                    raise ValueError(f"betas must be two numbers in [0, 1), not {group[name]}")
            elif name in ("alpha", "rho") and not 0 <= group[name] <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {group[name]}")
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

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:  # even if the state is a plain Adam's
            group["decoupled_weight_decay"] = True


class Adagrad(_Rule):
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

    def _remembers(self, group: Group) -> list[str]:
        return ["sum"]

    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        grad, (squares,) = _with_decay(grad, p, group), kept
        squares += grad * grad
        lr = float(group["lr"]) / (1 + (t - 1) * group["lr_decay"])
        p -= lr * grad / (xp.sqrt(squares) + group["eps"])


class RMSprop(_Rule):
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

    def _remembers(self, group: Group) -> list[str]:
        names = ["square_avg", "grad_avg"] if group["centered"] else ["square_avg"]
        return [*names, "momentum_buffer"] if group["momentum"] else names

    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        grad = _with_decay(grad, p, group)
        v = _average(kept[0], grad * grad, group["alpha"])
        if group["centered"]:
            mean = _average(kept[1], grad, group["alpha"])
            v = xp.positive_part(v - mean * mean)  # rounding can take it below 0
        step = grad / (xp.sqrt(v) + group["eps"])
        if group["momentum"]:
            velocity = kept[-1]
            velocity *= group["momentum"]
            velocity += step
            step = velocity
        p -= float(group["lr"]) * step


class Adadelta(_Rule):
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

    def _remembers(self, group: Group) -> list[str]:
        return ["square_avg", "acc_delta"]

    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        grad, (v, u) = _with_decay(grad, p, group), kept
        _average(v, grad * grad, group["rho"])
        step = grad * xp.sqrt((u + group["eps"]) / (v + group["eps"]))
        _average(u, step * step, group["rho"])
        p -= float(group["lr"]) * step
