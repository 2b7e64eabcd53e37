import numpy as np
import pytest
import torch

import minitorch


def trained_average(lib, function, use_buffers):
    rng, nn, swa = np.random.default_rng(0), lib.nn, lib.optim.swa_utils

    def draw(*shape):
        return lib.tensor(rng.standard_normal(shape, dtype=np.float32))

    model = nn.Sequential(nn.Conv2d(2, 3, 2, bias=False), nn.BatchNorm2d(3), nn.Flatten())
    model[0].weight.data = draw(3, 2, 2, 2)
    options = {"use_buffers": use_buffers}
    if function:
        made = getattr(swa, function)(*[0.8] * ("ema" in function))
        options["multi_avg_fn" if "multi" in function else "avg_fn"] = made
    average, optimizer = swa.AveragedModel(model, **options), lib.optim.SGD(model.parameters(), 0.1)
    for _ in range(8):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(draw(5, 2, 3, 3)), draw(5, 12)).backward()
        optimizer.step()
        average.update_parameters(model)
    before = {name: x.numpy().copy() for name, x in average.state_dict().items()}
    swa.update_bn([(draw(n, 2, 3, 3), None) for n in (5, 5, 2)], average)
    return before, {name: x.numpy() for name, x in average.state_dict().items()}


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize(
    "function", [None, "get_swa_avg_fn", "get_ema_avg_fn", "get_ema_multi_avg_fn"]
)
def test_averages_and_update_bn(function, use_buffers):
    ours, theirs = (trained_average(lib, function, use_buffers) for lib in (minitorch, torch))
    if use_buffers:  # PyTorch averages this count and truncates it; we copy it
        name = "module.1.num_batches_tracked"
        assert ours[0].pop(name) == 8 > theirs[0].pop(name)
    for got, want in zip(ours, theirs, strict=True):
        assert list(got) == list(want)
        for name in want:
            np.testing.assert_allclose(got[name], want[name], rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("warm_up", [0, 4])
@pytest.mark.parametrize("epochs", [0, 1, 7])
@pytest.mark.parametrize("strategy", ["cos", "linear"])
def test_swalr(strategy, epochs, warm_up):
    def rates(lib):
        groups = [{"params": [lib.nn.Parameter(lib.ones(1))], "lr": lr} for lr in (0.5, 0.01)]
        optimizer = lib.optim.SGD(groups)
        first = lib.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
        second = lib.optim.swa_utils.SWALR(optimizer, [0.05, 0.1], epochs, strategy)
        for t in range(15):
            yield [group["lr"] for group in optimizer.param_groups]
            optimizer.step()
            (first if t < warm_up else second).step()

    np.testing.assert_allclose(list(rates(minitorch)), list(rates(torch)), rtol=1e-10)
