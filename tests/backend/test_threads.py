"""Work that is cut into blocks and shared among threads."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import minitorch
from minitorch import nn
from minitorch.backend import cpu, threads
from minitorch.nn import functional as F
from minitorch.testing import assert_close


@pytest.fixture(params=["BLAS's", "our own"])
def three_threads(request, monkeypatch):
    monkeypatch.setattr(cpu, "BLOCK_BYTES", 256)
    monkeypatch.setattr(threads, "count", lambda: 3)
    if request.param == "our own":
        monkeypatch.setattr(threads, "_runner", lambda: threads._on_own_threads)
    with threadpool_limits(3, "blas"):
        yield


class Attend(nn.Module):
    def forward(self, x):
        minitorch.manual_seed(0)  # for the same dropout in every run
        return F.scaled_dot_product_attention(x, x[:1], x[:, :1], x[0, 0], dropout_p=0.2)


class Gather(nn.Module):
    def forward(self, x):
        return x[minitorch.arange(-9, 30) % 13 - 6].flatten(2)[..., :10]


LAYERS = {
    "convolution": lambda: nn.Conv2d(8, 8, 3),
    "strided": lambda: nn.Conv2d(8, 4, 3, 2, groups=2),
    "depthwise": lambda: nn.Conv2d(8, 8, (3, 2), padding=1, dilation=2, groups=8),
    "strided depthwise": lambda: nn.Conv2d(8, 8, 3, 2, 1, groups=8),
    "transposed": lambda: nn.ConvTranspose2d(8, 2, 2),
    "transposed depthwise": lambda: nn.ConvTranspose2d(8, 8, 3, 2, 1, groups=8),
    "batch norm": lambda: nn.BatchNorm2d(8),
    "group norm": lambda: nn.GroupNorm(2, 8),
    "max pool": lambda: nn.MaxPool2d(2),
    "average pool": lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False),
    "gelu": nn.GELU,
    "silu, channels last": lambda: nn.Sequential(nn.Conv2d(8, 8, 1), nn.SiLU()),
    "attention": Attend,
    "repeated rows": Gather,
}


@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.float64])
@pytest.mark.parametrize("name", LAYERS)
def test_blocks_and_threads_change_no_result(name, dtype, three_threads):
    layer = LAYERS[name]().to(dtype)
    x = minitorch.randn(9, 8, 11, 11, dtype=dtype, requires_grad=True)

    def run():
        out = layer(x)
        seed = minitorch.arange(out.numel(), dtype=dtype).view(out.shape).sin() / 10
        return [out, *minitorch.autograd.grad(out, [x, *layer.parameters()], seed)]

    with pytest.MonkeyPatch.context() as patch, minitorch.textbook():
        patch.setattr(cpu, "BLOCK_BYTES", 2**30)
        plain = run()
    assert_close(run(), plain)
    assert_close(run(), run(), rtol=0, atol=0)


def test_relu_in_blocks_drops_what_is_not_finite(three_threads):
    values = np.resize(np.float32([-np.inf, -1, 0, 2, np.inf]), (70, 99))
    x = minitorch.tensor(values, requires_grad=True)
    out = x.relu()
    out.backward(minitorch.full_like(out, np.inf))
    np.testing.assert_array_equal(out.detach(), np.maximum(values, 0))
    np.testing.assert_array_equal(x.grad, np.where(values > 0, np.inf, 0))


def test_added_rows_match_numpy(three_threads):
    rows, values = np.arange(40) % 7, np.random.default_rng(0).random((40, 6), np.float32)
    values[3, 0], expected = np.inf, np.zeros((9, 6), np.float32)
    np.add.at(expected, rows, values)
    total = minitorch.zeros(9, 6).index_add(0, minitorch.tensor(rows), minitorch.tensor(values))
    np.testing.assert_array_equal(total, expected)


def test_an_optimizer_in_blocks_takes_the_same_steps(three_threads):
    whole = minitorch.randn(50, 20, requires_grad=True)
    rows = [row.clone().requires_grad_() for row in whole.detach()]  # each too small to be cut
    optimizer = minitorch.optim.AdamW([whole, *rows], lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        sum((p**3).sum() for p in [whole, *rows]).backward()
        optimizer.step()
    assert whole.equal(minitorch.stack(rows))


def test_shares_run_side_by_side_with_one_thread_of_blas_each(three_threads):
    barrier = threading.Barrier(2, timeout=30)

    def work(share):
        barrier.wait()
        return list(share), {each.get_num_threads() for each in threads._blas()} - {1}

    assert threads.share_out(work, "ab") == [(["a"], set()), (["b"], set())]
    assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} <= {3}


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize("failing", [0, 2])
def test_an_error_in_any_thread_reaches_the_caller(error, failing, three_threads):
    def work(share):
        if failing in share:
            raise error("in a share")

    with pytest.raises(error, match="in a share"):
        threads.share_out(work, range(3))
    assert threads.share_out(sum, range(6)) == [1, 5, 9]


def test_ctrl_c_while_blas_gets_its_threads_back(three_threads, monkeypatch):
    give, calls = threads._give_blas, []

    def interrupted(counts):
        calls.append(counts)
        if len(calls) == 2:
            raise KeyboardInterrupt
        give(counts)

    monkeypatch.setattr(threads, "_give_blas", interrupted)
    with pytest.raises(KeyboardInterrupt):
        threads.share_out(sum, range(6))
    assert {each.get_num_threads() for each in threads._blas()} <= {3}


def test_work_may_share_out_in_turn(three_threads):
    nested = threads.share_out(lambda share: threads.share_out(sum, share), range(6))
    assert nested == [[0, 1], [2, 3], [4, 5]]


def run_python(code):
    return subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], timeout=120)


def test_a_later_limit_on_blas_holds_here_too():
    code = """
