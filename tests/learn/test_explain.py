import re
import sys
from types import SimpleNamespace

import pytest

import minitorch
from minitorch import autograd, nn
from minitorch.autograd.node import Op
from minitorch.learn import naming
from minitorch.nn import functional as F


class Cube(autograd.Function):
    @staticmethod
    def forward(ctx, value, factor):
        ctx.save_for_backward(value)
        return value**3, value * factor

    @staticmethod
    def backward(ctx, cubed, scaled):
        """dvalue = 3 · value² · grad"""
        return 3 * ctx.saved_tensors[0] ** 2 * cubed + 2 * scaled, None


def test_each_step_has_its_line_rule_and_values(device):
    w = minitorch.tensor([1.0, 2.0], requires_grad=True, device=device)
    b = minitorch.tensor(3.0, requires_grad=True, device=device)
    y = w + b
    loss = (y * y).sum()
    total, square, add, first, second = minitorch.explain(loss).rows
    assert total.name == "1. loss: Sum, shape ()"
    assert square.line.startswith("test_explain.py:")
    assert square.line.endswith(": loss = (y * y).sum()")
    assert square.rule == "out = x · y;  dx = grad · y,  dy = grad · x"
    assert square.inputs == ["grad = [1, 1]", "x = [4, 5],  y = [4, 5]"]
    assert square.outputs == ["dx = [4, 5] → y (step 3)", "dy = [4, 5] → y (step 3)"]
    assert add.line.endswith(": y = w + b")
    assert add.inputs == ["grad = [8, 10], added up from 2 uses"]
    assert add.outputs[1] == (
        "dy = [8, 10], summed over the broadcast from (2,) to (): 18 → b (step 4)"
    )
    assert (first.name, first.inputs) == ("4. b: leaf, shape ()", ["grad = 18"])
    assert second.outputs == ["backward() adds it to w.grad"]


@pytest.mark.parametrize("tool", [minitorch.explain, minitorch.draw])
def test_gradients_and_the_graph_stay_as_they_were(tool):
    model, x = nn.Sequential(nn.Linear(3, 9), nn.ReLU(), nn.Linear(9, 1)), minitorch.randn(4, 3)
    model(x).sum().backward()
    once = [p.grad.clone() for p in model.parameters()]
    hidden = model(x)
    hidden.retain_grad()
    loss = hidden.sum()
    tool(loss, model)
    assert hidden.grad is None
    assert "backward" not in vars(loss.grad_fn)
    assert all(p.grad.equal(g) for p, g in zip(model.parameters(), once, strict=True))
    loss.backward()
    assert all(p.grad.equal(2 * g) for p, g in zip(model.parameters(), once, strict=True))


def test_it_runs_the_real_rules_and_hooks(monkeypatch):
    monkeypatch.setattr(minitorch.ops.arithmetic.Neg, "backward_x", lambda self, grad: grad * 7)
    x = minitorch.tensor(1.0, requires_grad=True)
    x.register_hook(lambda grad: grad + 1)
    step, leaf = minitorch.explain(-x).rows
    assert step.outputs == ["dx = 7 → x (step 2)"]
    assert leaf.inputs == ["grad = 8, after its hooks"]


def test_a_kernel_is_one_step_and_its_reference_many():
    layer, x = nn.Linear(30, 5), minitorch.ones(4, 30)
    fused = minitorch.explain(layer(x).sum(), layer).rows[1]
    assert "dweight = gradᵀ @ x" in fused.rule
    assert fused.outputs[0] == "dweight = shape (5, 30), up to 4 → weight (step 4)"
    with minitorch.textbook():
        assert "out = x @ y" in str(minitorch.explain(layer(x).sum()))


def test_functions_slices_and_writes():
    x = minitorch.tensor([1.0, 2.0], requires_grad=True)
    cubed, scaled = Cube.apply(x, 2)
    joined = minitorch.cat([cubed, scaled, x])
    joined[0] = 0
    text = str(minitorch.explain(joined[:2].sum()))
    assert "→ a part of joined" in text
    assert "CopySlices, shape (6,)" in text
    assert "dx2 = [0, 0] → x" in text
    assert "Cube, shape (2,)" in text
    assert "dvalue = 3 · value² · grad" in text
    assert "dvalue = [0, 12] → x" in text


