"""Adam and AdamW."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from minitorch.backend import Array, xp
from minitorch.kernels import adam as kernels
from minitorch.optim.optimizer import Group, Params
from minitorch.optim.update_rule import State, UpdateRule, with_weight_decay

__all__ = ["Adam", "AdamW"]


class Adam(UpdateRule):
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

    def _state_names(self, group: Group) -> list[str]:
        return ["exp_avg", "exp_avg_sq"] + ["max_exp_avg_sq"] * group["amsgrad"]

    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        lr, (beta1, beta2), eps = float(group["lr"]), group["betas"], group["eps"]
        if group["decoupled_weight_decay"]:
            p *= 1 - lr * group["weight_decay"]
        else:
            grad = with_weight_decay(grad, p, group)
        m, v = state["exp_avg"], state["exp_avg_sq"]
        m[...] = beta1 * m + (1 - beta1) * grad
        v[...] = beta2 * v + (1 - beta2) * grad * grad
        if group["amsgrad"]:  # a variant that uses the largest v so far
            v = xp.maximum(state["max_exp_avg_sq"], v, out=state["max_exp_avg_sq"])
        m_hat = m / (1 - beta1**t)
        v_hat = v / (1 - beta2**t)
        p -= lr * m_hat / (xp.sqrt(v_hat) + eps)

    _kernel = staticmethod(kernels.adam)  # the same, with fewer passes over the arrays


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
