"""What the op table cannot ask of linear algebra, since PyTorch answers it differently."""

import math

import pytest

import minitorch
from minitorch import linalg


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("function", [linalg.svd, linalg.svdvals, linalg.eigh, linalg.pinv])
def test_a_matrix_that_is_not_finite_is_refused(function, bad):
    with pytest.raises(linalg.LinAlgError, match="a NaN or an infinity"):
        function(minitorch.tensor([[bad, 1], [1, 1]]))


def test_the_triangle_that_is_not_read_may_hold_anything():
    A = minitorch.tensor([[4, math.nan], [2, 10]])
    assert linalg.eigvalsh(A).sum().item() == pytest.approx(14)
    assert linalg.cholesky(A).tolist() == [[2, 0], [1, 3]]
