"""Joining, splitting, repeating and reversing tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Literal

from minitorch._checks import integer, integers
from minitorch._tensor import Tensor, is_tensor
from minitorch.autograd.gradients import Gradient
from minitorch.autograd.node import Op, compute
from minitorch.autograd.views import take_view
from minitorch.backend import Array, dtypes, xp
from minitorch.ops.casting import cast
from minitorch.ops.checks import axes_of, axis_of, require_indices
from minitorch.ops.creation import arange, as_tensor, eye
from minitorch.ops.dispatch import public
from minitorch.ops.indexing import ALL, Slice, take
from minitorch.ops.piecewise import where
from minitorch.ops.shapes import replaced

__all__ = [
    "cat", "chunk", "concat", "concatenate", "diag", "diag_embed", "flip", "hstack", "meshgrid",
    "repeat_interleave", "roll", "split", "stack", "tile", "tril", "triu", "unbind", "vstack",
]  # fmt: skip


class Cat(Op):
    """out = the inputs, end to end along an axis;  each gets its own stretch of grad"""

    def __init__(self, axis: int, sizes: list[int]) -> None:
        self.axis, self.sizes = axis, sizes

    def forward(self, *xs: Array) -> Array:
        return xp.concatenate(xs, self.axis)

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        return grad.split(self.sizes, self.axis)


class Stack(Op):
    """out[i] = input i;  each gets its own row of grad"""

    def forward(self, *xs: Array) -> Array:
        return xp.concatenate([x[None] for x in xs], 0)

    def backward(self, grad: Tensor, needed: Sequence[bool]) -> Sequence[Gradient]:
        return grad.unbind()


def _require_tensors(tensors: Sequence[Tensor], error: type[Exception]) -> None:
    if not isinstance(tensors, (list, tuple)) or not all(map(is_tensor, tensors)):
        raise TypeError("expected a list or a tuple of tensors, as in cat([x, y])")
    if not tensors:
        raise error("expected at least one tensor, but the list is empty")


def _in_one_dtype(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    found = {x._dtype for x in tensors}
    if len(found) == 1:
        return tensors
    dtype = functools.reduce(dtypes.promote_types, found)
    return [cast(x, dtype) for x in tensors]


@public
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have. An empty vector joins with anything.

    >>> minitorch.cat([minitorch.ones(2, 3), minitorch.ones(2, 1)], dim=1).shape
    minitorch.Size([2, 4])
    """
    _require_tensors(tensors, ValueError)
    tensors = _in_one_dtype(tensors)
    shapes = [x._array.shape for x in tensors if x._array.shape != (0,)]
    first, axis = (shapes[0], axis_of(dim, len(shapes[0]))) if shapes else ((0,), 0)
    before, after = first[:axis], first[axis + 1 :]
    parts, sizes = [], []
    for x in tensors:
        if not (first and x.ndim):
            raise RuntimeError("0-d tensors have no dimension to be joined along; use stack()")
        if x._array.shape == (0,):
            x = x.view(*before, 0, *after)
        shape = x._array.shape
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise RuntimeError(
                f"sizes must match except in dimension {dim}, but shapes {first} and {shape} do not"
            )
        parts.append(x)
        sizes.append(shape[axis])
    return Cat(axis, sizes).apply(*parts)


concat = concatenate = cat


@public
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    _require_tensors(tensors, RuntimeError)
    shape, place = tensors[0]._array.shape, tensors[0].device
    for i, x in enumerate(tensors):
        if x._array.shape != shape:
            raise RuntimeError(
                f"every tensor must have the same shape, but entry 0 has {shape} and entry {i} has "
                f"{x._array.shape}; pad them, or use cat()"
            )
        if not shape and x.device is not place:  # elsewhere, a 0-d tensor goes with any device
            raise RuntimeError(
                f"the tensors are on two devices, {place} and {x.device}; move one with .to(device)"
            )
    joined = Stack().apply(*_in_one_dtype(tensors))
    return joined.movedim(0, dim) if dim else joined


@public
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices side by side, or vectors end to end."""
    _require_tensors(tensors, RuntimeError)
    parts = [x if x.ndim else x[None] for x in tensors]
    return cat(parts, 1 if parts[0].ndim > 1 else 0)


@public
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices one under another. A vector counts as a row."""
    _require_tensors(tensors, RuntimeError)
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in tensors])


