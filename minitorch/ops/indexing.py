"""`x[index]` and `x[index] = value`, and the functions that pick or place elements by index.

Integers, slices, `None` and `...` make a view. Tensors, lists and masks then pick from that view,
which makes a copy.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from minitorch.autograd.aliasing import link, take_view, write
from minitorch.autograd.node import Op, Pieces, is_tensor, wrap
from minitorch.backend import Array, devices, dtypes, host, xp
from minitorch.ops import checks
from minitorch.ops.casting import Operand, constant
from minitorch.ops.checks import axis_of, broadcast_shapes, public, require_range
from minitorch.ops.creation import arange, as_tensor
from minitorch.ops.shapes import replaced

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = [
    "gather", "index_add", "index_select", "masked_select", "narrow", "scatter", "scatter_add",
    "select",
]  # fmt: skip

ALL = slice(None)


class Slice(Op):
    """out = x[index], for integers and slices;  dx = grad in that part, and 0 elsewhere"""

    def __init__(self, index: tuple[Any, ...]) -> None:
        self.index = index

    def forward(self, x: Array) -> Array:
        return x[(*self.index, ...)]  # with the dots, even a single element is a view

    def backward_x(self, grad: Tensor) -> Pieces:
        return [(self.index, grad)]  # not a whole tensor, or a loop over x[t] would be quadratic


class Take(Op):
    """out = x[index], for arrays of indices;  dx = grad, added up wherever it was picked from"""

    def __init__(self, index: tuple[Any, ...]) -> None:
        self.index = index

    def forward(self, x: Array) -> Array:
        return xp.take(x, self.index)

    def backward_x(self, grad: Tensor) -> Tensor:
        return write(grad.new_zeros(self.x_shape), grad, self.index, accumulate=True)


def take(x: Tensor, index: tuple[Any, ...]) -> Tensor:
    """`x[index]`, for slices and arrays that are in range and that nobody else will change."""
    return Take(index).apply(x)


def own_indices(index: Tensor, x: Tensor) -> Array:
    """A private copy of some indices, on the device of `x`."""
    if index.device not in (x.device, devices.CPU):
        raise RuntimeError(f"the indices are on {index.device} but the tensor is on {x.device}")
    return index.to(x.device, dtypes.int64, copy=True)._array


def _item(item: Any) -> Any:
    """One entry of an index, as None, `...`, a slice of ints, an int, or a tensor."""
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, slice):
        start, stop, step = (
            n if n is None else checks.integer(n, "a slice's bound")
            for n in (item.start, item.stop, item.step)
        )
        if step is not None and step < 1:
            raise ValueError("a slice's step must be greater than zero; flip() reverses a tensor")
        return slice(start, stop, step)
    if isinstance(item, dtypes.Number) and dtypes.of_number(item) is dtypes.int64:
        return int(item)
    if host.is_array(item) and item.dtype.kind == "u" and item.itemsize > 1:
        item = item.astype("int64")
    if isinstance(item, Sequence | dtypes.Number) or host.is_array(item):
        is_empty = isinstance(item, Sequence) and not item
        item = as_tensor(item, dtypes.int64 if is_empty else None, devices.CPU)
    if not is_tensor(item) or item.is_floating_point():
        what = item._describe() if is_tensor(item) else repr(item)
        raise IndexError(
            f"an index must be made of integers, bools, slices, None or ..., not {what}"
        )
    if item.dtype in (dtypes.bool_, dtypes.uint8):
        return item.bool()
    return item if item.ndim else operator.index(item)


def _dims_used(item: Any) -> int:
    if is_tensor(item) and item.dtype is dtypes.bool_:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _spell_out(index: Any, ndim: int) -> list[Any]:
    """An index as a list of entries that covers every dimension, with no `...`."""
    is_short_list = isinstance(index, list) and len(index) < 32  # PyTorch takes some for tuples
    if is_short_list and not all(isinstance(item, dtypes.Number) for item in index):
        raise IndexError(
            "a list of lists or of tensors is ambiguous as an index; write x[tuple(items)] to "
            "index one dimension with each, or x[tensor(items)] to index the first with all"
        )
    items = [_item(item) for item in (index if isinstance(index, tuple) else [index])]
    dots = [i for i, item in enumerate(items) if item is ...]
    used = sum(map(_dims_used, items))
    if used > ndim or len(dots) > 1:
        hint = "; use .item() to get the number in a 0-d tensor" if not ndim else ""
        raise IndexError(f"too many indices for {ndim} dimensions{hint}")
    at = dots[0] if dots else len(items)
    return items[:at] + [ALL] * (ndim - used) + items[at + 1 :]


def _split(x: Tensor, index: Any) -> tuple[Tensor, tuple[Any, ...] | None]:
    """The view that an index makes of `x`, and what it then picks from that view, if anything."""
    basic: list[Any] = []
    picks: list[Any] = []
    shape, axis = x._array.shape, 0
    for item in _spell_out(index, len(shape)):
        if item is None or isinstance(item, slice):
            basic.append(item)
            picks.append(ALL)
            axis += item is not None
        elif isinstance(item, int):
            if not -shape[axis] <= item < shape[axis]:
                raise IndexError(
                    f"index {item} is out of range for dimension {axis} of size {shape[axis]}"
                )
            basic.append(item)
            axis += 1
        elif item.dtype is dtypes.bool_:
            if item.shape != (covered := shape[axis : axis + item.ndim]):
                raise IndexError(
                    f"a mask of shape {tuple(item.shape)} does not fit the sizes {covered}"
                )
            basic += [ALL] * item.ndim or [None]  # a lone bool indexes a new dimension
            picks += [own_indices(each, x) for each in item.nonzero(as_tuple=True)]
            axis += item.ndim
        else:
            require_range(item, -shape[axis], shape[axis])
            basic.append(ALL)
            picks.append(own_indices(item, x))
            axis += 1
    shapes = [pick.shape for pick in picks if pick is not ALL]
    if not shapes:
        return take_view(x, Slice, tuple(basic)), None
    try:
        broadcast_shapes(*shapes)
    except RuntimeError as error:
        raise IndexError(f"the index tensors' {error}") from None
    takes_all = all(item is ALL for item in basic)
    return x if takes_all else take_view(x, Slice, tuple(basic)), tuple(picks)


def _picked_shape(shape: Sequence[int], picks: tuple[Any, ...]) -> tuple[int, ...]:
    """The index tensors' shape replaces their dimensions if those are adjacent, or else leads."""
    axes = [axis for axis, pick in enumerate(picks) if pick is not ALL]
    rest = [n for n, pick in zip(shape, picks, strict=True) if pick is ALL]
    at = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    return (*rest[:at], *broadcast_shapes(*(picks[axis].shape for axis in axes)), *rest[at:])


