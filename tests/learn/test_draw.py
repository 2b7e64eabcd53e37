import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

import minitorch
from benchmarks.workloads import WORKLOADS
from minitorch import nn
from tests.support.pages import ROOT, run_page

NASTY = 'a<b>&"\\N}|];#35;`x`$\n'


def boxes(drawing):
    return [label.lines for label in drawing._labels]


def nasty_drawing():
    model = nn.Module()
    model.register_parameter(NASTY, nn.Parameter(minitorch.ones(2)))
    return minitorch.draw(next(model.parameters()).sum(), model)


def test_names_shapes_and_gradients_before_and_after_backward(device):
    model = nn.Linear(2, 1, device=device)
    loss = model(minitorch.tensor([[3.0, 4.0]], device=device)).sum()
    before = minitorch.draw(loss, model)
    weight, bias, linear, total = boxes(before)
    assert (weight[:2], weight[3]) == (["weight", "shape (1, 2)"], "grad [[3, 4]]")
    assert linear == ["Linear", "shape (1, 1)", "grad [[1]]"]
    assert (bias[0], total[0]) == ("bias", "loss = Sum")
    assert before._arrows == [(0, 2), (1, 2), (2, 3)]
    loss.backward()
    assert boxes(minitorch.draw(loss, model))[:3] == [weight, bias, linear[:2]]


def test_any_tensor_can_be_drawn_and_nan_stands_out():
    x = minitorch.tensor([-1.0, 1.0], requires_grad=True)
    assert [lines[0] for lines in boxes(minitorch.draw(x.exp()))] == ["x", "Exp"]
    assert [box.kind for box in minitorch.draw(x.sqrt().sum())._labels] == [
        "broken",
        "step",
        "step",
    ]


def test_each_use_has_an_arrow_but_a_folded_box_gets_one():
    x = minitorch.ones(2, requires_grad=True)
    assert minitorch.draw(x * x).dot().count("n0 -> n1") == 2
    assert minitorch.draw(x * x).mermaid().count("n0 --> n1") == 2
    model, y = nn.MultiheadAttention(2, 1), x.exp()[None]
    drawing = minitorch.draw(model(y, y, y)[0], nn.ModuleList([model]), max_boxes=5)
    assert boxes(drawing)[-1][0] == "0: MultiheadAttention"
    assert drawing._arrows == [(0, 1), (1, 2), (2, 3)]


def test_a_long_row_of_values_gives_way_to_its_largest():
    x = minitorch.arange(8.0).div(7).requires_grad_()
    assert boxes(minitorch.draw(x.sum()))[0][2:] == ["value up to 1", f"grad {[1] * 8}"]


def test_large_graphs_fold_by_module():
    model, _, loss = WORKLOADS["resnet"](minitorch)
    loss = loss()
    titles = {
        n: [b[0] for b in boxes(minitorch.draw(loss, model, max_boxes=n))] for n in (99, 25, 17)
    }
    assert "3.body.0.0.weight" in titles[99]
    assert "3.body: Sequential" in titles[25]
    assert "3: Block" in titles[17]
    assert all(len(found) <= most for most, found in titles.items())
    assert all(a < b for a, b in minitorch.draw(loss, model, max_boxes=17)._arrows)


@pytest.mark.parametrize("most", [1, 2, 9])
def test_a_long_graph_with_no_modules_loses_its_middle(most):
    y = minitorch.ones(1, requires_grad=True)
    for _ in range(300):
        y = y + 1
    found = boxes(minitorch.draw(y, max_boxes=most))
    assert len(found) <= most
    folded = next(int(lines[1].split()[0]) for lines in found if lines[0] == "…")
    assert folded + sum("Add" in lines[0] for lines in found) == 300


def test_names_stay_text_in_mermaid():
    label = re.search(r'n0\("<b>(.*?)</b>', nasty_drawing().mermaid())[1]
    assert not set(re.sub(r"#\d+;", "", label)) & set('<>&"\\|[]{};#`$')
    assert re.sub(r"#(\d+);", lambda m: chr(int(m[1])), label) == NASTY.replace("\n", "\\n")


def test_without_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    drawing = nasty_drawing()
    drawing.save(tmp_path / "new" / "graph.dot")
    drawing.save(tmp_path / "graph.MMD")
    assert "a&lt;b&gt;&amp;&quot;\\\\N" in (tmp_path / "new" / "graph.dot").read_text("utf-8")
    assert (tmp_path / "graph.MMD").read_text("utf-8").startswith("flowchart")
    assert drawing._repr_mimebundle_()["text/markdown"].startswith("```mermaid\nflowchart")
    with pytest.raises(RuntimeError, match="needs Graphviz"):
        drawing.save(tmp_path / "graph.svg")
    assert not (tmp_path / "graph.svg").exists()


@pytest.fixture(params=["package", pytest.param("program", marks=pytest.mark.graphviz)])
def graphviz(request, tmp_path, monkeypatch):
    """A machine with only the pygraphviz package, or with only Graphviz's own program."""
    if request.param == "package":
        monkeypatch.setenv("PATH", str(tmp_path))
    else:
        assert shutil.which("dot")
        monkeypatch.setitem(sys.modules, "pygraphviz", None)


def test_names_stay_text_in_svg(tmp_path, graphviz):
    nasty_drawing().save(tmp_path / "graph.svg")
    texts = [x.text for x in ElementTree.parse(tmp_path / "graph.svg").findall(".//{*}text")]
    assert NASTY.replace("\n", "\\n") in texts
    assert nasty_drawing()._repr_mimebundle_()["image/svg+xml"].startswith("<svg")


@pytest.mark.parametrize("horizontal", [False, True])
def test_labels_are_centred_in_any_font_on_any_background(horizontal, graphviz):
    x = minitorch.ones(2, requires_grad=True)
    drawing = minitorch.draw(x.exp().sum(), horizontal=horizontal)
    svg = ElementTree.fromstring(drawing.svg())
    labels = [box.findall("{*}text") for box in svg.findall(".//{*}g[@class='node']")]
    assert len(labels) == 3
    for title, *rest in labels:
        assert {(t.get("text-anchor"), t.get("x")) for t in rest} == {("middle", title.get("x"))}
        assert (title.get("text-anchor"), title.get("font-weight")) == ("middle", "bold")
        assert not any(t.get("font-weight") for t in rest)
    assert 'fill="white"' not in drawing.svg()
    width, height = map(float, svg.get("viewBox").split()[2:])
    assert (width > height) == horizontal == drawing.mermaid().startswith("flowchart LR")


def test_the_manuals_picture_is_what_its_code_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawing = run_page(ROOT / "docs" / "debugging.md")["picture"]
    svg = ElementTree.parse(ROOT / "docs" / "graph.svg")
    labels = [box.findall("{*}text") for box in svg.findall(".//{*}g[@class='node']")]
    assert sorted([text.text for text in label] for label in labels) == sorted(boxes(drawing))
    assert len(svg.findall(".//{*}g[@class='edge']")) == len(drawing._arrows)


def test_bad_input(tmp_path):
    x = minitorch.ones(1, requires_grad=True)
    with pytest.raises(ValueError, match=r"must end in one of \.svg"):
        minitorch.draw(x * 2).save(tmp_path / "graph.txt")
    with pytest.raises(ValueError, match="max_boxes"):
        minitorch.draw(x * 2, max_boxes=0)
    with pytest.raises(RuntimeError, match=r"draw\(\).*does not require grad"):
        minitorch.draw(x.detach())
