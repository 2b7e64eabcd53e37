"""Typical wrong answers, each as one edit to a right answer in `answers/`.

Those differ from the library's source. `format1/` is a whole workspace of that format, and
`format2/` has the files that differ in format 2, and `edition2/` adds the GPT and the lessons after
it. If a change to the library makes them fail, it would fail students' work too.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

ANSWERS = Path(__file__).parent / "answers"


class Edit(NamedTuple):
    old: str
    new: str
    function: str  # the one that the report must blame
    says: str


def edited(folder, edits, format=1, edition=1):
    """Copy the answers to a folder, with an edit for each of some lessons' numbers."""
    for version in range(1, format + 1):
        shutil.copytree(ANSWERS / f"format{version}", folder, dirs_exist_ok=True)
    if edition == 2:
        shutil.copytree(ANSWERS / "edition2", folder, dirs_exist_ok=True)
    for number, (old, new, *_) in edits.items():
        (path,) = folder.glob(f"{number:02}_*.py")
        text = path.read_text("utf-8")
        assert text.count(old) == 1, f"{path.name} must have {old!r} once"
        path.write_text(text.replace(old, new), "utf-8")
    return folder


MISTAKES = {
    1: [
        Edit("/ (2 * eps)", "/ eps", "_slope", "lie 2 * eps apart"),
        Edit("    x[index] = start\n", "", "_slope", "but x has changed"),
        Edit("(columns, -1)", "(columns, 0)", "_jacobian", "The dimensions of f() come first"),
    ],
    2: [
        Edit("self.y * grad", "self.y", "Mul.backward_x", "The chain rule multiplies it by grad"),
        Edit("-self.x / self.y", "self.x / self.y", "Div.backward_y", "The minus sign is missing"),
        Edit(
            "(1 + xp.tanh(x / 2)) / 2",
            "xp.exp(x) / (1 + xp.exp(x))",
            "Sigmoid.forward",
            "inf / inf is nan",
        ),
    ],
    3: [
        Edit("list(reversed(finished))", "finished", "_backward_order", "would not be complete"),
        Edit("total[edge] + _fit", "_fit", "propagate", "One gradient overwrote the other"),
        Edit("_fit(grad, edge)", "grad", "propagate", "summed back: pass it through _fit"),
    ],
    4: [
        Edit(
            "[1] * (ndim - len(shape)) + list(shape)",
            "list(shape) + [1] * (ndim - len(shape))",
            "broadcast_shapes",
            "Align the shapes at the right",
        ),
        Edit("input.sum(0)", "input.mean(0)", "sum_to_size", "the sum and not the mean"),
        Edit("sum_to_size(grad, node.shape)", "grad", "_fit", "undo the broadcasting"),
    ],
    5: [
        Edit("self.y.transpose(-1, -2)", "self.y", "Matmul.backward_x", "transpose is missing"),
        Edit("out += bias", "pass", "_linear", "The bias was not added"),
        Edit(
            "self.weight[0].numel()",
            "len(self.weight)",
            "Weighted.reset_parameters",
            "The fan-in is 100",
        ),
    ],
    6: [
        Edit("    x = x - x.amax(axis, keepdim=True)\n", "", "_softmax", "Subtract the largest"),
        Edit("-log_probs * weight", "log_probs * weight", "_nll", "The minus sign is missing"),
        Edit(
            "weight[target].masked_fill(ignored, 0).sum()",
            "n",
            "_nll",
            "divides by the sum of the samples' weights",
        ),
    ],
    7: [
        Edit("p[...] = p -", "p = p -", "SGD._update", "p did not move"),
        Edit("m / (1 - b1**t), v / (1 - b2**t)", "m, v", "Adam._update", "is no bias correction"),
        Edit(
            'if group["decoupled_weight_decay"]',
            "if False",
            "Adam._update",
            "The decay went into the gradient",
        ),
    ],
    8: [
        Edit(
            "minitorch.randperm(n, generator=self.generator).tolist()",
            "range(n)",
            "RandomSampler.__iter__",
            "That is not shuffled",
        ),
        Edit(" or not self.drop_last", "", "BatchSampler.__iter__", "short last batch is served"),
        Edit("minitorch.stack(batch)", "minitorch.cat(batch)", "_collate", "cat joins along"),
    ],
    9: [
        Edit(
            "(left, right, top, bottom)",
            "(top, bottom, left, right)",
            "windows",
            "pad() starts from the last dimension",
        ),
        Edit(
            "filters.flatten(1)",
            "filters.flip(2, 3).flatten(1)",
            "_convolution",
            "The filter is flipped",
        ),
        Edit("bias.reshape(-1, 1, 1)", "bias", "_convolution", "give it the shape (O, 1, 1)"),
    ],
    10: [
        Edit("correction=0", "correction=1", "_layer_norm", "divided by n - 1"),
        Edit("rows.mean(0)\n", "rows.mean(0).detach()\n", "_batch_norm", "has cut the graph"),
        Edit(
            "(1 - momentum) * running + momentum * new",
            "momentum * running + (1 - momentum) * new",
            "_move_toward",
            "the share of the new value",
        ),
    ],
    11: [
        Edit("linear(states[-1], ", "linear(h, ", "gru", "the state that the one before it left"),
        Edit("n + z * (states", "n + (1 - z) * (states", "gru", "The update gate is reversed"),
        Edit("* c.tanh()", "* c", "lstm", "the tanh is missing"),
    ],
    12: [
        Edit("arange(keys) > ", "arange(keys) >= ", "causal_mask", "may see its own position"),
        Edit("q, k) * scale", "q, k)", "attention_weights", "not multiplied by `scale`"),
        Edit(
            "minitorch.where(sees, scores, 0).softmax(-1) * sees",
            "scores.softmax(-1).masked_fill(~sees, 0)",
            "attention_weights",
            "a gradient of nan",
        ),
    ],
}


