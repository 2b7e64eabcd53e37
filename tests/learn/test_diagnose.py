import pytest

import minitorch
from minitorch import autograd, nn


class Faulty(nn.Module):
    def __init__(self):
        super().__init__()
        for name in ("fine", "unused", "frozen", "hushed", "cut", "dropped", "dead"):
            self.add_module(name, nn.Linear(2, 2, bias=False))
        self.frozen.requires_grad_(False)
        self.bare, self.raw = nn.Parameter(minitorch.ones(2)), nn.Parameter(minitorch.ones(2))

    def forward(self, x):
        with minitorch.no_grad():
            hushed = self.hushed(x)
        cut = self.cut(x).tanh().detach()
        self.dropped(x)
        dead = (self.dead(x) - 100).relu()
        return self.fine(x) + self.frozen(x) + hushed + cut + dead + self.raw.data


def findings(*args, **options):
    rows = minitorch.diagnose(*args, **options).rows
    return {row.name.removesuffix(".weight"): f"{row.status}: {row.cause}" for row in rows}


@pytest.mark.parametrize("after_backward", [False, True])
def test_each_cause_of_a_missing_gradient(device, after_backward):
    model, x = Faulty().to(device), minitorch.ones(3, 2, device=device)
    model.unused(x).detach()  # neither an earlier pass nor saving is taken for a cause
    model.state_dict()
    loss = model(x).sum()
    model.state_dict()
    if after_backward:
        loss.backward()
    found = findings(model, loss)
    assert found["fine"] == "ok: "
    assert found["unused"] == "missing: unused in forward: unused was not called"
    assert found["frozen"].startswith("missing: frozen")
    assert found["hushed"].startswith("missing: under no_grad: hushed ran")
    assert found["cut"].startswith("missing: cut by detach()")
    assert found["cut"].endswith("cut = self.cut(x).tanh().detach()")
    assert found["raw"].endswith("self.raw.data")
    assert found["dropped"].startswith("missing: unused in forward: dropped ran, but")
    assert found["bare"].startswith("missing: unused in forward: the model ran, but")
    assert found["dead"].startswith("zero: " if after_backward else "zero: becomes zero in Relu")
    assert (model.fine.weight.grad is not None) == after_backward


def test_a_loss_with_no_graph_and_clues_that_are_lost():
    model, x = Faulty(), minitorch.ones(3, 2)
    with minitorch.no_grad():
        loss = model(x).sum()
    assert findings(model, loss)["fine"].startswith("missing: under no_grad")
    assert "has no graph" in str(minitorch.diagnose(model, loss))
    assert findings(model, model(x).sum().detach())["fine"].startswith("missing: cut by detach")
    loss = model(x).sum()
    loss.backward()
    model.zero_grad()
    assert findings(model, loss)["fine"].startswith("missing: cleared by zero_grad()")
    model(x)
    assert "has run again" in findings(model, loss)["hushed"]


def test_vanishing_exploding_and_nan():
    model = nn.Sequential(*[m for _ in range(12) for m in (nn.Linear(4, 4), nn.Sigmoid())])
    for layer in model[::2]:
        layer.weight.data = minitorch.eye(4)
    out = model(minitorch.ones(1, 4))
    found = findings(model, out.sum())
    assert found["0"].startswith("vanishing: scaled by")
    assert "in Sigmoid, at test_diagnose.py" in found["0"]
    assert found["22"] == "ok: "
    assert findings(model, out.sum(), vanishing=0)["0"] == "ok: "
    assert findings(model, (out * 1e9).sum())["22"].startswith("exploding: scaled by 1e+09 in Mul")
    assert findings(model, (out / 0).sum())["22"].startswith("exploding")
    root = (out * 0).sqrt()
    assert findings(model, (root * 0).sum())["0"].endswith("root = (out * 0).sqrt()")
    assert "loss itself is not finite" in str(minitorch.diagnose(model, (-out).log().sum()))


