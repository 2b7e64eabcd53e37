"""Moving between devices, random numbers there, and what is said when there is no GPU."""

import copy
import pickle
import sys

import numpy as np
import pytest

import minitorch
from minitorch import nn
from minitorch.backend import cuda, devices
from minitorch.cli import main
from minitorch.testing import assert_close

everywhere = pytest.mark.gpu("simulated", "dry", "real")
two_gpus = pytest.mark.gpu("simulated", "dry")
simulated = pytest.mark.gpu("simulated")


def test_device_names():
    assert minitorch.device("cuda", 1) == minitorch.device("cuda:1") == minitorch.device(1)
    assert minitorch.device("cuda") != minitorch.device("cuda:0")
    assert repr(minitorch.device("cuda:1")) == "device(type='cuda', index=1)"
    for name in ("gpu", "cuda:-1", "cuda:", "CPU"):
        with pytest.raises(RuntimeError, match="unknown device"):
            minitorch.zeros(1, device=name)


def test_gradients_cross_devices(last_gpu):
    x = minitorch.tensor([1.0, 2.0], requires_grad=True)
    (x.cuda().double().to(last_gpu) ** 2).cpu().sum().backward()
    assert_close(x.grad, minitorch.tensor([2.0, 4.0]))


@two_gpus
def test_a_strided_tensor_moves_between_gpus():
    x = minitorch.arange(6, device="cuda:0").view(2, 3)[:, ::2]
    assert x.to("cuda:1").tolist() == x.tolist()
    with pytest.raises(RuntimeError, match="cuda:0 and cuda:1"):
        x + x.to("cuda:1")


@everywhere
def test_mixing_devices_names_both_but_a_cpu_scalar_is_welcome():
    x, scale = minitorch.ones(2, device="cuda"), minitorch.tensor(3.0, requires_grad=True)
    for mix in (minitorch.add, minitorch.dot, lambda *xs: minitorch.cat(xs)):
        with pytest.raises(RuntimeError, match=r"cuda:0 and cpu.*\.to\(device\)"):
            mix(x, minitorch.ones(2))
    with pytest.raises(RuntimeError, match="cuda:0"):
        minitorch.ones(2)[minitorch.zeros(1, device="cuda").long()]
    (scale * x).sum().backward()
    assert scale.grad.device == minitorch.device("cpu")
    for leave in (minitorch.Tensor.numpy, np.asarray):
        with pytest.raises(TypeError, match=r"\.cpu\(\)"):
            leave(x)


@everywhere
@pytest.mark.parametrize("dtype", [minitorch.float16, minitorch.float32, minitorch.float64])
def test_every_factory_takes_a_device(last_gpu, dtype):
    t, options = minitorch, {"device": last_gpu, "dtype": dtype}
    made = [
        f(2, **options)
        for f in (t.zeros, t.ones, t.empty, t.eye, t.arange, t.rand, t.randn, t.randperm, t.tensor)
    ]
    made += [
        t.full((2,), 1, **options),
        t.linspace(0, 1, 2, **options),
        t.randint(2, (2,), **options),
    ]
    x = t.ones(2, **options)
    made += [
        t.normal(x, 1.0),
        t.rand_like(x),
        x.new_tensor([1]),
        x.uniform_(),
        x.normal_(),
        x.random_(3),
    ]
    made += [
        x.bernoulli_(),
        copy.deepcopy(x),
        pickle.loads(pickle.dumps(x)),
        nn.LSTM(1, 1, **options).bias_hh_l0,
    ]
    assert {(str(y.device), y.dtype) for y in made} == {(last_gpu, dtype)}


@two_gpus
def test_the_current_and_the_default_device():
    minitorch.cuda.set_device(1)
    try:
        assert minitorch.cuda.current_device() == 1
        minitorch.set_default_device("cuda")
        assert str(nn.Linear(1, 1).weight.device) == "cuda:1"
        assert str(minitorch.ones(1, device="cuda:0").exp().device) == "cuda:0"
    finally:
        minitorch.cuda.set_device(0)


