"""How far one distribution is from another."""

from __future__ import annotations

import math

from minitorch._tensor import Tensor
from minitorch.distributions.bernoulli import Bernoulli
from minitorch.distributions.categorical import Categorical
from minitorch.distributions.distribution import Discrete, Distribution
from minitorch.distributions.normal import Normal
from minitorch.nn.loss import times_log

__all__ = ["kl_divergence"]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The expected value of log p(x) - log q(x), for x drawn from p. The two are of one kind."""
    if isinstance(p, Normal) and isinstance(q, Normal):
        ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
        return (ratio**2 + distance**2 - 1) / 2 - ratio.log()
    for kind in (Bernoulli, Categorical):
        if isinstance(p, kind) and isinstance(q, kind):
            return _sum_over_outcomes(p, q)
    raise NotImplementedError(
        f"kl_divergence(): there is no formula for {type(p).__name__} and {type(q).__name__}; "
        "estimate it as the mean of p.log_prob(x) - q.log_prob(x) over draws from p"
    )


def _sum_over_outcomes(p: Discrete, q: Discrete) -> Tensor:
    (p_probs, p_logs), (q_probs, q_logs) = p._table(), q._table()
    if p_probs.shape[-1] != q_probs.shape[-1]:
        raise RuntimeError(
            f"kl_divergence(): p has {p_probs.shape[-1]} classes, but q has {q_probs.shape[-1]}"
        )
    if not q._has_logits:  # then its logarithms were kept finite
        q_logs = q_logs.masked_fill(q_probs == 0, -math.inf)
    gap = (p_logs - q_logs).masked_fill(p_logs.isinf(), 0)  # both may rule an outcome out
    return times_log(p_probs, gap).sum(-1)