@public
def _getitem(input: Tensor, index: Any) -> Tensor:
    view, picks = _split(input, index)
    return view if picks is None else take(view, picks)


def _row_or_part(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, with a short cut for a row of data: a data set takes one for every sample."""
    rows = x._array.shape[0] if x._array.ndim else 0
    if type(index) is int and -rows <= index < rows and x._node is None:
        return link(wrap(x._share()[index, ...]), x, Slice, ((index,),))
    return _getitem(x, index)


@public
def _setitem(input: Tensor, index: Any, value: Operand | Array) -> None:
    view, picks = _split(input, index)
    if isinstance(value, Sequence) or host.is_array(value):
        value = as_tensor(value, input.dtype, devices.CPU)
    value = value if is_tensor(value) else constant(value, input.dtype, exact=True)
    shape = view.shape if picks is None else _picked_shape(view.shape, picks)
    while value.ndim > len(shape) and len(value) == 1:
        value = value[0]
    value.expand(shape)  # raises unless it fits
    write(view, value, ... if picks is None else picks)


@public
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The view `input[:, ..., index]`, with the index at dimension `dim`."""
    return input[(*[ALL] * axis_of(dim, input.ndim), checks.integer(index, "index"))]


@public
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """The view of `length` elements from `start` along `dim`."""
    size = input.size(dim)
    if not -size <= start <= size:
        raise IndexError(f"start {start} is out of range for a dimension of size {size}")
    start = start + size if start < 0 else start
    if not 0 <= length <= size - start:
        raise RuntimeError(f"start {start} and length {length} exceed a dimension of size {size}")
    return input[(*[ALL] * axis_of(dim, input.ndim), slice(start, start + length))]


@public
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where the mask is true, as a vector. The two broadcast."""
    if mask.dtype is not dtypes.bool_:
        raise RuntimeError(f"the mask must hold bools, not {mask.dtype}; try mask.bool()")
    shape = broadcast_shapes(input.shape, mask.shape)
    return input.expand(shape)[mask.expand(shape)]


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
            f"index must have as many dimensions as the input, and but for dimension {dim} be no "
            "larger; try index.unsqueeze(dim)"
        )
    require_range(index, 0, x.shape[axis], error=RuntimeError)
    return elements_at(x, axis, index)


@public
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """`out[i][j] = input[i][index[i][j]]` for `dim=1`, and likewise for any other dimension."""
    x = _at_least_1d(input)
    out = take(x, _checked_elements_at(x, dim, _at_least_1d(index)))
    return out if index.ndim else out.view(())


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
