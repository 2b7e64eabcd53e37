"""Less common operations, each composed of the others in a few lines."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from minitorch.backend.dtypes import float64
from minitorch.ops.casting import Operand
from minitorch.ops.checks import Dims, axis_of, broadcast_shapes, integer, public, require_float
from minitorch.ops.creation import Options, eye, like, linspace, settle
from minitorch.ops.piecewise import where
from minitorch.ops.rearranging import cat

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = [
    "addmm", "argwhere", "baddbmm", "cdist", "clamp_max", "clamp_min", "count_nonzero",
    "diag_embed", "diff", "histogram", "hstack", "index_fill", "isin", "logspace", "ravel",
    "take_along_dim", "vstack",
]  # fmt: skip


@public
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """`clamp(min=min)`"""
    return input.clamp(min=min)


@public
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """`clamp(max=max)`"""
    return input.clamp(max=max)


@public
def ravel(input: Tensor) -> Tensor:
    """`reshape(-1)`"""
    return input.reshape(-1)


@public
def argwhere(input: Tensor) -> Tensor:
    """`nonzero()`: a row of indices for each element that is not zero."""
    return input.nonzero()


@public
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not zero."""
    return input.ne(0).sum(dim)


@public
def isin(elements: Tensor, test_elements: Tensor, *, invert: bool = False) -> Tensor:
    """For each element, whether it is among `test_elements`."""
    found = elements.unsqueeze(-1).eq(test_elements.reshape(-1)).any(-1)
    return ~found if invert else found


@public
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices side by side, or vectors end to end."""
    parts = [x if x.ndim else x[None] for x in tensors]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


@public
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices one under another. A vector counts as a row."""
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in tensors])


@public
def diff(input: Tensor, n: int = 1, dim: int = -1) -> Tensor:
    """Each element less the one before it, `n` times over."""
    if n < 0:
        raise RuntimeError(f"n cannot be negative, as {n} is")
    before = (slice(None),) * axis_of(dim, input.ndim)
    for _ in range(n):
        input = input[*before, 1:] - input[*before, :-1]
    return input


@public
def diag_embed(input: Tensor) -> Tensor:
    """Vectors (..., n) become diagonal matrices (..., n, n)."""
    diagonal = eye(input.size(-1), device=input.device).bool()
    return where(diagonal, input.unsqueeze(-1), input.new_zeros(()))


@public
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with the other dimensions broadcast. With no `dim`, both are flattened first."""
    if dim is None:
        return input.reshape(-1).gather(0, indices.reshape(-1))
    if input.ndim != indices.ndim:
        raise RuntimeError("input and indices must have the same number of dimensions")
    x, index = input.movedim(dim, -1), indices.movedim(dim, -1)
    others = broadcast_shapes(x.shape[:-1], index.shape[:-1])
    return x.expand(*others, -1).gather(-1, index.expand(*others, -1)).movedim(-1, dim)


@public
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """A copy in which the slices at `index` along `dim` are `value`."""
    out = input.clone()
    out.movedim(dim, 0)[index] = value
    return out


def _add_product(x: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    x = x.expand(product.shape)
    return alpha * product + (beta * x if beta else 0)  # at beta = 0, not even a NaN gets through


@public
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta · input + alpha · mat1 @ mat2"""
    return _add_product(input, mat1.mm(mat2), beta, alpha)


@public
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """`addmm`, for batches of matrices."""
    return _add_product(input, batch1.bmm(batch2), beta, alpha)


@public
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The distances (..., n, m) from the rows of (..., n, d) to those of (..., m, d)."""
    if min(x1.ndim, x2.ndim) < 2 or x1.size(-1) != x2.size(-1) or p < 0:
        raise RuntimeError("expected two matrices with rows of one length, and p of 0 or more")
    return (x1.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, dim=-1)


@public
def logspace(
    start: Operand, end: Operand, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """`base` to the powers `linspace(start, end, steps)`."""
    dtype, device = settle(options)
    powers = base ** linspace(start, end, steps, dtype=float64, device=device)
    return powers.to(dtype).requires_grad_(options.get("requires_grad", False))


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


@public
def histogram(
    input: Tensor, bins: int = 100, *, range: Sequence[float] | None = None, density: bool = False
) -> Histogram:
    """The counts in equal bins, and the bins' edges. With `density`, the area under them is 1."""
    require_float(input)
    x = input.detach().reshape(-1)
    low, high = range or ((x.min().item(), x.max().item()) if len(x) else (0, 1))
    if integer(bins, "bins") < 1 or not 0 <= high - low < math.inf:
        raise RuntimeError(f"cannot make {bins} bins from {low} to {high}")
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges = linspace(low, high, bins + 1, **like(x, {}))
    x = x[(x >= edges[0]) & (x <= edges[-1])]
    place = ((x.double() - low) * bins / (high - low)).long().clamp(0, bins - 1)
    place += (x >= edges[place + 1]).long() - (x < edges[place]).long()  # the edges are rounded
    counts = place.clamp(max=bins - 1).bincount(minlength=bins).to(x.dtype)
    return Histogram(counts / (len(x) * diff(edges)) if density else counts, edges)
