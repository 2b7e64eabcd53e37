"""Winograd's method, which gets a convolution's results from fewer multiplications.

A convolution is a product of polynomials, and such a product is fixed by its values at enough
points. With 6 points, 6 rows of the input and the 3 rows of a filter give 4 rows of the output:

    out = Aᵀ @ ((G @ filter) · (Bᵀ @ rows))

That is 6 products where the definition has 12. See Lavin and Gray (2016), "Fast Algorithms for
Convolutional Neural Networks". Here it is applied only down the image, so each "·" is still a
convolution across it. Applying it both ways would save more, but it makes the rounding error about
ten times as large.
"""

import functools

from minitorch.backend import Array, xp

POINTS = (0, 1, -1, 0.5, -2)  # and infinity; these round least among the simple choices
ROWS = len(POINTS) + 1


def _evaluate(terms: int) -> list[list[float]]:
    """The matrix that takes a polynomial's coefficients to its values at the points."""
    at_infinity = [0.0] * (terms - 1) + [1.0]  # the leading coefficient
    return [[float(point**i) for i in range(terms)] for point in POINTS] + [at_infinity]


@functools.cache
def matrices(filter_rows: int, dtype: object) -> tuple[Array, Array, Array]:
    """A, G and Bᵀ, on the CPU."""
    a, g, square = (xp.on_host(_evaluate(n)) for n in (ROWS + 1 - filter_rows, filter_rows, ROWS))
    b = xp.linalg("inv", square).T
    # Scaled like this, Bᵀ holds only multiples of ½, which floats hold exactly.
    scale = xp.on_host([[1], [3], [3], [1.875], [30], [1]])
    b, g = xp.around(b * scale * 2, 0) / 2, g / scale
    return a.astype(dtype), g.astype(dtype), b.astype(dtype)
