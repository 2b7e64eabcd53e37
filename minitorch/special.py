"""Special functions, under PyTorch's path and SciPy's names."""

from minitorch.ops.exponential import exp2, expm1, log1p, logit, xlogy
from minitorch.ops.exponential import sigmoid as expit
from minitorch.ops.reductions import logsumexp
from minitorch.ops.softmax import log_softmax, softmax
from minitorch.ops.special import digamma, erf, erfc, erfinv, polygamma
from minitorch.ops.special import lgamma as gammaln

__all__ = [
    "digamma", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammaln", "log1p", "log_softmax",
    "logit", "logsumexp", "polygamma", "softmax", "xlogy",
]  # fmt: skip
