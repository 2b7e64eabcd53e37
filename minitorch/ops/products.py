"""Matrix products, and Einstein summation, which is built from them."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence

from minitorch._tensor import Tensor, is_tensor
from minitorch.autograd.node import Op
from minitorch.backend import Array, xp
from minitorch.ops.checks import broadcast_shapes, require_same_dtype
from minitorch.ops.dispatch import public

__all__ = ["addmm", "baddbmm", "bmm", "dot", "einsum", "matmul", "mm", "mv", "outer", "trace"]


class Matmul(Op):
    """out = x @ y;  dx = grad @ yᵀ,  dy = xᵀ @ grad"""

    saves_for_x = ("y",)
    saves_for_y = ("x",)

    def forward(self, x: Array, y: Array) -> Array:
        return xp.matmul(x, y)

    def backward_x(self, grad: Tensor) -> Tensor:
        return grad @ self.y.mT

    def backward_y(self, grad: Tensor) -> Tensor:
        return self.x.mT @ grad


@public
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`input @ other`, the matrix product: out[i, j] = Σₖ input[i, k] · other[k, j].

    The shapes are (..., n, k) and (..., k, m), which give (..., n, m). Dimensions before the last
    two hold a batch of matrices, and broadcast. A vector counts as a row on the left, and as a
    column on the right.

    >>> (minitorch.ones(5, 2, 3) @ minitorch.ones(3, 4)).shape
    minitorch.Size([5, 2, 4])
    """
    x, y = input, other
    require_same_dtype(x, y)
    x_shape, y_shape = x._array.shape, y._array.shape
    if len(x_shape) < 2 or len(y_shape) < 2:
        return _with_vector(x, y)
    if x_shape[-1] != y_shape[-2]:
        raise RuntimeError(
            f"the shapes cannot be multiplied: the first has {x_shape[-1]} columns but the second "
            f"has {y_shape[-2]} rows; one may need a transpose"
        )
    if x_shape[:-2] != y_shape[:-2]:
        if len(y_shape) == 2:  # the batch becomes more rows, which makes it one large product
            return matmul(x.flatten(0, -2), y).unflatten(0, x_shape[:-1])
        return _with_broadcasting(x, y)
    return Matmul().apply(x, y)


def _with_broadcasting(x: Tensor, y: Tensor) -> Tensor:
    """A product in which some matrices are used for several entries of the batch.

    The rules give such a matrix a gradient for each use, and then the engine sums them. Where those
    would be far larger than the tensors, `einsum` joins the uses into one product instead.
    """
    count = math.prod(broadcast_shapes(x.shape[:-2], y.shape[:-2]))
    held = x.numel() + y.numel() + count * x.shape[-2] * y.shape[-1]
    if any(z.requires_grad and count * math.prod(z.shape[-2:]) > 2 * held for z in (x, y)):
        return einsum("...ik,...kj->...ij", x, y).contiguous()
    return Matmul().apply(x, y)


def _with_vector(x: Tensor, y: Tensor) -> Tensor:
    if not (x.ndim and y.ndim):
        raise RuntimeError("both tensors need at least one dimension; use * for a scalar")
    if x.ndim == 1:
        return matmul(x.unsqueeze(0), y).squeeze(-2 if y.ndim > 1 else -1)
    return matmul(x, y.unsqueeze(1)).squeeze(-1)


def _require_ndims(x: Tensor, y: Tensor, *wanted: int) -> None:
    if (x.ndim, y.ndim) != wanted:
        raise RuntimeError(f"expected a {wanted[0]}-d and a {wanted[1]}-d tensor; see matmul()")


@public
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """A matrix times a matrix."""
    _require_ndims(input, mat2, 2, 2)
    return input @ mat2


@public
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """A batch of matrices times as many matrices."""
    _require_ndims(input, mat2, 3, 3)
    if len(input) != len(mat2):
        raise RuntimeError("the batch sizes differ; matmul() broadcasts")
    return input @ mat2


