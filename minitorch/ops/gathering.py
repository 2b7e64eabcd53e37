"""Gather and scatter: picking elements along one dimension by their indices, and placing them."""

from __future__ import annotations

import math
import operator
from typing import Any

from minitorch._tensor import Tensor, is_tensor
from minitorch.autograd.in_place import write
from minitorch.autograd.node import Op
from minitorch.backend import Array, dtypes, xp
from minitorch.ops import checks
from minitorch.ops.casting import Operand, constant
from minitorch.ops.checks import axis_of, broadcast_shapes, require_range
from minitorch.ops.creation import arange
from minitorch.ops.dispatch import public
from minitorch.ops.indexing import ALL, own_indices, take
from minitorch.ops.shapes import replaced

__all__ = [
    "gather", "index_add", "index_fill", "index_select", "scatter", "scatter_add", "take_along_dim",
]  # fmt: skip


def _at_least_1d(x: Tensor) -> Tensor:
    return x if x.ndim else x.view(1)


def _slices_at(x: Tensor, dim: int, index: Tensor) -> tuple[Any, ...]:
    """The index for `x[:, ..., index]`."""
    checks.require_indices(index)
    if index.ndim > 1:
        raise IndexError("index must be a vector; x[index] takes any shape")
    require_range(index, 0, x.size(dim))
    return (*[ALL] * axis_of(dim, x.ndim), own_indices(index.reshape(-1), x))


@public
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that a vector of indices names."""
    x = _at_least_1d(input)
    out = take(x, _slices_at(x, dim, index))
    return out if input.ndim else out.view(())


@public
def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: dtypes.Number = 1
) -> Tensor:
    """`index_add`, in place."""
    checks.require_same_dtype(input, source)
    x, source = _at_least_1d(input), _at_least_1d(source)
    if source.shape != (shape := replaced(x.shape, axis_of(dim, x.ndim), index.numel())):
        raise RuntimeError(f"source must have shape {shape}, with one slice for each index")
    source = source if alpha == 1 else source * alpha
    write(x, source, _slices_at(x, dim, index), accumulate=True)
    return input


@public
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: dtypes.Number = 1
) -> Tensor:
    """Add slice `i` of `source`, times `alpha`, to slice `index[i]` along `dim`."""
    return index_add_(input.clone(), dim, index, source, alpha=alpha)


@public
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """A copy in which the slices at `index` along `dim` are `value`."""
    out = input.clone()
    out.movedim(dim, 0)[index] = value
    return out


def elements_at(x: Tensor, axis: int, index: Tensor) -> tuple[Any, ...]:
    """The index for `x[i, ..., index[i, j, k], ..., k]`, with `index` at position `axis`."""
    return tuple(
        own_indices(index, x)
        if i == axis
        else arange(n, device=x.device).view(n, *[1] * (x.ndim - 1 - i))._array
        for i, n in enumerate(index.shape)
    )


def take_along(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """`gather`, for indices that are known to be in range."""
    return take(x, elements_at(x, axis, index)) if x.ndim else x.clone()


def _checked_elements_at(x: Tensor, dim: int, index: Tensor) -> tuple[Any, ...]:
    checks.require_indices(index)
    axis = axis_of(dim, x.ndim)
    if index.ndim != x.ndim or any(n > x.shape[i] for i, n in enumerate(index.shape) if i != axis):
        raise RuntimeError(
            "index must have as many dimensions as the input, and be no larger except in "
            f"dimension {dim}; try index.unsqueeze(dim)"
        )
    require_range(index, 0, x.shape[axis], error=RuntimeError)
    return elements_at(x, axis, index)


@public
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick an element for each entry of `index`: `out[i][j] = input[i][index[i][j]]` for `dim=1`.

    Any other `dim` works likewise, and the result has the shape of `index`. A typical use is to
    pick each sample's score for its own class.

    >>> scores = minitorch.tensor([[1, 2, 3], [4, 5, 6]])
    >>> scores.gather(1, minitorch.tensor([[2], [0]]))
    tensor([[3],
            [4]])
    """
    x = _at_least_1d(input)
    out = take(x, _checked_elements_at(x, dim, _at_least_1d(index)))
    return out if index.ndim else out.view(())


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


def _scatter(x: Tensor, dim: int, index: Tensor, src: Operand, accumulate: bool) -> Tensor:
    target, index = _at_least_1d(x), _at_least_1d(index)
    where = _checked_elements_at(target, dim, index)
    if is_tensor(src):
        checks.require_same_dtype(x, src)
        src = _at_least_1d(src)
        if src.ndim != index.ndim or any(map(operator.gt, index.shape, src.shape)):
            raise RuntimeError("src must have as many dimensions as index, and be no smaller")
        src = src[tuple(map(slice, index.shape))]
    write(target, constant(src, x.dtype, exact=True), where, accumulate)
    return x


@public
def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: dtypes.Number | None = None,
) -> Tensor:
    """`scatter`, in place."""
    given = [each for each in (src, value) if each is not None]
    if len(given) != 1:
        raise TypeError("give one of src and value")
    return _scatter(input, dim, index, given[0], accumulate=False)


@public
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: dtypes.Number | None = None,
) -> Tensor:
    """`out[i][index[i][j]] = src[i][j]` for `dim=1`, on a copy: the reverse of `gather`."""
    return scatter_(input.clone(), dim, index, src, value=value)


@public
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_add`, in place."""
    return _scatter(input, dim, index, src, accumulate=True)


@public
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`out[i][index[i][j]] += src[i][j]` for `dim=1`, on a copy."""
    return scatter_add_(input.clone(), dim, index, src)


class ScatterMax(Op):
    """out[g] = the largest x[i] with index[i] = g, or -∞;  dx = grad, shared among the largest"""

    saves = ("x", "out")

    def __init__(self, index: Array, groups: int) -> None:
        self.index, self.groups = (index,), groups

    def forward(self, x: Array) -> Array:
        out = xp.full((self.groups, *x.shape[1:]), -math.inf, like=x)
        xp.maximum_at(out, self.index, x)
        return out

    def backward_x(self, grad: Tensor) -> Tensor:
        largest = (self.x == take(self.out, self.index)).to(grad.dtype)
        ties = write(grad.new_zeros(grad.shape), largest, self.index, accumulate=True)
        return take(grad, self.index) * largest / take(ties, self.index)
