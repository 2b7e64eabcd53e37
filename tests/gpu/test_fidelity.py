"""The same expressions through the simulator and through CuPy itself, so that the two agree."""

import numpy as np
import pytest

pytestmark = pytest.mark.gpu("simulated", "dry", "real")

# Expressions, with their shapes and dtypes. x is float32 (2, 3), n int64 (3,), h float16.
ACCEPTED = {
    "x * 2": ((2, 3), "float32"),
    "x * np.float64(2)": ((2, 3), "float64"),
    "np.float32(2) - x": ((2, 3), "float32"),
    "x + n": ((2, 3), "float64"),
    "h * 2.0": ((3,), "float16"),
    "n / n": ((3,), "float64"),
    "(x > 0) * x": ((2, 3), "float32"),
    "(x > 0) < (x > 1)": ((2, 3), "bool"),
    "(x > 0).sum(0)": ((3,), "int64"),
    "x.sum()": ((), "float32"),
    "x.sum(())": ((2, 3), "float32"),
    "x[0, 0]": ((), "float32"),
    "x[0, 0].max(())": ((), "float32"),
    "x.argmax(1, keepdims=True)": ((2, 1), "int64"),
    "x.cumsum(0, 'float64')": ((2, 3), "float64"),
    "x[:, n]": ((2, 3), "float32"),
    "x @ x.mT": ((2, 2), "float32"),
    "cp.matmul(h[None], h[:, None])": ((1, 1), "float16"),
    "cp.where(x > 0, x, np.float32(0))": ((2, 3), "float32"),
    "cp.maximum(x, -100)": ((2, 3), "float32"),
    "cp.tile(h, 2)": ((6,), "float16"),
    "cp.argsort(h, 0, kind='stable')": ((3,), "int64"),
    "erf(h)": ((3,), "float64"),
}
REFUSED = [
    "np.asarray(x)", "x + np.ones(3)", "x + np.array(1.0)", "x + [1, 2, 3]", "hash(x)", "[0][n[0]]",
    "cp.where(True, x, x)", "cp.where(x > 0, x, np.ones(3))", "cp.exp(x, where=x > 0)",
    "cp.concatenate([x, np.ones((1, 3))], 0)", "cp.broadcast_to(np.ones(3), (2, 3))",
    "x.sum(initial=0)", "x[0, 0].sum(0)", "x.astype('int8', casting='safe')", "cp.errstate",
    "cp.argsort(x, kind='heapsort')", "cp.add.at(n.astype('int8'), n, 1)", "cp.maximum.at(h, n, h)",
    "cp.lib.stride_tricks.as_strided(x, (2,), (4,), writeable=True)", "x.flags.writeable",
    "cp.linalg.solve((x @ x.T)[None], x)",
]  # fmt: skip


@pytest.fixture
def names():
    import cupy as cp
    from cupyx.scipy import special

    arrays = {
        "x": np.ones((2, 3), "float32"),
        "n": np.zeros(3, "int64"),
        "h": np.ones(3, "float16"),
    }
    return {"np": np, "cp": cp, "erf": special.erf} | {k: cp.asarray(x) for k, x in arrays.items()}


@pytest.mark.parametrize("expression", ACCEPTED)
def test_accepted(expression, names):
    result = eval(expression, names)
    assert isinstance(result, names["cp"].ndarray)
    assert (result.shape, result.dtype) == ACCEPTED[expression]


@pytest.mark.parametrize("expression", REFUSED)
def test_refused(expression, names):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        eval(expression, names)