def _add_product(x: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    x = x.expand(product.shape)
    return alpha * product + (beta * x if beta else 0)  # at beta = 0, not even a NaN gets through


@public
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta · input + alpha · mat1 @ mat2"""
    return _add_product(input, mat1.mm(mat2), beta, alpha)


@public
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """`addmm`, for batches of matrices."""
    return _add_product(input, batch1.bmm(batch2), beta, alpha)


@public
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector."""
    _require_ndims(input, vec, 2, 1)
    return input @ vec


@public
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    _require_ndims(input, tensor, 1, 1)
    return input @ tensor


@public
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """`out[i][j] = input[i] * vec2[j]`"""
    _require_ndims(input, vec2, 1, 1)
    return input[:, None] * vec2


@public
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError("expected a matrix")
    return input.diagonal().sum()


def _labels(term: str, dots: int) -> str:
    """A letter for each dimension. Those under `...` get made-up ones, counted from the right."""
    if not set(term.replace("...", "", 1)) <= set(string.ascii_letters):
        raise RuntimeError(f"{term!r} must be made of letters and at most one '...'")
    return term.replace("...", "".join(chr(0x100 + i) for i in reversed(range(dots))))


def _parse(equation: str, tensors: Sequence[Tensor]) -> tuple[list[str], str]:
    """The labels of each operand, and those of the output."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    if len(terms := left.split(",")) != len(tensors):
        raise RuntimeError(f"{equation!r} is for {len(terms)} operands, not {len(tensors)}")
    dots = [x.ndim - len(term.replace("...", "")) for term, x in zip(terms, tensors, strict=True)]
    inputs = list(map(_labels, terms, dots))
    if [len(labels) for labels in inputs] != [x.ndim for x in tensors]:
        raise RuntimeError(f"{equation!r} must have one letter for each dimension of each operand")
    if not arrow:  # the letters that appear just once, in alphabetical order
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    output = _labels(right, max(dots))
    if len(set(output)) < len(output) or not set(output) <= set("".join(inputs)):
        raise RuntimeError(
            f"each output letter of {equation!r} must be an input's, and appear once"
        )
    return inputs, output


def _simplify(x: Tensor, labels: str, needed: str) -> tuple[Tensor, str]:
    """Take the diagonal where a label is repeated, and sum over the labels that are not needed."""
    for c in dict.fromkeys(labels):
        while labels.count(c) > 1:
            i, j = labels.index(c), labels.rindex(c)
            if x.shape[i] != x.shape[j]:
                raise RuntimeError(f"{c!r} is repeated for sizes {x.shape[i]} and {x.shape[j]}")
            x, labels = x.diagonal(0, i, j), labels[:i] + labels[i + 1 : j] + labels[j + 1 :] + c
    if unneeded := [i for i, c in enumerate(labels) if c not in needed]:
        x = x.sum(unneeded, dtype=x.dtype)
    return x, "".join(c for c in labels if c in needed)


def _contract(x: Tensor, xs: str, y: Tensor, ys: str, needed: str) -> tuple[Tensor, str]:
    """Multiply two labelled tensors as one batched matrix product."""
    (x, xs), (y, ys) = _simplify(x, xs, ys + needed), _simplify(y, ys, xs + needed)
    size = dict(zip(xs, x.shape, strict=True))
    for c, n in zip(ys, y.shape, strict=True):
        if n != 1 and size.get(c, 1) not in (1, n):
            raise RuntimeError(
                f"one label stands for sizes {size[c]} and {n}, which do not broadcast"
            )
        size[c] = size.get(c, 1) if n == 1 else n

    def without_broadcasts(z: Tensor, labels: str) -> tuple[Tensor, str]:
        """A dimension that would be stretched is dropped instead, so that nothing is copied."""
        kept = [c for c, n in zip(labels, z.shape, strict=True) if n == size[c] or c not in needed]
        return z.reshape([z.shape[labels.index(c)] for c in kept]), "".join(kept)

    (x, xs), (y, ys) = without_broadcasts(x, xs), without_broadcasts(y, ys)
    batch = [c for c in xs if c in ys and c in needed]
    inner = [c for c in xs if c in ys and c not in needed]
    rows, columns = [c for c in xs if c not in ys], [c for c in ys if c not in xs]

    def grouped(z: Tensor, labels: str, *groups: list[str]) -> Tensor:
        z = z.expand([size[c] for c in labels])
        z = z.permute([labels.index(c) for group in groups for c in group])
        return z.reshape([math.prod(size[c] for c in group) for group in groups])

    out = grouped(x, xs, batch, rows, inner) @ grouped(y, ys, batch, inner, columns)
    labels = "".join(batch + rows + columns)
    return out.reshape([size[c] for c in labels]), labels


@public
def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """A sum of products, written with a letter for each dimension, in Einstein's notation.

    Dimensions with the same letter are matched up, and letters that the output lacks are summed
    over. So "ij,jk->ik" is a matrix product, "ii->" a trace, and "bqd,bkd->bqk" the scores of
    attention. The operands are multiplied from left to right, each pair by one batched matmul.

    >>> a = minitorch.tensor([[1, 2], [3, 4]])
    >>> minitorch.einsum("ij,ij->i", a, a)  # each row's dot product with itself
    tensor([ 5, 25])
    """
    tensors = [x for each in operands for x in (each if isinstance(each, Sequence) else [each])]
    if not isinstance(equation, str) or not all(map(is_tensor, tensors)):
        raise TypeError("expected an equation such as 'ij,jk->ik', and then tensors")
    inputs, output = _parse(equation, tensors)
    out, labels = tensors[0], inputs[0]
    for i in range(1, len(tensors)):
        out, labels = _contract(
            out, labels, tensors[i], inputs[i], output + "".join(inputs[i + 1 :])
        )
    out, labels = _simplify(out, labels, output)
    return out.permute([labels.index(c) for c in output])
