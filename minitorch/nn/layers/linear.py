"""Linear layers and embeddings."""

from __future__ import annotations

import math
from typing import Self, Unpack

from minitorch._tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.layers.base import Layer, Placement, new_parameter
from minitorch.nn.parameter import Parameter

__all__ = ["Embedding", "Linear"]


class Weighted(Layer):
    """A layer with a weight and maybe a bias, which both start uniform in ±1 / √fan-in."""

    def __init__(
        self, shape: tuple[int, ...], outputs: int, bias: bool, placement: Placement
    ) -> None:
        super().__init__()
        self.weight = new_parameter(*shape, placement=placement)
        self.bias = new_parameter(outputs, placement=placement) if bias else None

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(max(1, math.prod(self.weight.shape[1:])))
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Weighted):
    """y = x @ weight.T + bias: (..., in_features) becomes (..., out_features)."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        super().__init__((out_features, in_features), out_features, bias, placement)
        self.in_features, self.out_features = in_features, out_features
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Embedding(Layer):
    """A table with a vector for each id: (...) becomes (..., embedding_dim).

    The vectors start standard normal. That of `padding_idx` starts at zero, and is not trained.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        self.weight = new_parameter(num_embeddings, embedding_dim, placement=placement)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A layer on an existing table, which by default is not trained."""
        if embeddings.ndim != 2:
            raise ValueError(f"from_pretrained(): expected a matrix, not {embeddings._describe()}")
        layer = cls(len(embeddings), 0, padding_idx)
        layer.embedding_dim, layer.weight = embeddings.shape[1], Parameter(embeddings, not freeze)
        return layer

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)
