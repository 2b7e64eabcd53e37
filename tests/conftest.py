import os

import pytest
from hypothesis import HealthCheck, Phase, settings

import minitorch
from minitorch.backend import process
from tests.gpu import dry_run, simulator

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    choices = ["simulated", "dry", "dry-compiled", "real"]
    parser.addoption("--gpu", choices=choices, default="simulated", help='what "cuda" is')


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already occupy the cores
        process.use_one_thread()
    gpu = config.getoption("--gpu")
    if gpu == "real":
        try:
            minitorch.zeros(1, device="cuda")
        except RuntimeError as error:
            pytest.exit(f"there is no GPU to test on: {error}", returncode=1)
    else:
        is_dry = gpu.startswith("dry")
        config.gpu_stats = dry_run.install(gpu == "dry-compiled") if is_dry else simulator.install()


def pytest_collection_modifyitems(config, items):
    """A test runs with the kinds of GPU that it is marked for; by default, those that compute."""
    gpu = config.getoption("--gpu").removesuffix("-compiled")

    def suits(item):
        marker = item.get_closest_marker("gpu")
        return gpu in (marker.args if marker else ("simulated", "real"))

    config.hook.pytest_deselected(items=[item for item in items if not suits(item)])
    items[:] = filter(suits, items)


@pytest.fixture(autouse=True)
def fresh_globals():
    minitorch.manual_seed(0)
    yield
    minitorch.set_default_dtype(minitorch.float32)
    minitorch.set_default_device(None)
    minitorch.set_printoptions(profile="default")
    minitorch.set_grad_enabled(True)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.param


@pytest.fixture
def last_gpu():
    """Where there are several, one that is not the current one."""
    return f"cuda:{minitorch.cuda.device_count() - 1}"


@pytest.fixture
def gpu_stats(request):
    """Counts of kernel launches, and of copies to ("h2d") and from ("d2h") the GPU."""
    return request.config.gpu_stats
