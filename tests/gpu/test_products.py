"""The precision of matrix products on the GPU."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import minitorch
from minitorch import nn
from minitorch.backend import cuda, cuda_products, devices
from minitorch.compat import switches

counted = pytest.mark.gpu("simulated", "emulated")
FINE = 1 + 2**-15  # float32 holds this, and TF32 rounds it to 1


def filled(shape, value, dtype="float32"):
    return devices.full(shape, value, np.dtype(dtype), devices.resolve("cuda"))


@pytest.fixture
def precision():
    yield cuda_products.set_float32_matmul_precision
    cuda_products.set_float32_matmul_precision("highest")


@counted
@pytest.mark.parametrize(("name", "want"), [("highest", 4 * FINE), ("high", 4), ("medium", 4)])
def test_the_switch_reaches_cublas(name, want, precision, gpu_stats):
    precision(name)
    assert cuda_products.get_float32_matmul_precision() == name
    x, ones = filled((4, 4), FINE), filled((4, 4), 1)
    gpu_stats.clear()
    assert (cuda_products.matmul(x, ones).get() == want).all()
    assert gpu_stats["tf32 product"] == (name != "highest")
    assert ((x @ ones).get() == 4 * FINE).all()  # CuPy's other users keep their precision


@pytest.mark.parametrize(
    ("left", "right"), [((64, 64), (64,)), ((64,), (64, 64)), ((1, 64), (64, 64))]
)
def test_a_sum_by_a_product_is_never_rounded(left, right, precision):
    precision("medium")
    got = cuda_products.matmul(filled(left, FINE), filled(right, 1))
    assert (got.get() == 64 * FINE).all()


def test_an_unknown_precision_is_refused(precision):
    with pytest.raises(ValueError, match="'highest', 'high' or 'medium', not 'low'"):
        precision("low")
    assert cuda_products.get_float32_matmul_precision() == "highest"


@counted
@pytest.mark.parametrize(
    ("shape", "major", "reaches"),
    [((2, 600), 8, "bfloat16"), ((2, 600), 7, "float32"), ((3, 2, 600), 8, "float32")],
)
def test_bfloat16_is_summed_in_float32(shape, major, reaches, gpu_stats, monkeypatch):
    x, out = filled(shape, 0.5, bfloat16), filled((*shape[:-1], 2), 0, bfloat16)
    monkeypatch.setitem(cuda.properties(0), "major", major)
    gpu_stats.clear()
    for got in (cuda_products.matmul(x, x.mT), cuda_products.matmul(x, x.mT, out), out):
        assert got.dtype == bfloat16 and (got.get() == 150).all()
    assert gpu_stats[f"{reaches} product"] == 2


@counted
def test_layers_use_tf32_and_their_sums_do_not(precision, gpu_stats):
    switches.NAMES["torch.backends.cuda"]["matmul"].allow_tf32 = True
    assert minitorch.get_float32_matmul_precision() == "high"
    x = minitorch.randn(8, 16, device="cuda", requires_grad=True)
    gpu_stats.clear()
    nn.Sequential(nn.LayerNorm(16), nn.BatchNorm1d(16), nn.Softmax(1)).cuda()(x).sum().backward()
    assert gpu_stats["tf32 product"] == 0
    nn.Linear(16, 4).cuda()(x).sum().backward()
    assert gpu_stats["tf32 product"] == 3
