"""Activation functions. With `inplace=True`, the result is written to the input."""

from __future__ import annotations

from minitorch._tensor import Tensor
from minitorch.ops.checks import public
from minitorch.ops.exponential import sigmoid, tanh
from minitorch.ops.softmax import log_softmax, softmax

__all__ = ["log_softmax", "relu", "sigmoid", "softmax", "tanh"]


@public
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)"""
    return input.relu_() if inplace else input.relu()
