"""Embeddings, which turn ids such as words into vectors."""

from __future__ import annotations

from typing import Self, Unpack

from minitorch._tensor import Tensor
from minitorch.nn import init
from minitorch.nn.layer import Layer, Placement, new_parameter
from minitorch.nn.parameter import Parameter
from minitorch.ops import checks
from minitorch.ops.creation import arange
from minitorch.ops.dispatch import public
from minitorch.ops.indexing import own_indices, take

__all__ = ["Embedding", "embedding", "one_hot"]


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


class Embedding(Layer):
    """A table with a learned vector for each id, such as a word's: out[...] = weight[ids[...]].

    This equals a linear layer on one-hot vectors, without multiplying by all the zeros. Only the
    rows that were looked up get a gradient. The weight is (num_embeddings, embedding_dim), and ids
    of shape (...) become (..., embedding_dim). The vectors start standard normal, except that of
    `padding_idx`, which starts at zero and is not trained.

    >>> table = nn.Embedding(1000, 16)
    >>> vectors = table(minitorch.tensor([[5, 42, 5]]))
    >>> vectors.shape, vectors[0, 1].equal(table.weight[42])
    (minitorch.Size([1, 3, 16]), True)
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
        return embedding(input, self.weight, self.padding_idx)
