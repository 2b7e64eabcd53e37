"""Special methods that Python, NumPy and DLPack call on a tensor's behalf."""

import copy

import numpy as np

import minitorch


def test_a_numpy_function_of_a_tensor_gives_a_tensor():
    roots = np.sqrt(minitorch.tensor([4.0, 9.0]))
    assert type(roots) is minitorch.Tensor and roots.tolist() == [2, 3]


def test_a_shallow_copy_is_a_new_tensor_on_the_same_memory():
    x = minitorch.zeros(2)
    other = copy.copy(x)
    other[0] = 1
    assert other is not x and x.tolist() == [1, 0]


def test_dlpack_is_told_the_same_device_as_by_numpy():
    assert minitorch.ones(1).__dlpack_device__() == np.ones(1).__dlpack_device__()


def test_int_truncates_towards_zero():
    assert [int(minitorch.tensor(value)) for value in (2.9, [-2.9], True)] == [2, -2, 1]
