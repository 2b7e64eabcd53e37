"""Sums, products and statistics over some dimensions, or over all of them when `dim` is None.

With `keepdim`, each reduced dimension stays, with size 1, so that the result broadcasts.
"""

from __future__ import annotations

import builtins
import math
import warnings
from collections.abc import Sequence

from minitorch._checks import integers
from minitorch._tensor import Tensor
from minitorch.autograd import precision
from minitorch.autograd.engine import unbroadcast
from minitorch.autograd.node import Op, compute
from minitorch.autograd.precision import widen
from minitorch.backend import Array, dtypes, xp
from minitorch.ops.casting import as_float, cast
from minitorch.ops.checks import Dims, axes_of, axis_of, require_float
from minitorch.ops.dispatch import public
from minitorch.ops.rearranging import cat
from minitorch.ops.shapes import replaced

__all__ = [
    "all", "amax", "amin", "any", "count_nonzero", "cumprod", "cumsum", "diff", "logsumexp", "mean",
    "prod", "std", "sum", "var",
]  # fmt: skip


class Reduction(Op):
    """A primitive that combines the elements along some axes into one."""

    def __init__(self, axes: tuple[int, ...], keepdim: bool) -> None:
        self.axes, self.keepdim = axes, bool(keepdim)

    def spread(self, reduced: Tensor) -> Tensor:
        """Repeat a reduced tensor along the reduced axes, so that it has the shape of `x`."""
        kept = [1 if axis in self.axes else n for axis, n in enumerate(self.x_shape)]
        return reduced.reshape(kept).expand(self.x_shape)