@public
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views of consecutive parts: of one size, the last maybe smaller, or of the sizes listed."""
    length, sizes = tensor.size(dim), integers([split_size_or_sections])
    if not isinstance(split_size_or_sections, Sequence) and sizes[0] > 0:
        sizes = tuple(min(sizes[0], length - at) for at in range(0, length or 1, sizes[0]))
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise RuntimeError(f"the sizes {sizes} do not add up to {length}, that of dimension {dim}")
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return _views_along(tensor, dim, itertools.starmap(slice, ends))


def _views_along(x: Tensor, dim: int, entries: Iterable[int | slice]) -> tuple[Tensor, ...]:
    before = (ALL,) * axis_of(dim, x.ndim)
    return tuple([take_view(x, Slice((*before, entry))) for entry in entries])


@public
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Split into at most `chunks` views of equal size, the last maybe smaller."""
    if integer(chunks, "chunks") < 1:
        raise RuntimeError(f"chunks must be at least 1, not {chunks}")
    return split(input, -(-input.size(dim) // chunks) or [0] * chunks, dim)


@public
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`: the reverse of `stack`."""
    return _views_along(input, dim, range(input.size(dim)))


@public
def repeat(input: Tensor, *repeats: int | Sequence[int]) -> Tensor:
    """A copy with the whole tensor repeated so many times along each dimension."""
    counts = integers(repeats)
    if len(counts) < input.ndim or min(counts, default=0) < 0:
        raise RuntimeError(f"expected a count of 0 or more for each dimension, not {counts}")
    pairs = list(zip(counts, (1,) * (len(counts) - input.ndim) + input.shape, strict=True))
    spaced = input.reshape([n for _, size in pairs for n in (1, size)])
    copies = spaced.expand([n for pair in pairs for n in pair]).clone()
    return copies.reshape([count * size for count, size in pairs])


@public
def tile(input: Tensor, *counts: int | Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    """`repeat`, where counts that are missing at the front are 1."""
    dims = integers(counts) + tuple(dims)
    return repeat(input, (1,) * (input.ndim - len(dims)) + dims)


@public
def repeat_interleave(
    input: Tensor, repeats: int | Tensor | None = None, dim: int | None = None
) -> Tensor:
    """Repeat each slice in turn: [a, b] becomes [a, a, b, b]. Counts alone repeat 0, 1, ..."""
    if repeats is None:
        input, repeats = arange(len(input), dtype=input.dtype, device=input.device), input
    x, axis = (input.flatten(), 0) if dim is None else (input, axis_of(dim, input.ndim))
    counts = as_tensor(repeats, device=repeats.device if is_tensor(repeats) else "cpu")
    require_indices(counts, "repeats")
    if counts.ndim > 1 or counts.numel() not in (1, x.size(axis)) or (counts < 0).any():
        raise RuntimeError(f"repeats must be one count, or {x.size(axis)} of them, none negative")
    if counts.numel() == 1:
        copies = x.unsqueeze(axis + 1).expand(replaced(x.shape, axis, -1, int(counts)))
        return copies.clone().flatten(axis, axis + 1)
    ends = counts.to(x.device).cumsum(0)
    total = arange(int(counts.sum()), device=x.device)
    index = compute(lambda ends, at: xp.searchsorted(ends, at, side="right"), ends, total)
    return take(x, (*[ALL] * axis, index._array))


class Flip(Op):
    """out = x reversed along some axes;  dx = grad reversed along the same"""

    def __init__(self, axes: tuple[int, ...]) -> None:
        self.axes = axes

    def forward(self, x: Array) -> Array:
        return xp.flip(x, self.axes).copy() if self.axes else x.copy()

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad.flip(self.axes)


@public
def flip(input: Tensor, *axes: int | Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    """A copy with the order reversed along some dimensions."""
    dims = integers(axes, "dim") + tuple(dims)
    return Flip(dims and axes_of(dims, input.ndim)).apply(input)


def reverse(x: Tensor) -> Tensor:
    """`reversed(x)`"""
    return flip(x, 0)


@public
def roll(
    input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None
) -> Tensor:
    """Shift along some dimensions, or along the flattened tensor, wrapping around at the end."""
    if dims is None:
        return roll(input.flatten(), shifts, 0).view(input.shape)
    shifts, dims = integers([shifts]), integers([dims])
    if len(shifts) != len(dims) or not dims:
        raise RuntimeError(f"expected one shift for each dimension, not {shifts} for {dims}")
    for shift, dim in zip(shifts, dims, strict=True):
        n = input.size(dim)
        head, tail = input.split([n - shift % (n or 1), shift % (n or 1)], dim)
        input = cat([tail, head], dim)
    return input


def _rows_and_columns(x: Tensor) -> tuple[Tensor, Tensor]:
    """The row and the column of each place in a matrix, in shapes that broadcast."""
    if x.ndim < 2:
        raise RuntimeError("expected a matrix or a batch of them")
    return arange(x.size(-2), device=x.device)[:, None], arange(x.size(-1), device=x.device)


@public
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle: zeros to the right of a diagonal."""
    rows, columns = _rows_and_columns(input)
    return input.masked_fill(columns > rows + integer(diagonal, "diagonal"), 0)


@public
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle: zeros to the left of a diagonal."""
    rows, columns = _rows_and_columns(input)
    return input.masked_fill(columns < rows + integer(diagonal, "diagonal"), 0)


@public
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Of a vector, the matrix with that diagonal; of a matrix, its diagonal."""
    if input.ndim not in (1, 2):
        raise RuntimeError("expected a vector or a matrix; diagonal() takes a batch")
    if input.ndim == 2:
        return input.diagonal(diagonal).clone()
    matrix = input.new_zeros([len(input) + abs(diagonal)] * 2)
    matrix.diagonal(diagonal).copy_(input)
    return matrix


@public
def diag_embed(input: Tensor) -> Tensor:
    """Vectors (..., n) become diagonal matrices (..., n, n)."""
    diagonal = eye(input.size(-1), device=input.device).bool()
    return where(diagonal, input.unsqueeze(-1), input.new_zeros(()))


@public
def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: Literal["ij", "xy"] | None = None
) -> tuple[Tensor, ...]:
    """For each of n vectors, its values over their n-dimensional grid. "xy" swaps the first two."""
    vectors = [x for each in tensors for x in ([each] if is_tensor(each) else each)]
    _require_tensors(vectors, RuntimeError)
    if indexing not in (None, "ij", "xy") or any(x.ndim > 1 for x in vectors):
        raise RuntimeError(f"expected vectors, and an indexing of 'ij' or 'xy', not {indexing!r}")
    shape = [x.numel() for x in vectors]
    grids = [
        x.reshape(replaced([1] * len(shape), i, shape[i])).expand(shape)
        for i, x in enumerate(vectors)
    ]
    return tuple(x.transpose(0, 1) if indexing == "xy" and x.ndim > 1 else x for x in grids)