def test_every_primitive_and_kernel_states_its_rule():
    def kinds(base):
        return [each for kind in base.__subclasses__() for each in [kind, *kinds(kind)]]

    ops = [kind for kind in kinds(Op) if kind.__module__.startswith("minitorch")]
    ops = [kind for kind in ops if hasattr(kind, "backward_x")]
    assert len(ops) > 40
    states_both = re.compile(r"out(\[.*?\])? = .*;\s.*(\bdx\S* = |\bgrad\b)", re.DOTALL).match
    assert [kind for kind in ops if not states_both(kind.__doc__ or "")] == []
    x, ids = minitorch.randn(2, 2, 4, 4, requires_grad=True), minitorch.zeros(2, 4, 4).long()
    layers = [
        nn.Conv2d(2, 2, 1), nn.ConvTranspose2d(2, 2, 1), nn.BatchNorm2d(2), nn.GroupNorm(1, 2),
        nn.LayerNorm(4), nn.MaxPool2d(1), nn.AvgPool2d(1), nn.GELU(), nn.Softmax(1),
        nn.LogSoftmax(1),
    ]  # fmt: skip
    y = nn.Sequential(*layers)(F.scaled_dot_product_attention(x, x, x))
    loss = F.cross_entropy(y, ids) + sum(k(4, 4)(y[0])[0].sum() for k in (nn.RNN, nn.GRU, nn.LSTM))
    steps = [node for node in minitorch.learn.watching.nodes_of(loss.grad_fn) if node.edges]
    assert len({node.fusion.kernel for node in steps if hasattr(node, "fusion")}) >= 16
    assert [node.name() for node in steps if naming.rule(node).count("=") < 1] == []


def test_a_notebook_gets_a_table_in_which_names_stay_text():
    model = nn.Module()
    model.register_parameter("<i>w</i>\x1b", nn.Parameter(minitorch.ones(())))
    explanation = minitorch.explain(next(model.parameters()) * 2, model)
    assert "<table>" in explanation._repr_html_()
    assert "&lt;i&gt;w&lt;/i&gt;\\x1b" in explanation._repr_html_()
    assert "\x1b" not in str(explanation)


def test_the_table_has_bold_steps_and_monospace_values():
    x = minitorch.ones((), requires_grad=True)
    table = minitorch.explain(x * 2)._repr_html_()
    assert re.findall("<b>(.*?)</b>", table) == ["1. Mul, shape ()", "2. x: leaf, shape ()"]
    code = "\n".join(re.findall(r'monospace\)">([^<]*)', table))
    assert all(text in code for text in ("explain(x * 2)", "out = x · y", "y = 2", "dx = 2"))


def test_a_line_in_a_notebook_is_named_by_its_cell(monkeypatch):
    shell = SimpleNamespace(compile=SimpleNamespace(_filename_map={"kernel/123.py": 7}))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    scope = {"x": minitorch.ones((), requires_grad=True)}
    exec(compile("\ny = x * 2", "kernel/123.py", "exec"), scope)
    in_file, in_cell, _ = minitorch.explain(-scope["y"]).rows
    assert in_cell.line == "In[7], line 2"
    assert in_file.line.startswith("test_explain.py:")


def test_bad_input():
    x = minitorch.ones(3, requires_grad=True)
    with pytest.raises(TypeError, match=r"explain\(\): the loss must be a tensor, not float"):
        minitorch.explain(1.0)
    with pytest.raises(RuntimeError, match="does not require grad"):
        minitorch.explain(x.detach().sum())
    with pytest.raises(RuntimeError, match=r"one number.*\(3,\)"):
        minitorch.explain(x * 2)
    with pytest.raises(TypeError, match=r"nn\.Module, not dict"):
        minitorch.explain(x.sum(), {})
    loss = (x * x).sum()
    loss.backward()
    with pytest.raises(RuntimeError, match=r"Call explain\(\) before"):
        minitorch.explain(loss)
