"""The operations that minitorch does not make methods are not methods in PyTorch."""

import torch

from tests.ops.test_completeness import NOT_METHODS


def test_they_are_only_functions_in_pytorch_too():
    assert [name for name in NOT_METHODS if not hasattr(torch, name)] == []
    assert [name for name in NOT_METHODS if hasattr(torch.Tensor, name)] == []
