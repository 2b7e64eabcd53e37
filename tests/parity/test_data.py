"""`utils.data` beside PyTorch's. Random orders differ, so these compare all that is not random."""

import inspect
import itertools
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
import torch

import minitorch

Pair = namedtuple("Pair", "x y")


def plain(x):
    """Something nested, with its types spelled out, so that == compares across the libraries."""
    if isinstance(x, torch.Tensor | minitorch.Tensor):
        return str(x.dtype).split(".")[-1], tuple(x.shape), x.tolist()
    if isinstance(x, dict):
        return type(x), [(key, plain(value)) for key, value in x.items()]
    return type(x), [plain(each) for each in x] if isinstance(x, list | tuple) else x


def agree(run):
    assert plain(run(minitorch, minitorch.utils.data)) == plain(run(torch, torch.utils.data))


@pytest.mark.parametrize(
    "name", sorted(set(minitorch.utils.data.__all__) - {"Dataset", "IterableDataset", "Sampler"})
)
def test_arguments_and_defaults(name):
    def arguments(library):
        found = inspect.signature(getattr(library.utils.data, name)).parameters.values()
        return [
            (each.name, each.kind, None if each.name == "generator" else each.default)
            for each in found
            if each.name not in ("pin_memory_device", "in_order")
        ]

    assert arguments(minitorch) == arguments(torch)


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize(
    "make",
    [
        lambda lib, i: (i, i / 3, i > 0, f"s{i}", b"b"),
        lambda lib, i: [np.float32(i), np.float64(i), np.int16(i), np.bool_(i)],
        lambda lib, i: {"x": np.full((2, 1), i, np.uint8), "name": "n", "list": [i, [i, "s"]]},
        lambda lib, i: OrderedDict(b=Pair(lib.ones(2) * i, "s"), a=np.array(i / 2)),
        lambda lib, i: [1, 0.5, 2][i],
        lambda lib, i: "text",
    ],
)
def test_collation(make, batch_size):
    agree(lambda lib, data: list(data.DataLoader([make(lib, i) for i in range(3)], batch_size)))


@pytest.mark.parametrize("batch_size", [None, 1, 3])
def test_tensor_datasets(batch_size):
    def run(lib, data):
        whole = data.TensorDataset(lib.arange(20.0).view(10, 2), lib.arange(10))
        part = data.Subset(data.Subset(whole, range(9, 1, -1)), [0, 5, 2, 7])
        return [list(data.DataLoader(each, batch_size)) for each in (whole, part, part + whole)]

    agree(run)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")  # PyTorch's
def test_streams(num_workers, drop_last):
    def run(lib, data):
        class Uneven(data.IterableDataset):
            def __iter__(self):
                info = data.get_worker_info()
                return iter(range(100, 109) if info and info.id else range(3))

            def __len__(self):
                return 99

        options = {"multiprocessing_context": "fork"} if num_workers else {}
        loader = data.DataLoader(
            Uneven(), 2, num_workers=num_workers, drop_last=drop_last, **options
        )
        return len(loader), list(loader)

    agree(run)


@pytest.mark.parametrize("lengths", [[0.8, 0.2], [0.1] * 10, [1 / 3] * 3, [0.7, 0.15, 0.15], [1]])
@pytest.mark.parametrize("n", [10, 37, 1001])
def test_split_sizes(n, lengths):
    agree(lambda lib, data: [len(part) for part in data.random_split(range(n), lengths)])


def test_distributed_shares():
    cases = list(itertools.product(range(1, 9), range(4), [False, True]))
    agree(
        lambda lib, data: [
            list(data.DistributedSampler(range(n), 4, rank, False, drop_last=drop_last))
            for n, rank, drop_last in cases
        ]
    )


@pytest.mark.parametrize(
    "run",
    [
        lambda lib, data: data.DataLoader([1], 0),
        lambda lib, data: data.DataLoader([], shuffle=True),
        lambda lib, data: data.DataLoader([1], shuffle=True, sampler=[0]),
        lambda lib, data: data.DataLoader([1], prefetch_factor=2),
        lambda lib, data: data.TensorDataset(lib.ones(1), lib.ones(2)),
        lambda lib, data: data.ConcatDataset([]),
        lambda lib, data: data.ConcatDataset([[1]])[1],
        lambda lib, data: data.ConcatDataset([[1]])[-2],
        lambda lib, data: data.random_split([1, 2], [1, 2]),
        lambda lib, data: data.RandomSampler([1], 1),
        lambda lib, data: data.WeightedRandomSampler([1], 1, 1),
        lambda lib, data: data.DistributedSampler([1]),
        lambda lib, data: data.default_collate([]),
        lambda lib, data: data.default_collate([None]),
        lambda lib, data: data.default_collate([[1], [1, 2]]),
        lambda lib, data: data.default_collate([lib.ones(1), lib.ones(2)]),
    ],
)
def test_error_types(run):
    with pytest.raises(Exception) as theirs:
        run(torch, torch.utils.data)
    with pytest.raises(theirs.type):
        run(minitorch, minitorch.utils.data)
