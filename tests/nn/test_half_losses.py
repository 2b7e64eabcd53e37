"""Every loss computes half-precision inputs in float32, and rounds only its result."""

import pytest

import minitorch
from minitorch.nn import functional as F

HALVES = [x for x in vars(minitorch).values() if getattr(x, "is_low_precision", None) is True]


def wide(scale=1.0):
    return minitorch.randn(64, 8) * scale


def shares():
    return minitorch.rand(64, 8)


CASES = {
    "mse_loss": lambda: (wide(100), wide(100)),  # some of the squares are over 65,504
    "l1_loss": lambda: (wide(), wide()),
    "huber_loss": lambda: (wide(), wide()),
    "smooth_l1_loss": lambda: (wide(), wide()),
    "binary_cross_entropy": lambda: (shares(), shares(), shares()),
    "binary_cross_entropy_with_logits": lambda: (wide(9), shares(), shares()),
    "kl_div": lambda: (wide().log_softmax(1), wide().softmax(1)),
    "cosine_embedding_loss": lambda: (
        wide(50),
        wide(50),
        minitorch.ones(64, dtype=minitorch.int64),
    ),
    "triplet_margin_loss": lambda: (wide(200), wide(200), wide(200)),
    "nll_loss": lambda: (wide(), minitorch.randint(8, (64,)), minitorch.rand(8) * 5000),
    "cross_entropy": lambda: (wide(9), wide().softmax(1)),
}


@pytest.mark.parametrize("dtype", dict.fromkeys(HALVES), ids=str)
@pytest.mark.parametrize("name", CASES)
def test_only_the_result_is_rounded(name, dtype):
    minitorch.manual_seed(0)
    halves = [x.to(dtype) if x.is_floating_point() else x for x in CASES[name]()]
    singles = [x.float() if x.is_floating_point() else x for x in halves]
    found, expected = (
        getattr(F, name)(x.requires_grad_(), *rest) for x, *rest in (halves, singles)
    )
    assert found.dtype is dtype and found.isfinite() and found.equal(expected.to(dtype))
    found.backward()
    expected.backward()
    assert halves[0].grad.equal(singles[0].grad.to(dtype))


def test_a_mixture_of_dtypes_gives_the_wider_one():
    loss = F.mse_loss(minitorch.tensor([300.0]).half(), minitorch.zeros(1))
    assert (loss.dtype, loss.item()) == (minitorch.float32, 90_000)