def test_a_zero_gradient_is_traced_to_a_zero_input(device):
    layers = nn.Linear(2, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 1)
    model, x = nn.Sequential(*layers).to(device), minitorch.ones(3, 2, device=device)

    def cause(name, x):
        return findings(model, model(x).sum())[name].partition(", at test_diagnose.py:")[0]

    nn.init.constant_(model[0].bias, -100)
    assert cause("0", x) == "zero: becomes zero in ReLU, whose output is all zero"
    in_linear = "zero: becomes zero in Linear, whose input"
    assert cause("3", x) == f"{in_linear} x is all zero after a dead ReLU"
    nn.init.constant_(model.eval()[0].bias, 100)
    assert cause("0", x * 0) == f"{in_linear} x is all zero"
    nn.init.zeros_(model[3].weight)
    assert cause("0", x) == f"{in_linear} weight is all zero"


def test_a_zero_bias_is_not_taken_for_the_cause():
    model = nn.Linear(1, 1)
    nn.init.zeros_(model.bias)
    loss = model(minitorch.tensor([[1.0], [-1.0]])).sum()
    assert findings(model, loss)["weight"].startswith("zero: becomes zero in Linear, at")


def test_a_bias_before_a_batch_norm_is_not_blamed_on_its_layer():
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4)).double()
    loss = model(minitorch.randn(4, 1, 8, 8).double()).relu().mean()
    assert "its terms cancel, as for a bias before a batch norm" in findings(model, loss)["0.bias"]
    assert "scaled by" in findings(model, loss * 1e-9)["1.bias"]


def test_the_line_to_blame_stands_under_the_cause_and_stays_text():
    model = nn.Linear(1, 1, bias=False)
    report = minitorch.diagnose(model, model(minitorch.ones(1)) * (1 < 0))
    heading, cause, line = str(report).splitlines()[:3]
    assert heading.index("cause") == cause.index("becomes zero") == line.index("at test_diagnose")
    assert "(1 &lt; 0)" in report._repr_html_()


def test_bad_input():
    model = nn.Linear(1, 1)
    loss = model(minitorch.ones(1))
    with pytest.raises(TypeError, match=r"nn\.Module, not Tensor"):
        minitorch.diagnose(loss, model)
    with pytest.raises(TypeError, match="must be a tensor, not float"):
        minitorch.diagnose(model, loss.item())
    with pytest.raises(ValueError, match="limits"):
        minitorch.diagnose(model, loss, vanishing=5, exploding=1)


@pytest.mark.parametrize("finish", [lambda y: y.sum(), lambda y: (y * y).nan_to_num().sum()])
def test_detect_anomaly_points_to_the_first_nan_of_the_forward_pass(finish):
    x = minitorch.tensor([-1.0, 1.0], requires_grad=True)
    with autograd.detect_anomaly():
        culprit = x.log()
        loss = finish(culprit.tanh())
        with pytest.raises(RuntimeError, match=r"nan values.*LogBackward0.*culprit = x.log\(\)$"):
            loss.backward()
    assert x.grad is None


def test_detect_anomaly_allows_a_nan_that_affects_nothing():
    x = minitorch.tensor([-1.0, 1.0], requires_grad=True)
    with autograd.detect_anomaly():
        x.log()[1].backward()
    assert x.grad.tolist() == [0, 1]


def test_detect_anomaly_points_to_the_write_over_a_saved_tensor():
    x = minitorch.ones(2, requires_grad=True)
    saver = x.exp()
    loss = saver.sum()
    saver[0] += 1
    with pytest.raises(RuntimeError, match=r"saved at .*saver = x.exp\(\)\n.*detect_anomaly"):
        loss.backward()
    with autograd.detect_anomaly():
        saver.mul_(2)
    with pytest.raises(RuntimeError, match=r"overwritten at test_diagnose.py:\d+: saver.mul_"):
        loss.backward()
    optimizer, loss = minitorch.optim.SGD([x]), (x * x).sum()
    loss.backward(retain_graph=True)
    with autograd.detect_anomaly():
        optimizer.step()
    with pytest.raises(RuntimeError, match=r"overwritten at .*optimizer.step\(\)"):
        loss.backward()
