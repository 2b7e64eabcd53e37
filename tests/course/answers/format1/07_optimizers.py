from __future__ import annotations

import minitorch
from minitorch.backend import Array
from minitorch.backend import xp
from minitorch.optim.optimizer import Group


class SGD:
    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        direction = grad + group["weight_decay"] * p
        if kept:
            kept[0][...] = group["momentum"] * kept[0] + direction
            direction = kept[0]
        p[...] = p - group["lr"] * direction


class Adam:
    def _update(self, p: Array, grad: Array, *kept: Array, group: Group, t: int) -> None:
        m, v = kept
        b1, b2 = group["betas"]
        if group["decoupled_weight_decay"]:
            p -= group["lr"] * group["weight_decay"] * p
        else:
            grad = grad + group["weight_decay"] * p
        m[...] = b1 * m + (1 - b1) * grad
        v[...] = b2 * v + (1 - b2) * grad**2
        m_hat, v_hat = m / (1 - b1**t), v / (1 - b2**t)
        p -= group["lr"] * m_hat / (xp.sqrt(v_hat) + group["eps"])
