"""Errors that say what to use instead. test_run.py checks that no name in the tables exists."""

import numpy as np
import pytest

import minitorch
from minitorch import nn


def test_a_lacking_function_names_its_substitute():
    with pytest.raises(AttributeError, match=r"lacks torch.sinc; for x.sinc\(\), write"):
        minitorch.sinc(minitorch.ones(2))


@pytest.mark.parametrize("kind", [minitorch.Tensor, nn.Module])
def test_outside_minitorch_run_a_class_lists_only_what_it_has(kind):
    assert all(hasattr(kind, name) for name in dir(kind))


@pytest.mark.parametrize(
    "convert", [minitorch.tensor, minitorch.as_tensor, minitorch.from_numpy, minitorch.Tensor]
)
def test_an_array_of_objects_is_named_as_the_cause(convert):
    with pytest.raises(TypeError, match=r"has dtype object.*astype"):
        convert(np.array([1.0, 2], dtype=object))
