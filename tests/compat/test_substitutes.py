"""Errors that say what to use instead. test_run.py checks that no name in the tables exists."""

import numpy as np
import pytest

import minitorch
from minitorch import nn


def test_a_lacking_method_names_its_substitute():
    x, model = minitorch.ones(2), nn.Linear(1, 1)
    with pytest.raises(AttributeError, match=r"lacks Tensor.sinc; for x.sinc\(\), write torch.wh"):
        x.sinc()
    with pytest.raises(AttributeError, match=r"lacks torch.sinc; for x.sinc\(\), write"):
        minitorch.sinc(x)
    with pytest.raises(AttributeError, match=r"lacks Module.to_empty; build the model"):
        model.to_empty(device="cpu")
    with pytest.raises(AttributeError, match="has no attribute 'nonsense'"):
        x.nonsense()


def test_a_lacking_method_is_absent_and_its_name_is_free():
    x, model = minitorch.ones(2), nn.Linear(1, 1)
    assert not hasattr(x, "sinc") and not hasattr(minitorch.Tensor, "sinc")
    assert "sinc" not in x.__dir__() and "sin" in dir(x) and "to_empty" not in dir(model)
    model.add_module("to_empty", child := nn.ReLU())
    assert model.to_empty is child and "to_empty" in dir(model)


def test_ordinary_attributes_are_read_at_full_speed():
    for kind in minitorch.Tensor, nn.Module:  # either hook would turn off Python's fast path
        assert not hasattr(kind, "__getattr__")
        assert kind.__getattribute__ is object.__getattribute__


@pytest.mark.parametrize(
    "convert", [minitorch.tensor, minitorch.as_tensor, minitorch.from_numpy, minitorch.Tensor]
)
def test_an_array_of_objects_is_named_as_the_cause(convert):
    with pytest.raises(TypeError, match=r"has dtype object.*astype"):
        convert(np.array([1.0, 2], dtype=object))