def test_a_module_moves_in_place():
    model = nn.BatchNorm1d(2)
    weight, optimizer = model.weight, minitorch.optim.SGD(model.parameters(), lr=1)
    model(minitorch.randn(3, 2)).sum().backward()
    model.cuda()
    assert model.weight is weight
    assert all(
        x.is_cuda for x in (weight, weight.grad, model.running_mean, model.num_batches_tracked)
    )
    model(minitorch.randn(3, 2).cuda()).sum().backward()
    optimizer.step()
    assert model.bias.tolist() == [-6, -6]
    assert repr(model.bias.detach()) == "tensor([-6., -6.], device='cuda:0')"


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


def test_float16_accumulates_in_float32(device):
    x = minitorch.full((5000, 2), 30.0, dtype=minitorch.float16, device=device)
    assert x.mean().item() == 30
    assert (x / 30).sum(0).tolist() == [5000, 5000]
    assert ((x / 30).T @ (x / 30)).tolist() == [[5000, 5000]] * 2
    assert (x * 1e-8 * 1e5).dtype == minitorch.float16
    assert (x[0] / 1e5).tolist() == pytest.approx([3e-4] * 2, rel=1e-3)


@everywhere
def test_memory_is_shared_through_dlpack_and_the_cuda_interface():
    import cupy

    x = minitorch.ones(3, device="cuda")
    back = minitorch.from_dlpack(cupy.from_dlpack(x))
    assert back.device == x.device
    assert back.__cuda_array_interface__["data"][0] == x.__cuda_array_interface__["data"][0]
    assert not hasattr(x.cpu(), "__cuda_array_interface__")


def test_memory_is_freed_with_its_tensor():
    before = minitorch.cuda.memory_allocated()
    x = minitorch.zeros(1024, device="cuda")
    assert minitorch.cuda.memory_reserved() >= minitorch.cuda.memory_allocated() == before + 4096
    del x
    minitorch.cuda.synchronize()
    minitorch.cuda.empty_cache()
    assert minitorch.cuda.memory_allocated() == before


def test_doctor_checks_each_gpu(capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert report.count(": ok") == 1 + minitorch.cuda.device_count()
    assert minitorch.cuda.get_device_name(0) in report


@pytest.mark.gpu("dry")
def test_doctor_notices_a_gpu_that_computes_wrongly(capsys):
    assert main(["doctor"]) == 1
    assert capsys.readouterr().out.count("WRONG RESULTS") == 2


@pytest.fixture
def first_use(monkeypatch):
    """As if no GPU had been asked for yet."""
    monkeypatch.setattr(devices, "_gpus", {})
    for name in ("device_count", "check_device"):
        monkeypatch.setattr(cuda, name, getattr(cuda, name).__wrapped__)
    return sys.modules["cupy"]


def raiser(error):
    def fail(*args, **options):
        raise error

    return fail


@simulated
def test_no_cupy(first_use, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert not minitorch.cuda.is_available()
    with pytest.raises(RuntimeError, match=r"needs CuPy.*pip install 'cupy-cuda13x\[ctk\]"):
        minitorch.ones(1).cuda()
    assert main(["doctor"]) == 0
    assert "needs CuPy" in capsys.readouterr().out


@simulated
@pytest.mark.parametrize(
    ("driver", "cause"), [(0, "no NVIDIA driver"), (12040, "too old"), (13000, "no usable GPU")]
)
def test_no_usable_driver(first_use, monkeypatch, driver, cause):
    runtime = first_use.cuda.runtime
    monkeypatch.setattr(runtime, "getDeviceCount", raiser(runtime.CUDARuntimeError("error 35")))
    monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)
    assert not minitorch.cuda.is_available()
    with pytest.raises(RuntimeError, match=cause):
        nn.Linear(1, 1).cuda()


@simulated
@pytest.mark.parametrize(
    ("method", "error", "library"),
    [("__add__", RuntimeError, "NVRTC"), ("__matmul__", ImportError, "cuBLAS")],
)
def test_a_missing_library(first_use, monkeypatch, capsys, method, error, library):
    monkeypatch.setattr(first_use.ndarray, method, raiser(error("not found")))
    with pytest.raises(RuntimeError, match=rf"could not use {library}.*\[ctk\]"):
        minitorch.ones(1).cuda()
    assert main(["doctor"]) == 1
    assert library in capsys.readouterr().out


@everywhere
def test_no_such_device():
    with pytest.raises(RuntimeError, match=r"no cuda:99; this machine has \d+ GPU"):
        minitorch.ones(1).to("cuda:99")
