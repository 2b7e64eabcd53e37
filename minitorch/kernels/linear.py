"""The linear layer, as one matrix product however many batch dimensions there are."""

from minitorch.backend import Array, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.rows import as_rows, column_sums


def linear(x: Array, weight: Array, bias: Array) -> Result:
    """out = x @ weightᵀ + bias;  dx = grad @ weight,  dweight = gradᵀ @ x,  dbias = Σ grad"""
    rows = as_rows(x)
    out = xp.matmul(rows, weight.T)
    if bias is not None:
        out += bias

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad = xp.contiguous(as_rows(grad))
        return [
            xp.matmul(grad, weight).reshape(x.shape) if needed[0] else None,
            xp.matmul(grad.T, rows) if needed[1] else None,
            column_sums(grad) if needed[2] else None,
        ]

    return out.reshape(*x.shape[:-1], len(weight)), backward
