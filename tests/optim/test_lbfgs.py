import copy
import math

import pytest
from pytest import approx

import minitorch
from minitorch import nn, optim
from minitorch.optim.line_search import Point, strong_wolfe
from minitorch.train import Trainer

WOLFE = dict(line_search_fn="strong_wolfe")


def problem(function, start, device="cpu", **options):
    x = minitorch.tensor(start, dtype=minitorch.float64, device=device, requires_grad=True)
    opt = optim.LBFGS([x], **options)

    def closure():
        opt.zero_grad()
        (loss := function(x)).backward()
        return loss

    return x, opt, closure


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def test_it_finds_the_bottom_of_a_curved_valley(device):
    x, opt, closure = problem(rosenbrock, [-1.2, 1], device, max_iter=60, history_size=4, **WOLFE)
    assert opt.step(closure).item() == approx(24.2)
    assert x.tolist() == approx([1, 1], abs=1e-4)
    assert len(opt.state[x]["old_dirs"]) == 4 and opt.state[x]["func_evals"] < 60


def test_one_pair_gives_the_curvature_of_a_parabola(device):
    x, opt, closure = problem(lambda x: 5 * (x - 3) ** 2, 0.0, device, max_iter=2, max_eval=3)
    opt.step(closure)
    assert x.item() == approx(3, rel=1e-12)
    opt.step(closure)  # the gradient is 0, so there is no iteration
    assert (opt.state[x]["n_iter"], opt.state[x]["func_evals"]) == (2, 3)


@pytest.mark.parametrize("first", [1e-3, 0.1, 10, 1000])
@pytest.mark.parametrize(
    "line",
    [
        lambda t: (-t / (t * t + 2), (t * t - 2) / (t * t + 2) ** 2),
        lambda t: ((t - 2) ** 4, 4 * (t - 2) ** 3),
        lambda t: (-t, -1) if t < 5 else ((t - 6) ** 2 / 2 - 5.5, t - 6),
        lambda t: ((t - 2) ** 2, 2 * (t - 2)) if t < 3 else (math.nan, math.nan),
        lambda t: ((t - 2) ** 2, 2 * (t - 2)) if t < 3 else (math.inf, math.inf),
    ],
)
def test_the_line_search_meets_both_conditions(line, first):
    start = Point(0, *line(0), None)
    found = strong_wolfe(lambda t: Point(t, *line(t), None), start, first, 25, 1e-9)
    assert found.loss <= start.loss + 1e-4 * found.t * start.slope
    assert abs(found.slope) <= 0.9 * abs(start.slope)


def test_an_error_in_a_line_search_leaves_the_parameters_where_it_began():
    x, opt, closure = problem(rosenbrock, [-1.2, 1], **WOLFE)
    with pytest.raises(ZeroDivisionError):
        opt.step(lambda: closure() if x[1] == 1 else 1 / 0)
    assert x.tolist() == [-1.2, 1]
    assert opt.step(closure) > 10 * rosenbrock(x)


def fitter(device="cpu", dtype=None, **options):
    minitorch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)).to(device, dtype)
    x = minitorch.randn(8, 2).to(device, dtype)
    opt = optim.LBFGS(model.parameters(), max_iter=3, **WOLFE)
    return Trainer(model, nn.MSELoss(), opt, **options), (x, x.prod(1, keepdim=True))


def weights(trainer):
    return nn.utils.parameters_to_vector(trainer.model.parameters()).tolist()


def test_the_trainer_matches_a_plain_loop_and_resumes(device, tmp_path):
    by_hand, (x, y) = fitter(device)

    def closure():
        by_hand.optimizer.zero_grad()
        (loss := by_hand.loss_fn(by_hand.model(x), y)).backward()
        return loss

    losses = [by_hand.optimizer.step(closure).item() for _ in range(3)]
    for epochs in (1, 3):
        trainer, batch = fitter(device)
        history = trainer.fit([batch], epochs=epochs, checkpoint=tmp_path / "run", progress=False)
    assert trainer.run.start_step == 1 and weights(trainer) == weights(by_hand)
    assert history["loss"] == losses and losses[2] < losses[0]


def test_the_trainer_accumulates_uneven_batches():
    (whole, (x, y)), (parts, _) = (fitter(dtype=minitorch.float64) for _ in range(2))
    whole.train_step((x, y))
    parts.train_step((x[:3], y[:3]), (x[3:], y[3:]))
    assert weights(parts) == approx(weights(whole), rel=1e-9)


def test_half_precision_parameters_have_a_float32_history():
    trainer, batch = fitter(dtype=minitorch.bfloat16)
    assert trainer.train_step(batch)["loss"] > trainer.train_step(batch)["loss"]
    assert trainer.optimizer.state[trainer.model[0].weight]["d"].dtype is minitorch.float32


def test_the_state_of_another_vector_is_refused():
    trainer, batch = fitter()
    named = list(trainer.model.named_parameters())
    trainer.train_step(batch)
    with pytest.raises(ValueError, match=r"should be .* shape \(4,\)"):
        optim.LBFGS([minitorch.ones(1) for _ in named]).load_state_dict(
            trainer.optimizer.state_dict()
        )
    saved = copy.deepcopy(optim.LBFGS(named).state_dict())
    with pytest.raises(ValueError, match="in the order"):
        optim.LBFGS([named[0], *named[:0:-1]]).load_state_dict(saved)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda p: optim.LBFGS([p]).step(), TypeError, r"step\(closure\)"),
        (lambda p: optim.LBFGS([p]).step(p.sum()), TypeError, r"step\(closure\)"),
        (lambda p: optim.LBFGS([p]).step(lambda: None), TypeError, "return the loss"),
        (lambda p: optim.LBFGS([p]).step(lambda: p * 2), TypeError, "one number"),
        (lambda p: optim.LBFGS([{"params": p}, {"params": p.detach()}]), ValueError, "one group"),
        (lambda p: optim.LBFGS([p], line_search_fn="armijo"), ValueError, "strong_wolfe"),
        (lambda p: optim.LBFGS([p], history_size=0), ValueError, "history_size"),
        (lambda p: optim.LBFGS([p], max_iter=2.5), ValueError, "max_iter"),
        (lambda p: fitter(clip_norm=1), ValueError, "true gradient"),
        (lambda p: fitter(precision="float16"), ValueError, "true gradient"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(minitorch.ones(2, requires_grad=True))
