"""Linear algebra, under PyTorch's path."""

from minitorch.backend.xp import LinAlgError
from minitorch.ops.linalg import det, inv, solve
from minitorch.ops.linalg import linalg_norm as norm

__all__ = ["LinAlgError", "det", "inv", "norm", "solve"]
