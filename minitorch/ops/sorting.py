"""Operations that find elements by their order or their value.

None needs a derivative of its own: each finds indices, which have no gradient, and takes the
elements there. NaN counts as larger than any number, and of equal elements the first comes first.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

from minitorch._checks import integer
from minitorch._tensor import Tensor, is_tensor
from minitorch.autograd.node import compute
from minitorch.autograd.precision import widen
from minitorch.backend import Array, dtypes, xp
from minitorch.ops.checks import axis_of, require_float, require_indices
from minitorch.ops.creation import linspace, options_like
from minitorch.ops.dispatch import public
from minitorch.ops.gathering import take_along
from minitorch.ops.rearranging import cat

__all__ = [
    "argmax", "argmin", "argsort", "argwhere", "bincount", "histogram", "isin", "max", "median",
    "min", "nonzero", "sort", "topk", "unique",
]  # fmt: skip


class ValuesAndIndices(NamedTuple):
    """Some elements, and where along the dimension they were found."""

    values: Tensor
    indices: Tensor


def _found(x: Tensor, dim: int, indices: Tensor, keepdim: bool = True) -> ValuesAndIndices:
    values = take_along(x, axis_of(dim, x.ndim), indices)
    if keepdim:
        return ValuesAndIndices(values, indices)
    return ValuesAndIndices(values.squeeze(dim), indices.squeeze(dim))


def _arg(name: str, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axis = None if dim is None else axis_of(dim, x.ndim)
    if (x.numel() if axis is None or not x.ndim else x.shape[axis]) == 0:
        raise IndexError("there is no largest or smallest of no elements")
    axis = axis if x.ndim else None
    return compute(lambda x: xp.arg_extreme(name, x, axis, bool(keepdim)).astype("int64"), x)


@public
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the largest element: along `dim`, or in the flattened tensor."""
    return _arg("argmax", input, dim, keepdim)


@public
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the smallest element: along `dim`, or in the flattened tensor."""
    return _arg("argmin", input, dim, keepdim)


@overload
def max(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@public
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesAndIndices:
    """`max(x)` is `amax`, and `max(x, y)` is `maximum`. `max(x, dim)` gives (values, indices)."""
    dim = dim if other is None else other
    if dim is None:
        return input.amax(keepdim=keepdim)
    if is_tensor(dim):
        return input.maximum(dim)
    return _found(input, dim, argmax(input, dim, True), keepdim)


@overload
def min(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@public
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesAndIndices:
    """`min(x)` is `amin`, and `min(x, y)` is `minimum`. `min(x, dim)` gives (values, indices)."""
    dim = dim if other is None else other
    if dim is None:
        return input.amin(keepdim=keepdim)
    if is_tensor(dim):
        return input.minimum(dim)
    return _found(input, dim, argmin(input, dim, True), keepdim)


@public
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The indices that sort along `dim`. The sort is stable whether or not that is asked for."""
    axis = axis_of(dim, input.ndim)
    if not input.ndim:
        return input.new_zeros((), dtype=dtypes.int64)
    return compute(lambda x: _order(x, axis, descending), input)


def _order(x: Array, axis: int, descending: bool, first: int | None = None) -> Array:
    """The indices that sort an array along an axis, or only the `first` few of them."""
    rows = x.transpose(*[i for i in range(x.ndim) if i != axis], axis)
    length = rows.shape[-1]
    out = xp.library(x).empty((*rows.shape[:-1], length if first is None else first), "int64")

    def work(at: tuple[slice, ...]) -> None:  # a few rows at a time, since indices are large
        if descending:  # reversing the input as well as the result keeps equal elements in order
            order = xp.argsort(rows[at][..., ::-1], -1)[..., ::-1]
            xp.subtract(length - 1, order[..., :first], out=out[at])
        else:
            out[at] = xp.argsort(rows[at], -1)[..., :first]

    xp.in_tiles(work, rows.shape[:-1], 8 * length, like=x)
    return out.transpose(*range(axis), x.ndim - 1, *range(axis, x.ndim - 1))


@public
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> ValuesAndIndices:
    """The elements in order along `dim`, and their indices."""
    return _found(input, dim, argsort(input, dim, descending, stable))