# The same mistakes in format 2, where five lessons have other names
MISTAKES_2 = MISTAKES | {
    3: [
        Edit(
            "list(reversed(finished))", "finished", "reverse_topological_order", "not be complete"
        ),
        Edit("total[edge] + match_node", "match_node", "propagate", "overwrote the other"),
        Edit("match_node(grad, edge)", "grad", "propagate", "pass it through match_node"),
    ],
    4: [
        MISTAKES[4][0],
        Edit("grad.sum(0)", "grad.mean(0)", "unbroadcast", "the sum and not the mean"),
        Edit("unbroadcast(grad, node.shape)", "grad", "match_node", "undo the broadcasting"),
    ],
    5: [
        *MISTAKES[5][:2],
        Edit("weight[0].numel()", "len(weight)", "init_weights", "The fan-in is 100"),
    ],
}


def borrowed(old, new, function):
    return Edit(old, new, function, f"This calls the library's own {function},")


# Answers that hand the work back to the library. From lesson 5 on, most would reach a fused kernel.
BORROWED = {
    1: borrowed(
        "    start = x[index].item()",
        "    return minitorch.autograd.numerical._slope(f, x, index, eps)",
        "_slope",
    ),
    2: borrowed(
        "xp.multiply(x, y)", "(minitorch.tensor(x) * minitorch.tensor(y)).numpy()", "Mul.forward"
    ),
    3: borrowed(
        "total = dict.fromkeys(order, 0)",
        "return minitorch.autograd.engine.propagate(seeds, targets, retain_graph)",
        "propagate",
    ),
    4: borrowed(
        "sum_to_size(grad, node.shape)", "minitorch.autograd.engine._fit(grad, node)", "_fit"
    ),
    5: borrowed("x @ weight.mT", "minitorch.nn.functional.linear(x, weight)", "_linear"),
    6: borrowed("_log_softmax(x, axis=axis).exp()", "x.softmax(axis)", "_softmax"),
    7: borrowed(
        "m, v = kept",
        "return minitorch.optim.Adam._update(self, p, grad, {}, group, t)",
        "Adam._update",
    ),
    8: borrowed(
        "minitorch.stack(batch)", "minitorch.utils.data.default_collate(batch)", "_collate"
    ),
    9: borrowed(
        "    parts = []",
        "    return minitorch.nn.functional.conv2d(x, weight, bias)",
        "_convolution",
    ),
    10: borrowed(
        "    if center:",
        "    return minitorch.nn.functional.layer_norm(x, x.shape[-1:])\n    if center:",
        "_layer_norm",
    ),
    11: borrowed(
        "    hs, cs = [], []",
        "    return minitorch.nn.functional.recurrent.lstm(x, weight, bias, h, c)",
        "lstm",
    ),
    12: borrowed(
        "weights @ v", "minitorch.nn.functional.scaled_dot_product_attention(q, k, v)", "_attention"
    ),
}