def _accumulator(x: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """`x` in the dtype that it is added up or multiplied in. For bools and integers, int64."""
    if dtype is not None:
        return cast(x, dtypes.resolve(dtype))
    return x if x._dtype.is_floating_point else cast(x, dtypes.int64)


def _count(x: Tensor, dim: Dims) -> int:
    return math.prod([x.shape[axis] for axis in axes_of(dim, x.ndim)])


class Sum(Reduction):
    """out = Σ x;  dx = grad, for each of the terms"""

    def forward(self, x: Array) -> Array:
        return xp.sum(x, self.axes, self.keepdim)

    def backward_x(self, grad: Tensor) -> Tensor:
        return self.spread(grad)


@public
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The sum over the dimensions in `dim`, or over all of them. Bools and integers give int64.

    >>> x = minitorch.tensor([[1, 2, 3], [4, 5, 6]])
    >>> x.sum(0)
    tensor([5, 7, 9])
    >>> x.sum(1, keepdim=True).shape
    minitorch.Size([2, 1])
    """
    return Sum(axes_of(dim, input.ndim), keepdim).apply(_accumulator(input, dtype))


@public
def sum_to_size(input: Tensor, *size: int | Sequence[int]) -> Tensor:
    """Sum over the dimensions that broadcasting a tensor of shape `size` would add or stretch."""
    shape = integers(size)
    padded = (1,) * (input.ndim - len(shape)) + shape
    if len(shape) > input.ndim or builtins.any(
        n not in (1, m) for n, m in zip(padded, input.shape, strict=True)
    ):
        raise RuntimeError(f"shape {shape} does not broadcast to {tuple(input.shape)}")
    return unbroadcast(input, shape)


class Mean(Reduction):
    """out = Σ x / n;  dx = grad / n, for each of the n terms"""

    @precision.upcast
    def forward(self, x: Array) -> Array:
        total = xp.sum(x, self.axes, self.keepdim)
        self.n = x.size // (total.size or 1)
        return total / self.n

    def backward_x(self, grad: Tensor) -> Tensor:
        return self.spread(grad / self.n)


@public
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The average over the dimensions in `dim`, or over all of them."""
    x = input if dtype is None else cast(input, dtypes.resolve(dtype))
    require_float(x)
    return Mean(axes_of(dim, x.ndim), keepdim).apply(x)


@public
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Σ (x - mean)² / (n - correction). The correction is 1, or 0 with `unbiased=False`."""
    if isinstance(dim, bool):  # the short form, var(x, unbiased)
        dim, unbiased = None, dim
    if correction is not None and unbiased is not None:
        raise TypeError("give one of unbiased and correction")
    if correction is None:
        correction = 1 if unbiased is None or unbiased else 0
    freedom = _count(input, dim) - correction
    if freedom <= 0:
        warnings.warn("var(): too few elements, so the degrees of freedom are <= 0", stacklevel=3)
    x = widen(input)
    squares = (x - mean(x, dim, keepdim=True)) ** 2
    return cast(sum(squares, dim, keepdim) / max(freedom, 0), input.dtype)


def root(x: Tensor, p: float) -> Tensor:
    """The p-th root, with a slope of 0 at 0 in place of ∞, which would turn gradients into NaN."""
    zero = x == 0
    return (x.masked_fill(zero, 1) ** (1 / p)).masked_fill(zero, 0)


@public
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    variance = var(widen(input), dim, unbiased, keepdim, correction=correction)
    return cast(root(variance, 2), input.dtype)


class Amax(Reduction):
    """out = the largest element;  dx = grad, shared among the elements that equal out"""

    saves = ("x", "out")

    def forward(self, x: Array) -> Array:
        return self.nonempty(x).max(self.axes, keepdims=self.keepdim)

    def backward_x(self, grad: Tensor) -> Tensor:
        winners = (self.x == self.spread(self.out)) | self.x.isnan()
        share = grad / sum(winners, self.axes, self.keepdim)
        return self.spread(share).masked_fill(~winners, 0)

    def nonempty(self, x: Array) -> Array:
        if not builtins.all(x.shape[axis] for axis in self.axes):
            error = RuntimeError if len(self.axes) == x.ndim else IndexError
            raise error("there is no largest or smallest of no elements")
        return x


class Amin(Amax):
    """out = the smallest element;  dx = grad, shared among the elements that equal out"""

    def forward(self, x: Array) -> Array:
        return self.nonempty(x).min(self.axes, keepdims=self.keepdim)


@public
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest element. Ties share the gradient."""
    return Amax(axes_of(dim, input.ndim), keepdim).apply(input)


@public
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest element. Ties share the gradient."""
    return Amin(axes_of(dim, input.ndim), keepdim).apply(input)


def finite_max(x: Tensor, dim: Dims) -> Tensor:
    """A constant to subtract from `x` so that `exp` cannot overflow."""
    if not x.numel():
        return x.new_zeros(())
    return amax(x.detach(), dim, keepdim=True).nan_to_num(posinf=0, neginf=0)


@public
def logsumexp(input: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    """log Σ eˣ, a smooth maximum. It adds up probabilities that are stored as logarithms.

    eˣ overflows float32 from x = 89. So this computes m + log Σ eˣ⁻ᵐ, with m the largest element,
    which has the same value and never raises e to a positive power.

    >>> minitorch.tensor([1000.0, 1000.0]).logsumexp(0)  # 1000 + log 2
    tensor(1000.6932)
    """
    x = widen(as_float(input))
    top = finite_max(x, dim)
    out = top + sum((x - top).exp(), dim, keepdim=True).log()
    return cast(out if keepdim else out.squeeze(dim), as_float(input).dtype)


@public
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is nonzero."""
    return compute(lambda x: x.all(axes_of(dim, x.ndim), keepdims=bool(keepdim)), input)


@public
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is nonzero."""
    return compute(lambda x: x.any(axes_of(dim, x.ndim), keepdims=bool(keepdim)), input)


@public
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not zero."""
    return input.ne(0).sum(dim)


class Scan(Op):
    def __init__(self, axis: int) -> None:
        self.axis = axis

    def along(self, x: Tensor) -> Tensor:
        return self.apply(x) if x.ndim else x.clone()


class Cumsum(Scan):
    """out[i] = x[0] + ... + x[i];  dx[i] = grad[i] + ... + grad[n - 1]"""

    def forward(self, x: Array) -> Array:
        exact = (
            "float64" if dtypes.of(x).is_floating_point else x.dtype
        )  # rounding errors would pile up
        return x.cumsum(self.axis, exact).astype(x.dtype, copy=False)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad.flip(self.axis).cumsum(self.axis).flip(self.axis)


@public
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running sum along `dim`."""
    return Cumsum(axis_of(dim, input.ndim)).along(_accumulator(input, dtype))


@public
def diff(input: Tensor, n: int = 1, dim: int = -1) -> Tensor:
    """The difference between each element and the one before it, taken `n` times."""
    if n < 0:
        raise RuntimeError(f"n cannot be negative, as {n} is")
    if not input.ndim:
        raise RuntimeError("expected at least one dimension")
    before = (slice(None),) * axis_of(dim, input.ndim)
    for _ in range(n):
        later, earlier = input[*before, 1:], input[*before, :-1]
        input = later ^ earlier if input.dtype is dtypes.bool_ else later - earlier
    return input if n else input.clone()


def _shifted(x: Tensor, axis: int, by: int, fill: float) -> Tensor:
    """out[i] = x[i - by], and `fill` where there is no such element."""
    n = x.shape[axis]
    gap = min(abs(by), n)
    filler = x.new_full(replaced(x.shape, axis, gap), fill)
    if by > 0:
        return cat([filler, x.narrow(axis, 0, n - gap)], axis)
    return cat([x.narrow(axis, gap, n - gap), filler], axis)


class Cumprod(Scan):
    """out[i] = x[0] · ... · x[i];  dx[i] = out[i - 1] · s[i],  s[i] = grad[i] + x[i + 1] · s[i + 1]

    The shorter formula, which divides by x[i], fails at a zero.
    """

    saves = ("x", "out")

    @precision.upcast
    def forward(self, x: Array) -> Array:
        return x.cumprod(self.axis).astype(x.dtype, copy=False)

    def backward_x(self, grad: Tensor) -> Tensor:
        x = self.x.double()  # the product of some of the factors may overflow where out does not
        s, factor, reach = grad, _shifted(x, self.axis, -1, 0), 1
        while reach < grad.shape[self.axis]:  # each round doubles the terms that s[i] includes
            s = s + factor * _shifted(s, self.axis, -reach, 0)
            factor, reach = factor * _shifted(factor, self.axis, -reach, 0), 2 * reach
        return _shifted(self.out, self.axis, 1, 1) * s


@public
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running product along `dim`."""
    return Cumprod(axis_of(dim, input.ndim)).along(_accumulator(input, dtype))


@public
def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The product."""
    x = _accumulator(input, dtype)
    rows = x.flatten() if dim is None or not x.ndim else x.movedim(dim, -1)
    rows = cat([rows.new_ones(*rows.shape[:-1], 1), rows], -1)  # the product of nothing is 1
    out = cumprod(rows, -1, dtype=x.dtype)[..., -1].clone()
    axes = axes_of(dim, x.ndim)
    return out.view([1 if i in axes else n for i, n in enumerate(x.shape)]) if keepdim else out
