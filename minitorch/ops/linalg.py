"""Norms, distances, inverses, linear systems and determinants, of one matrix or of a batch."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minitorch._tensor import Tensor
from minitorch.autograd.fused import fused
from minitorch.autograd.modes import modes
from minitorch.autograd.node import Op, compute
from minitorch.autograd.outputs import MultiOutputOp
from minitorch.autograd.precision import widen
from minitorch.backend import Array, dtypes, xp
from minitorch.kernels import linalg as kernels
from minitorch.ops import checks
from minitorch.ops.casting import cast
from minitorch.ops.checks import Dims, axes_of
from minitorch.ops.creation import eye
from minitorch.ops.dispatch import public
from minitorch.ops.rearranging import stack
from minitorch.ops.reductions import root

__all__ = ["cdist", "det", "inverse", "norm"]


def _require_square(a: Tensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError("expected square matrices of float32 or float64")


class Solve(Op):
    """out = x⁻¹ @ y;  dy = x⁻ᵀ @ grad,  dx = -dy @ outᵀ"""

    saves = ("x",)
    saves_for_x = ("out",)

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
    A = A if left else A.mT
    if A.ndim == 2 and columns.ndim > 2:  # one system with more columns, not a copy of A for each
        by_row = columns.movedim(-2, 0)
        X = Solve().apply(A, by_row.flatten(1)).reshape(by_row.shape).movedim(0, -2).clone()
    else:
        X = Solve().apply(A, columns)
    return X.squeeze(-1) if vectors else X if left else X.mT


@public
def inv(A: Tensor) -> Tensor:
    """The inverse. To multiply by it, `solve` is faster and more accurate."""
    _require_square(A)
    return Solve().apply(A, eye(A.shape[-1], dtype=A.dtype, device=A.device))


@public
def inverse(input: Tensor) -> Tensor:
    """The inverse of a square matrix: the same as `linalg.inv`."""
    return inv(input)


class Det(Op):
    """out = det x;  dx = grad · the cofactors of x, which are det x · x⁻ᵀ if x has an inverse"""

    saves = ("x", "out")

    def forward(self, x: Array) -> Array:
        return xp.linalg("det", x)

    def backward_x(self, grad: Tensor) -> Tensor:
        try:
            cofactors = self.out[..., None, None] * inv(self.x).mT
        except xp.LinAlgError:
            if modes.grad:  # slow, but unlike the SVD it can be differentiated at any matrix
                cofactors = stack([self.cofactors(row) for row in range(self.x_shape[-1])], -2)
            else:
                cofactors = self.cofactors_by_svd()
        return grad[..., None, None] * cofactors

    def cofactors_by_svd(self) -> Tensor:
        """det x · x⁻ᵀ, in which each singular value cancels against its own reciprocal."""
        u, s, vt = Svd().apply(self.x)
        diagonal = eye(s.shape[-1], dtype=dtypes.bool_, device=s.device)
        all_others = s.unsqueeze(-2).masked_fill(diagonal, 1).prod(-1)
        return det(u @ vt)[..., None, None] * (u * all_others.unsqueeze(-2)) @ vt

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


class Svd(MultiOutputOp):
    """outs = (u, s, vᵀ), where x = u @ diag(s) @ vᵀ;  dx = u @ diag(grad of s) @ vᵀ, plus terms
    for any gradients of u and v

    See Townsend (2016), "Differentiating the Singular Value Decomposition".
    """

    saves = ("outs",)

    def forward(self, x: Array) -> Sequence[Array]:
        return tuple(xp.linalg("svd", x, full_matrices=False))

    def backward_x(
        self, grad_u: Tensor | None, grad_s: Tensor | None, grad_vt: Tensor | None
    ) -> Tensor:
        u, s, vt = self.outs
        dx = (u * (s.new_zeros(s.shape) if grad_s is None else grad_s).unsqueeze(-2)) @ vt
        if grad_u is not None:
            dx = dx + _through_singular_vectors(u, s, grad_u) @ vt
        if grad_vt is not None:
            dx = dx + u @ _through_singular_vectors(vt.mT, s, grad_vt.mT).mT
        return dx


def _through_singular_vectors(u: Tensor, s: Tensor, grad: Tensor) -> Tensor:
    """The columns of u can turn toward each other, or out of the space that they span."""
    s, overlap = s.unsqueeze(-2), u.mT @ grad
    diagonal = eye(s.shape[-1], dtype=dtypes.bool_, device=s.device)
    gaps = (s**2 - s.mT**2).masked_fill(diagonal, 1)
    turning = u @ ((overlap - overlap.mT) / gaps * s)
    return turning if u.shape[-1] == u.shape[-2] else turning + (grad - u @ overlap) / s


def _singular_values(x: Tensor) -> Tensor:
    if x.requires_grad and modes.grad:
        return Svd().apply(x)[1]
    return compute(lambda a: xp.linalg("svd", a, compute_uv=False), x)  # u and v take longer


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
        out = _singular_values(matrices).sum(-1)
    elif isinstance(order, str) or abs(order) not in (1, 2, math.inf):
        raise RuntimeError(
            f"a matrix norm's order must be 'fro', 'nuc', ±1, ±2 or ±inf, not {order!r}"
        )
    else:
        sums_over = -2 if abs(order) == 1 else -1
        sizes = _singular_values(matrices) if abs(order) == 2 else matrices.abs().sum(sums_over)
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


@fused(kernels.cdist)
def _cdist(x: Tensor, y: Tensor, *, p: float) -> Tensor:
    """The norm of the difference of each pair of rows. The two have the same batch dimensions."""
    return (x.unsqueeze(-2) - y.unsqueeze(-3)).norm(p, dim=-1)


@public
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The distances (..., n, m) from the rows of (..., n, d) to those of (..., m, d)."""
    if min(x1.ndim, x2.ndim) < 2 or x1.size(-1) != x2.size(-1) or p < 0:
        raise RuntimeError("expected two matrices with rows of one length, and p of 0 or more")
    batch = checks.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    dtype = dtypes.promote_types(x1.dtype, x2.dtype)
    x, y = (cast(z, dtype).expand(*batch, -1, -1) for z in (x1, x2))
    checks.require_float(x)
    return _cdist(x, y, p=p if x.size(-1) else 2)  # rows of no elements are 0 apart in any norm
