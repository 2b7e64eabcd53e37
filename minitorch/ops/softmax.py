"""Softmax and its logarithm."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from minitorch.autograd.twin import fused
from minitorch.backend import dtypes
from minitorch.kernels import softmax as kernels
from minitorch.ops.casting import cast
from minitorch.ops.checks import axis_of, public, require_float

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

__all__ = ["log_softmax", "softmax"]


@fused(kernels.softmax, reads="output")
def _softmax(x: Tensor, *, axis: int) -> Tensor:
    """eˣ / Σ eˣ along `axis`, for scores of any size."""
    exps = (x - x.detach().amax(axis, keepdim=True)).exp()  # the shift cancels, and bars overflow
    return exps / exps.sum(axis, keepdim=True)


@fused(kernels.log_softmax, reads="output")
def _log_softmax(x: Tensor, *, axis: int) -> Tensor:
    """x - log Σ eˣ along `axis`, finite even where the probability rounds to 0."""
    shifted = x - x.detach().amax(axis, keepdim=True)
    return shifted - shifted.exp().sum(axis, keepdim=True).log()


def _along(
    function: Callable[..., Tensor], x: Tensor, dim: int, dtype: dtypes.dtype | None
) -> Tensor:
    x, axis = cast(x, dtypes.resolve(dtype, x.dtype)), axis_of(dim, x.ndim)
    require_float(x)
    if not x.numel():
        return x.clone()
    return function(x, axis=axis) if x.ndim else function(x[None], axis=0)[0]


@public
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """eˣ / Σ eˣ along `dim`: scores as probabilities that add up to 1."""
    return _along(_softmax, input, dim, dtype)


@public
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """x - log Σ eˣ along `dim`. Unlike `softmax(x).log()`, it is accurate for any scores."""
    return _along(_log_softmax, input, dim, dtype)
