"""Turning a Python function into one launch."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from minitorch.backend import xp
from tests.gpu.test_scatter_and_sort import on_gpu


@xp.fuse
def swap_and_scale(x, y, factor):
    old = x.copy()
    x[...], y[...] = y, old
    if factor != 1:
        y *= factor
    return xp.where(x > 0, x + y, -np.inf)


@pytest.mark.parametrize("make", [np.array, on_gpu])
@pytest.mark.parametrize("factor", [1, 3, 0.5])
def test_one_body_serves_both_devices(make, factor):
    x, y = make([1, 2], "float32"), make([-3, 4], "float32")
    arrays = [swap_and_scale(x, y, factor), x, y]
    got = [(z if make is np.array else z.get()).tolist() for z in arrays]
    assert got == [[-np.inf, 4 + 2 * factor], [-3, 4], [factor, 2 * factor]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numbers_keep_their_precision(dtype):
    def correct(x, beta, t):
        x /= 1 - beta**t

    xp.fuse(correct)(x := on_gpu([1], dtype), 0.9999, 2)
    assert x.get() == pytest.approx(1 / (1 - 0.9999**2), rel=2 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_16_bit_floats_are_rounded_only_when_they_are_written(dtype):
    def there_and_back(x):
        x += 100_000
        x -= 100_000

    xp.elementwise(there_and_back, x := on_gpu([1.5], dtype))
    assert x.dtype == dtype and x.get() == 1.5


def test_integers_are_exact():
    equals = xp.fuse(lambda x, n: x == n)
    assert equals(on_gpu([2**60, 2**60 + 1]), 2**60 + 1).get().tolist() == [False, True]


@pytest.mark.gpu("emulated")
def test_it_is_one_launch_and_nvrtc_compiles_it(gpu_stats):
    x = on_gpu([4, 9], "float32")
    gpu_stats.clear()
    assert xp.fuse(lambda x: xp.sqrt(x) * x - 1)(x).tolist() == [7, 26]
    assert (gpu_stats["launch"], gpu_stats["nvrtc"]) == (1, 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x > 0 else -x, "cannot branch"),
        (lambda x: x.__setitem__(0, 1), "only to a whole array"),
        (lambda x: x + np.ones(2), "each array as an argument"),
        (lambda x: np.add.reduce(x), "NotImplemented"),
    ],
)
def test_what_is_not_elementwise_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        xp.elementwise(function, on_gpu([1, 2], "float32"))
