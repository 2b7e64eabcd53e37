"""Linear algebra, under PyTorch's path."""

from minitorch.backend.xp import LinAlgError
from minitorch.ops.decompositions import cholesky, eigh, eigvalsh, svdvals
from minitorch.ops.decompositions import linalg_qr as qr
from minitorch.ops.decompositions import linalg_svd as svd
from minitorch.ops.least_squares import lstsq, matrix_rank, pinv
from minitorch.ops.linalg import (
    det,
    inv,
    matrix_exp,
    matrix_power,
    slogdet,
    solve,
    solve_triangular,
)
from minitorch.ops.norms import cond, matrix_norm, vector_norm
from minitorch.ops.norms import linalg_norm as norm
from minitorch.ops.products import linalg_cross as cross
from minitorch.ops.products import matmul, multi_dot

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "eigh", "eigvalsh", "inv", "lstsq", "matmul",
    "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot", "norm", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "svd", "svdvals", "vector_norm",
]  # fmt: skip
