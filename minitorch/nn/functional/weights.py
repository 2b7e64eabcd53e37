"""Weights that are multiplied by, and weights that are looked up."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.autograd.twin import fused
from minitorch.kernels import linear as kernels
from minitorch.ops import checks
from minitorch.ops.checks import public
from minitorch.ops.creation import arange
from minitorch.ops.indexing import own_indices, take

__all__ = ["embedding", "linear", "one_hot"]


@fused(kernels.linear, reads="other factor")
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """(..., I) becomes (..., O), by a weight of shape (O, I) and a bias of shape (O,)."""
    return x @ weight.T if bias is None else x @ weight.T + bias


@public
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`: (..., in_features) becomes (..., out_features)."""
    checks.require_same_dtype(input, weight, bias)
    if not input.ndim or weight.ndim not in (1, 2) or input.shape[-1] != weight.shape[-1]:
        raise RuntimeError(
            "the input's last dimension must match in_features, the weight's last; flatten the "
            "input, or change the layer's size"
        )
    if weight.ndim == 1 or (bias is not None and bias.shape != weight.shape[:1]):
        return input @ weight.t() + (0 if bias is None else bias)
    return _linear(input, weight, bias)


@public
def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The row of `weight` for each id. The row `padding_idx` gets no gradient."""
    checks.require_indices(input, "the ids")
    if weight.ndim != 2 or input.device is not weight.device:
        raise RuntimeError("the weight must be a matrix, on the same device as the ids")
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise IndexError(f"padding_idx {padding_idx} is out of range for {len(weight)} embeddings")
    checks.require_range(input, 0, len(weight), "the id")
    rows = take(weight, (own_indices(input, weight),))
    if padding_idx is None:
        return rows
    return rows.detach().where((input == padding_idx % len(weight)).unsqueeze(-1), rows)


@public
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Each class as a vector of 0s with one 1. By default the largest class is the last."""
    checks.require_indices(tensor, "the classes")
    num_classes = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    checks.require_range(tensor, 0, num_classes, "class", RuntimeError)
    return (tensor.unsqueeze(-1) == arange(num_classes, device=tensor.device)).long()