import threading, threadpoolctl
from minitorch.backend import threads
threadpoolctl.threadpool_limits(2)
threads.count()
threadpoolctl.threadpool_limits(1)
print(len(set(threads.share_out(lambda share: threading.get_ident(), range(8)))))
"""
    assert run_python(code).strip() == b"1"


@pytest.mark.parametrize("runner", ["threads._runner()", "threads._on_own_threads"])
def test_a_fork_while_another_thread_shares_work_out(runner):
    code = f"""
import os, threading, time, threadpoolctl
from minitorch.backend import threads
threadpoolctl.threadpool_limits(2)
threads._runner = lambda runner={runner}: runner
begun = threading.Event()
work = lambda share: (begun.set(), time.sleep(0.2))
def fork():
    begun.wait()
    child = os.fork()
    total = sum(threads.share_out(sum, range(5)))
    if not child:
        os._exit(total)
    print(total, os.waitstatus_to_exitcode(os.wait()[1]))
threading.Thread(target=fork).start()
threads.share_out(work, range(2))
"""
    assert run_python(code).split() == [b"10", b"10"]


@pytest.mark.parametrize("owner", ["main", "other"])
def test_any_thread_can_convolve_whichever_controls_blas(owner):
    code = f"""
import minitorch, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
other = ThreadPoolExecutor(1)
run = dict(main=lambda f, x: f(x), other=lambda f, x: other.submit(f, x).result())
run[{owner!r}](threadpoolctl.threadpool_limits, 2)
conv, x = minitorch.nn.Conv2d(8, 8, 3), minitorch.randn(32, 8, 32, 32)
minitorch.testing.assert_close(run["main"](conv, x), run["other"](conv, x))
print("done")
"""
    assert run_python(code).strip() == b"done"


def test_a_program_ends_while_a_daemon_thread_convolves():
    code = """
import threading, minitorch, threadpoolctl
threadpoolctl.threadpool_limits(2)
conv, x, begun = minitorch.nn.Conv2d(8, 8, 3), minitorch.randn(32, 8, 32, 32), threading.Event()
def loop():
    while True:
        conv(x)
        begun.set()
threading.Thread(target=loop, daemon=True).start()
print(begun.wait())
"""
    assert run_python(code).strip() == b"True"
