import pytest
from hypothesis import HealthCheck, Phase, settings

import minitorch

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck), report_multiple_bugs=False, phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def fresh_globals():
    minitorch.manual_seed(0)
    yield
    minitorch.set_default_dtype(minitorch.float32)
    minitorch.set_default_device(None)
    minitorch.set_printoptions(profile="default")
    minitorch.set_grad_enabled(True)


@pytest.fixture(params=["cpu"])
def device(request):
    return request.param
