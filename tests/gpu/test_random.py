"""Random numbers on the GPU."""

import gc
import math

import numpy as np
import pytest

import minitorch
from minitorch import nn
from minitorch.testing import assert_close
from tests.gpu import philox

# (key, element, draw): the four words, as published with Random123 for Philox4x32-10
KNOWN_ANSWERS = {
    (0, 0, 0): "6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    (2**64 - 1, 2**64 - 1, 2**64 - 1): "408f276d 41c83b0e a20bc7c6 6d5451fd",
    (0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E): (
        "d16cfe09 94fdcceb 5001e420 24126ea1"
    ),
}


@pytest.mark.parametrize(("key", "element", "draw"), KNOWN_ANSWERS)
def test_the_reference_implementation_is_philox(key, element, draw):
    words = np.concatenate(philox.philox(key, np.array([element], np.uint64), draw)).view("u4")
    assert " ".join(f"{word:08x}" for word in words) == KNOWN_ANSWERS[key, element, draw]


@pytest.mark.gpu("emulated", "real")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_kernels_match_the_reference_implementation(dtype, last_gpu):
    seed, draws, want = 0xFEDCBA9876543210, 2**40, np.empty((7, 300), dtype)
    minitorch.manual_seed(seed)
    minitorch.default_generator._stream.gpu_draws = draws
    options = {"device": last_gpu, "dtype": getattr(minitorch, dtype)}
    philox.philox_random(seed, draws, want)
    assert minitorch.rand(7, 300, **options).tolist() == want.tolist()
    philox.philox_standard_normal(seed, draws + 1, want)
    got = minitorch.randn(7, 300, **options).cpu().numpy()
    np.testing.assert_allclose(got, want, rtol=0, atol=40 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.float64])
def test_the_distributions(dtype):
    """By the Kolmogorov-Smirnov test, at a level of 0.001."""
    count, options = 50_000, {"device": "cuda", "dtype": dtype}
    normal_as_uniform = (1 + (minitorch.randn(count, **options).cpu() / math.sqrt(2)).erf()) / 2
    for x in (minitorch.rand(count, **options).cpu(), normal_as_uniform):
        gaps = np.sort(x.numpy()) - (np.arange(count) + 0.5) / count
        assert abs(gaps).max() < 1.95 / math.sqrt(count)


def test_half_precision_never_rounds_up_to_one():
    x = minitorch.rand(50_000, device="cuda", dtype=minitorch.float16)
    assert x.max().item() == 1 - 2**-11


def test_draws_whose_hashed_seeds_would_collide_differ():
    """CuPy's own generators hash a seed to 32 bits, which makes these two draws the same."""
    minitorch.manual_seed(1337)
    draws = []
    for number in (5_310, 33_077):
        minitorch.default_generator._stream.gpu_draws = number - 1
        draws.append(set(minitorch.rand(8, device="cuda").tolist()))
    assert not draws[0] & draws[1]


@pytest.mark.gpu("simulated", "emulated")
def test_a_draw_is_one_launch_and_takes_only_its_own_memory(gpu_stats):
    gc.collect()  # or an earlier test's garbage could be freed meanwhile
    minitorch.cuda.reset_peak_memory_stats()
    before = minitorch.cuda.memory_allocated()
    gpu_stats.clear()
    minitorch.randn(1024, device="cuda")
    assert (gpu_stats["launch"], gpu_stats["h2d"]) == (1, 0)
    assert minitorch.cuda.max_memory_allocated() == before + 4096


def test_a_state_saved_by_version_0_1_loads():
    """It was saved after `manual_seed(7)`, `rand(3)`, `cuda.manual_seed(9)` and two GPU draws."""
    saved = bytes.fromhex(
        "00000000000000071500ea225ed01772a0f95db7ba1d45cec4751896ce8ace"
        "bf66887f5ac070d959e5afcdbc0100000000000000090000000000000002"
    )
    minitorch.set_rng_state(minitorch.tensor(list(saved), dtype=minitorch.uint8))
    assert bytes(minitorch.get_rng_state().tolist()) == saved
    assert minitorch.rand(2).tolist() == [0.8972137570381165, 0.5782924294471741]
    philox.philox_random(9, 2, third_draw := np.empty(4, "float32"))
    assert minitorch.rand(4, device="cuda").tolist() == third_draw.tolist()


def test_random_numbers_follow_the_seed_and_the_state():
    def draws():
        x = minitorch.ones(50, device="cuda")
        return minitorch.cat([minitorch.randn_like(x), nn.functional.dropout(x)]).tolist()

    minitorch.cuda.manual_seed_all(3)
    first, state, second = draws(), minitorch.get_rng_state(), draws()
    assert first != second
    minitorch.set_rng_state(state)
    assert draws() == second
    minitorch.manual_seed(3)
    assert draws() == first
    assert minitorch.rand(100_000, device="cuda").max() < 1


def test_the_gpus_have_a_stream_of_their_own():
    expected = minitorch.rand(3)
    minitorch.manual_seed(0)
    orders = []
    for _ in range(2):
        minitorch.cuda.manual_seed(1)
        orders.append(minitorch.randperm(20, device="cuda").tolist())
    assert orders[0] == orders[1]
    assert_close(minitorch.rand(3), expected)
