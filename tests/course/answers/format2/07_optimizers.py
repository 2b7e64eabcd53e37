from __future__ import annotations

import minitorch
from minitorch.backend import Array
from minitorch.backend import xp
from minitorch.optim.optimizer import Group
from minitorch.optim.update_rule import State


class SGD:
    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        direction = grad + group["weight_decay"] * p
        if state:
            state["momentum_buffer"][...] = group["momentum"] * state["momentum_buffer"] + direction
            direction = state["momentum_buffer"]
        p[...] = p - group["lr"] * direction


class Adam:
    def _update(self, p: Array, grad: Array, state: State, group: Group, t: int) -> None:
        m, v = state["exp_avg"], state["exp_avg_sq"]
        b1, b2 = group["betas"]
        if group["decoupled_weight_decay"]:
            p -= group["lr"] * group["weight_decay"] * p
        else:
            grad = grad + group["weight_decay"] * p
        m[...] = b1 * m + (1 - b1) * grad
        v[...] = b2 * v + (1 - b2) * grad**2
        m_hat, v_hat = m / (1 - b1**t), v / (1 - b2**t)
        p -= group["lr"] * m_hat / (xp.sqrt(v_hat) + group["eps"])
