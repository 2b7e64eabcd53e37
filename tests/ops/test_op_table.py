"""Every row of the op table, against its reference and against central differences."""

import importlib
import pkgutil

import numpy as np
import pytest

import minitorch
from minitorch.autograd import debug
from minitorch.autograd.fused import FUSIONS, FusedNode
from minitorch.autograd.node import Op
from tests.table import ROWS
from tests.table.harness import (
    as_list,
    assert_same,
    directions,
    every_row,
    for_samples,
    is_float,
    pull_back,
    reference,
    results,
    tensors,
    to_numpy,
)

TOLERANCES = {"float64": 1e-10, "float32": 2e-5, "float16": 2e-2}
STEP = 1e-6


def check_values(row, args, dtype, **how):
    args = [x.astype(dtype).astype(float) if is_float(x) else x for x in args]
    leaves, inputs = tensors(minitorch, args, dtype, **how)
    got, want = as_list(row.call(minitorch, *inputs)), reference(row, args)
    precision = dtype if leaves else "float32"  # floats that come of integers have the default
    assert [to_numpy(y).dtype for y in got] == [precision if is_float(y) else y.dtype for y in want]
    assert_same(got, want, TOLERANCES[precision])
    assert all(x.grad is None for x in leaves)
    for x, grad in zip(leaves, pull_back(minitorch, got, leaves, seed=1), strict=True):
        assert (grad.shape, grad.dtype) == (x.shape, x.dtype)
    assert_same(leaves, [x for x in args if is_float(x)], 0)  # nothing wrote to the inputs


@every_row
def test_values_and_dtypes(row):
    def check(args, layout):
        for dtype in list(TOLERANCES)[: 2 + row.half]:
            check_values(row, args, dtype, layout=layout)

    for_samples(row, check)
    for args in row.edges:
        check_values(row, args, "float64")
        check_values(row, args, "float32")


def derivative(row, args, order, layout):
    """A weighted sum of the outputs, or of the derivatives before this order, and its gradient."""
    leaves, inputs = tensors(minitorch, args, layout=layout)
    outputs = as_list(row.call(minitorch, *inputs))
    if order == 2:
        outputs = pull_back(minitorch, outputs, leaves, seed=1, create_graph=True)
    weights = directions([y.shape for y in outputs], seed=order)
    total = sum(
        (to_numpy(y) * w).sum()
        for y, w in zip(outputs, weights, strict=True)
        if y.is_floating_point()
    )
    return total, lambda: pull_back(minitorch, outputs, leaves, seed=order)


@every_row
def test_derivatives_match_central_differences(row):
    def check(args, layout):
        floats = [at for at, x in enumerate(args) if is_float(x)]
        for order in range(1, row.derivatives + 1):
            grads = derivative(row, args, order, layout)[1]()
            for at, grad in zip(floats, grads, strict=True):
                (nudge,) = directions([grad.shape], seed=3)
                above, below = (
                    derivative(
                        row,
                        [*args[:at], np.asarray(args[at] + step * nudge), *args[at + 1 :]],
                        order,
                        layout,
                    )[0]
                    for step in (STEP, -STEP)
                )
                assert (to_numpy(grad) * nudge).sum() == pytest.approx(
                    (above - below) / (2 * STEP), rel=1e-6, abs=1e-6
                ), f"derivative {order} by argument {at}"

    for_samples(row, check)


@every_row
def test_twins_match_their_plain_definitions(row):
    def check(args, layout=None):
        how = {"layout": layout} if layout else {}
        with minitorch.textbook():
            plain = results(minitorch, row, args, **how)
        assert_same(results(minitorch, row, args, **how), plain, 1e-10)

    for_samples(row, check, examples=8)
    for args in row.edges:
        check(args)


@pytest.mark.parametrize("row", [row for row in ROWS if row.errors], ids=lambda row: row.name)
def test_errors(row):
    for kind, *args in row.errors:
        leaves, inputs = tensors(minitorch, args)
        with pytest.raises(kind, match=r"^\w+\(\): "):
            row.call(minitorch, *inputs)
        assert_same(leaves, [x for x in args if is_float(x)], 0)


def test_every_primitive_and_kernel_has_a_row(monkeypatch):
    wanted = set()
    for info in pkgutil.walk_packages(minitorch.__path__, "minitorch."):
        if info.name.split(".")[1] in ("ops", "nn", "autograd"):
            for item in vars(importlib.import_module(info.name)).values():
                if isinstance(item, type) and issubclass(item, Op) and hasattr(item, "forward"):
                    wanted.add(item)
    wanted |= {fusion.reference for fusion in FUSIONS}
    assert len(wanted) > 60

    seen, note_creation = set(), debug.note_creation

    def spy(node, output):
        seen.add(node.fusion.reference if isinstance(node, FusedNode) else type(node))
        note_creation(node, output)

    monkeypatch.setattr(debug, "note_creation", spy)
    for row in ROWS:
        if row.derivatives:
            for_samples(
                row, lambda args, how, row=row: derivative(row, args, row.derivatives, how), 5
            )
    assert not wanted - seen
