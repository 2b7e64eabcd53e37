"""Norms, inverses, linear systems and determinants. Each also takes a batch of matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from minitorch.autograd.modes import modes
from minitorch.autograd.node import Op, compute
from minitorch.backend import Array, dtypes, xp
from minitorch.ops import checks
from minitorch.ops.casting import cast, widen
from minitorch.ops.checks import Dims, axes_of, public
from minitorch.ops.creation import eye
from minitorch.ops.rearranging import stack
from minitorch.ops.reductions import root

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = ["norm"]


def _require_square(a: Tensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError("expected square matrices of float32 or float64")


class Solve(Op):
    """out = x⁻¹ @ y;  dy = x⁻ᵀ @ grad,  dx = -dy @ outᵀ"""

    saves = ("x", "out")

    def forward(self, x: Array, y: Array) -> Array:
        batch = checks.broadcast_shapes(x.shape[:-2], y.shape[:-2])  # CuPy does not broadcast
        return xp.linalg("solve", *(xp.broadcast_to(z, batch + z.shape[-2:]) for z in (x, y)))

    def backward_x(self, grad: Tensor) -> Tensor:
        return -self.backward_y(grad) @ self.out.mT

    def backward_y(self, grad: Tensor) -> Tensor:
        return Solve().apply(self.x.mT, grad)


@public
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X for which `A @ X = B`, or `X @ A = B` if not `left`. B may be vectors or matrices."""
    _require_square(A)
    checks.require_same_dtype(A, B)
    vectors = B.ndim == 1 or B.shape == A.shape[:-1]
    if B.ndim == 0 or (vectors and not left):
        raise RuntimeError("B has too few dimensions; try B.unsqueeze(0)")
    columns = B.unsqueeze(-1) if vectors else B if left else B.mT
    if columns.shape[-2] != A.shape[-1]:
        raise RuntimeError(f"A is for {A.shape[-1]} equations, but B is for {columns.shape[-2]}")
    X = Solve().apply(A if left else A.mT, columns)
    return X.squeeze(-1) if vectors else X if left else X.mT


@public
def inv(A: Tensor) -> Tensor:
    """The inverse. To multiply by it, `solve` is faster and more accurate."""
    _require_square(A)
    return Solve().apply(A, eye(A.shape[-1], dtype=A.dtype, device=A.device))


class Det(Op):
    """out = det x;  dx = grad · the cofactors of x, which are det x · x⁻ᵀ if x has an inverse"""

    saves = ("x", "out")

    def forward(self, x: Array) -> Array:
        return xp.linalg("det", x)

    def backward_x(self, grad: Tensor) -> Tensor:
        try:
            cofactors = self.out[..., None, None] * inv(self.x).mT
        except xp.LinAlgError:
            cofactors = stack([self.cofactors(row) for row in range(self.x_shape[-1])], -2)
        return grad[..., None, None] * cofactors

    def cofactors(self, row: int) -> Tensor:
        """By their definition: the determinants with that row replaced by each unit vector."""
        x = self.x.unsqueeze(-3)
        units = eye(x.shape[-1], dtype=x.dtype, device=x.device)
        return det(units.unsqueeze(1).where(units[row, :, None].bool(), x))


@public
def det(A: Tensor) -> Tensor:
    """The determinant."""
    _require_square(A)
    return Det().apply(A)


class SingularValues(Op):
    """out = s, where x = u @ diag(s) @ vᵀ;  dx = u @ diag(grad) @ vᵀ"""

    saves = ("x",)

    def forward(self, x: Array) -> Array:
        return xp.linalg("svd", x, compute_uv=False)

    def backward_x(self, grad: Tensor) -> Tensor:
        if modes.grad:
            raise NotImplementedError(
                "matrix norms of order 2, -2 and 'nuc' have no second derivative in minitorch, so "
                "they cannot be differentiated with create_graph=True"
            )

        def rebuild(x: Array, s: Array) -> Array:
            u, _, vt = xp.linalg("svd", x, full_matrices=False)
            return xp.matmul(u * s[..., None, :], vt)

        return compute(rebuild, self.x, grad)


def _vector_norm(x: Tensor, p: float, dim: Dims, keepdim: bool) -> Tensor:
    if p == 0:
        return x.abs().sign().sum(dim, keepdim)
    if math.isinf(p):
        return x.abs().amax(dim, keepdim) if p > 0 else x.abs().amin(dim, keepdim)
    if p == 2:
        return root((x * x).sum(dim, keepdim), 2)
    powers = root(x.abs(), 1 / p) if p > 0 else x.abs() ** p
    return root(powers.sum(dim, keepdim), p) if p > 0 else powers.sum(dim, keepdim) ** (1 / p)


def _matrix_norm(x: Tensor, order: float | str, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    if len(axes) != 2:
        raise RuntimeError(
            f"a norm of order {order!r} is over 1 or 2 dimensions; choose them with dim"
        )
    matrices = x.movedim(axes, (-2, -1))
    if order == "fro":
        out = _vector_norm(matrices, 2, (-2, -1), False)
    elif order == "nuc":
        out = SingularValues().apply(matrices).sum(-1)
    elif isinstance(order, str) or abs(order) not in (1, 2, math.inf):
        raise RuntimeError(
            f"a matrix norm's order must be 'fro', 'nuc', ±1, ±2 or ±inf, not {order!r}"
        )
    else:
        sums_over = -2 if abs(order) == 1 else -1
        sizes = (
            SingularValues().apply(matrices) if abs(order) == 2 else matrices.abs().sum(sums_over)
        )
        out = sizes.amax(-1) if order > 0 else sizes.amin(-1)
    return out.reshape([1 if i in axes else n for i, n in enumerate(x.shape)]) if keepdim else out


@public
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """(Σ |x|ᵖ)^(1/p) over all of `dim`, as if they were one vector. By default, p is 2."""
    x = cast(input, dtypes.resolve(dtype, input.dtype))
    checks.require_float(x)
    if isinstance(p, str) and p != "fro":
        return cast(_matrix_norm(widen(x), p, axes_of(dim, x.ndim), keepdim), x.dtype)
    return cast(
        _vector_norm(widen(x), 2 if p is None or isinstance(p, str) else p, dim, keepdim), x.dtype
    )


@public
def linalg_norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """A vector norm over one dimension, or a matrix norm over two. With no `ord`: √Σx²."""
    axes = axes_of(dim, A.ndim)
    if ord is None or (len(axes) < 2 and not isinstance(ord, str)):
        return norm(A, ord, dim, keepdim, dtype=dtype)
    x = cast(A, dtypes.resolve(dtype, A.dtype))
    checks.require_float(x)
    return cast(_matrix_norm(widen(x), ord, axes, keepdim), x.dtype)