@public
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The `k` largest or smallest elements along `dim`, and their indices; always sorted."""
    length = input.size(dim) if input.ndim else 1
    if not 0 <= integer(k, "k") <= length:
        raise RuntimeError(f"k = {k} is out of range for a dimension of size {length}")
    if not input.ndim:
        return sort(input, dim)
    axis = axis_of(dim, input.ndim)
    return _found(input, dim, compute(lambda x: _order(x, axis, largest, int(k)), input))


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@public
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | ValuesAndIndices:
    """The middle element, or the lower of the middle two. With `dim`: (values, indices)."""
    if dim is None:
        if not input.numel():
            return input.sum() * math.nan
        ties = (input == median(input.detach().flatten(), 0).values) | input.isnan()
        return input[ties].amax()  # so that ties share the gradient
    index = argmax(input.isnan(), dim, keepdim=True)  # a NaN makes the median NaN
    if input.ndim:
        middle = argsort(input, dim).narrow(dim, (input.size(dim) - 1) // 2, 1)
        index = index.where(input.isnan().any(dim, keepdim=True), middle)
    return _found(input, dim, index, keepdim)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@public
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The indices of the nonzero elements: a row for each, or a vector for each dimension."""
    rows = compute(lambda x: xp.argwhere(x).astype("int64"), input if input.ndim else input[None])
    return rows.unbind(1) if as_tuple else rows[:, : input.ndim]


@public
def argwhere(input: Tensor) -> Tensor:
    """`nonzero()`: a row of indices for each element that is not zero."""
    return input.nonzero()


@public
def isin(elements: Tensor, test_elements: Tensor, *, invert: bool = False) -> Tensor:
    """For each element, whether it is among `test_elements`."""
    dtype = dtypes.promote_types(elements.dtype, test_elements.dtype)
    x, known = (widen(z.detach().to(dtype)).reshape(-1) for z in (elements, test_elements))
    if len(known):  # a binary search for each element, rather than a comparison of every pair
        known = sort(known).values
        at = compute(lambda known, x: xp.searchsorted(known, x, side="left"), known, x)
        found = (x == take_along(known, 0, at.clamp(max=len(known) - 1))).view(elements.shape)
    else:
        found = elements.new_zeros(elements.shape, dtype=dtypes.bool_)
    return ~found if invert else found


@public
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always sorted.

    On request, also where each of the input's is among them, and how often each occurs.
    """
    items = input.flatten() if dim is None else input.movedim(dim, 0)
    keys = items.detach().reshape(len(items), math.prod(items.shape[1:]))
    order = compute(lambda x: xp.arange(len(x), x), keys)
    for column in reversed(keys.unbind(1)):  # stable sorts, from the last key to the first
        order = order[column[order].argsort()]
    keys = keys[order]
    is_new = cat([keys.new_ones(builtins.min(len(keys), 1)).bool(), (keys[1:] != keys[:-1]).any(1)])
    values, group = items[order[is_new]], is_new.cumsum(0) - 1
    results = [values if dim is None else values.movedim(0, dim)]
    if return_inverse:
        results.append(group[order.argsort()].view(input.shape if dim is None else order.shape))
    if return_counts:
        results.append(bincount(group))
    return tuple(results) if len(results) > 1 else results[0]


@public
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its weights."""
    require_indices(input, "input")
    if input.ndim != 1 or minlength < 0 or (input < 0).any():
        raise RuntimeError("expected a vector of integers, and a minlength, that are not negative")
    weights = (
        input.new_ones(len(input), dtype=dtypes.int64)
        if weights is None
        else weights.to(dtypes.float32 if weights.dtype is dtypes.float32 else dtypes.float64)
    )
    if weights.shape != input.shape:
        raise RuntimeError("weights must have the shape of the input")
    length = builtins.max(minlength, int(input.max()) + 1 if len(input) else 0)
    return weights.new_zeros(length).index_add_(0, input, weights)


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
    edges = linspace(low, high, bins + 1, **options_like(x, {}))
    x = x[(x >= edges[0]) & (x <= edges[-1])]
    place = ((x.double() - low) * bins / (high - low)).long().clamp(0, bins - 1)
    place += (x >= edges[place + 1]).long() - (x < edges[place]).long()  # the edges are rounded
    counts = place.clamp(max=bins - 1).bincount(minlength=bins).to(x.dtype)
    return Histogram(counts / (len(x) * edges.diff()) if density else counts, edges)
