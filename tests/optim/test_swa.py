import pytest

import minitorch
from minitorch import nn, optim
from minitorch.optim import lr_scheduler, swa_utils
from minitorch.optim.swa_utils import SWALR, AveragedModel, update_bn
from minitorch.testing import assert_close


def averaged(device, values, **options):
    """The average of batch norms whose parameters and buffers all hold one of the values."""
    model = nn.BatchNorm1d(1).to(device)
    average = AveragedModel(model, **options)
    for value in values:
        for x in model.state_dict().values():
            x.fill_(value)
        average.update_parameters(model)
    assert model.weight.item() == values[-1] and average.n_averaged.item() == len(values)
    return average


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 5),
        (dict(avg_fn=swa_utils.get_swa_avg_fn()), 5),
        (dict(multi_avg_fn=swa_utils.get_swa_multi_avg_fn()), 5),
        (dict(avg_fn=swa_utils.get_ema_avg_fn(0.75)), 4.125),
        (dict(multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.75)), 4.125),
        (dict(avg_fn=lambda average, new, n: average + n * new), 24),
    ],
)
@pytest.mark.parametrize("use_buffers", [False, True])
def test_averages(device, options, expected, use_buffers):
    norm = averaged(device, [2, 4, 9], use_buffers=use_buffers, **options).module
    assert norm.weight.item() == expected and norm.weight.is_leaf
    assert norm.running_mean.item() == (expected if use_buffers else 9)
    assert norm.num_batches_tracked.item() == 9


def test_the_average_resumes_and_runs(device):
    model = nn.BatchNorm1d(1).to(device)
    resumed = AveragedModel(model)
    resumed.load_state_dict(averaged(device, [3, 5]).state_dict())
    resumed.update_parameters(model)
    assert resumed.module.weight.item() == 3
    x = minitorch.randn(4, 1, device=device)
    assert_close(resumed.eval()(x), resumed.module(x))


def test_the_average_may_live_on_another_device():
    model = nn.Linear(1, 1).cuda()
    average = AveragedModel(model, "cpu")
    for _ in range(2):
        average.update_parameters(model)
    assert_close(average.module.weight, model.weight.cpu())


@pytest.mark.gpu("simulated")
def test_an_update_copies_nothing_to_the_host(gpu_stats):
    model = nn.Linear(2, 2).cuda()
    average, before = AveragedModel(model, "cuda"), gpu_stats["d2h"]
    for _ in range(3):
        average.update_parameters(model)
    assert gpu_stats["d2h"] == before


def test_another_model_is_refused_and_changes_nothing():
    average = AveragedModel(nn.Linear(2, 2))
    before = average.module.weight.tolist()
    with pytest.raises(RuntimeError, match=r"\(1, 2\) for .*\(2, 2\)"):
        average.update_parameters(nn.Linear(2, 1))
    with pytest.raises(ValueError, match="1 parameters for 2"):
        average.update_parameters(nn.Linear(2, 2, bias=False))
    assert average.module.weight.tolist() == before and average.n_averaged.item() == 0


def test_update_bn_takes_the_mean_over_batches_and_keeps_the_settings(device):
    norm = nn.BatchNorm1d(3, momentum=0.3)
    model = nn.Sequential(norm.eval(), nn.Dropout()).to(device)
    norm.running_mean.fill_(100)
    x = minitorch.randn(4, 8, 3)
    update_bn([x[0], (x[1], "label"), [x[2]], x[3]], model, device)
    assert_close(norm.running_mean.cpu(), x.mean((0, 1)))
    assert_close(norm.running_var.cpu(), x.var(1).mean(0))
    assert norm.momentum == 0.3 and model.training and not norm.training


@pytest.mark.parametrize(("shapes", "message"), [([], "no batch"), ([(4, 3), (3,)], "2D or 3D")])
def test_a_failed_update_bn_changes_nothing(shapes, message):
    norm = nn.BatchNorm1d(3).eval()
    norm.running_mean.fill_(7)
    with pytest.raises(ValueError, match=message):
        update_bn(map(minitorch.randn, shapes), norm)
    assert norm.running_mean.tolist() == [7] * 3 and norm.momentum == 0.1 and not norm.training


def sgd(lr=1.0):
    return optim.SGD(nn.Linear(1, 1).parameters(), lr=lr)


def rates(scheduler, count):
    seen = []
    for _ in range(count):
        seen += scheduler.get_last_lr()
        scheduler.step()
    return pytest.approx(seen)


def test_swalr_anneals_and_stays():
    assert rates(SWALR(sgd(), 0.2, 4, "linear"), 6) == [1, 0.8, 0.6, 0.4, 0.2, 0.2]
    assert rates(SWALR(sgd(), 0.2, 3), 5) == [1, 0.8, 0.4, 0.2, 0.2]
    assert rates(SWALR(sgd(), 0.2, 0), 2) == [0.2, 0.2]


def test_swalr_starts_where_another_scheduler_ended():
    optimizer = sgd()
    parts = [lr_scheduler.ExponentialLR(optimizer, 0.5), SWALR(optimizer, 0.1, 2, "linear")]
    both = lr_scheduler.SequentialLR(optimizer, parts, [2])
    assert rates(both, 6) == [1, 0.5, 0.5, 0.3, 0.1, 0.1]


def test_swalr_resumes_and_jumps():
    first, second = SWALR(sgd(), 0.2, 4, "linear"), SWALR(sgd(5), 3)
    first.step(2)
    second.load_state_dict(first.state_dict())
    assert rates(second, 4) == [0.6, 0.4, 0.2, 0.2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: SWALR(sgd(), -1), ValueError, "swa_lr"),
        (lambda: SWALR(sgd(), [1, 2]), ValueError, "2 values"),
        (lambda: SWALR(sgd(), 1, -1), ValueError, "anneal_epochs"),
        (lambda: SWALR(sgd(), 1, 1, "cosine"), ValueError, "'cos' or 'linear'"),
        (lambda: swa_utils.get_ema_multi_avg_fn(1.5), ValueError, "decay"),
        (lambda: AveragedModel(sgd()), TypeError, "Module, not SGD"),
        (lambda: AveragedModel(nn.ReLU(), None, max, max), AssertionError, "not both"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
