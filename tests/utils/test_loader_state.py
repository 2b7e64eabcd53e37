"""`DataLoader.state_dict` and `load_state_dict`."""

import io
import itertools
import random

import numpy as np
import pytest

import minitorch
from minitorch.utils.data import (
    ConcatDataset,
    DataLoader,
    IterableDataset,
    RandomSampler,
    StackDataset,
    Subset,
)
from minitorch.vision.transforms import Compose


def through_a_file(state):
    minitorch.save(state, file := io.BytesIO())
    return minitorch.load(io.BytesIO(file.getvalue()))


def lists(batches):
    return [batch.tolist() for batch in batches]


def generator():
    return minitorch.Generator().manual_seed(1)


class Jitter:
    def __init__(self):
        self.rng, self.other = np.random.default_rng(0), random.Random(0)

    def __call__(self, x):
        return x + self.rng.random() + self.other.random()


class Transformed:
    def __init__(self):
        self.transform, self.read = Compose([Jitter()]), []

    def __len__(self):
        return 10

    def __getitem__(self, i):
        self.read.append(i)
        return self.transform(i)


class Counter(IterableDataset):
    def __iter__(self):
        return iter(range(10))


class Seekable(IterableDataset):
    def __init__(self):
        self.place, self.read = 0, []

    def __iter__(self):
        while self.place < 10:
            self.read.append(self.place)
            self.place += 1
            yield self.place
        self.place = 0

    def state_dict(self):
        return {"place": self.place}

    def load_state_dict(self, state):
        self.place = state["place"]


class Unsized:
    def __iter__(self):
        return iter(minitorch.randperm(10).tolist())


def only_x(samples):
    return minitorch.utils.data.default_collate(samples)["x"]


LOADERS = {
    "shuffled": lambda: DataLoader(range(10), 3, shuffle=True),
    "own generator": lambda: DataLoader(range(10), 3, shuffle=True, generator=generator()),
    "sampler's": lambda: DataLoader(
        range(10), 3, sampler=RandomSampler(range(10), generator=generator())
    ),
    "global sampler": lambda: DataLoader(range(10), 3, sampler=Unsized()),
    "stateful sampler": lambda: DataLoader(range(11), 3, sampler=Seekable()),
    "transforms": lambda: DataLoader(Subset(ConcatDataset([Transformed()]), range(10)), 3),
    "stacked": lambda: DataLoader(StackDataset(x=Transformed()), 3, collate_fn=only_x),
    "stream": lambda: DataLoader(Counter(), 3),
    "stateful stream": lambda: DataLoader(Seekable(), 3),
    "workers": lambda: DataLoader(Transformed(), 3, shuffle=True, num_workers=2),
    "workers' streams": lambda: DataLoader(Counter(), 5, num_workers=2),
}


@pytest.mark.parametrize("served", [0, 2, 4, 5], ids=["none", "half", "all", "finished"])
@pytest.mark.parametrize("name", LOADERS)
def test_a_new_loader_carries_on_and_then_serves_whole_epochs(name, served):
    first, second = LOADERS[name](), LOADERS[name]()
    lists(first)
    batches = iter(first)
    lists(itertools.islice(batches, served))
    state, random_state = through_a_file(first.state_dict()), minitorch.get_rng_state()
    expected = [lists(batches) if served < 5 else lists(first), lists(first)]
    minitorch.set_rng_state(random_state)
    second.load_state_dict(state)
    second.load_state_dict(second.state_dict())
    assert [lists(second), lists(second)] == expected


@pytest.mark.parametrize("kind", [Transformed, Seekable])
def test_served_samples_are_not_read_again(kind):
    first, second = DataLoader(kind(), 3), DataLoader(kind(), 3)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    lists(second)
    assert second.dataset.read == list(range(3, 10))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (DataLoader(range(10), 5), "batch_size was 3, and is now 5"),
        (DataLoader(range(12), 3), "dataset length was 10"),
        (DataLoader(range(10), 3, shuffle=True), "sampler was SequentialSampler"),
    ],
)
def test_other_batches_are_refused_only_within_an_epoch(other, cause):
    next(iter(first := DataLoader(range(10), 3)))
    with pytest.raises(ValueError, match=cause):
        other.load_state_dict(first.state_dict())
    lists(first)
    other.load_state_dict(first.state_dict())
    assert len(lists(other)) == len(other)


def test_a_batch_sampler_with_other_sizes_is_refused():
    first, second = (DataLoader(range(3), batch_sampler=x) for x in ([[0], [1, 2]], [[0, 1], [2]]))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    with pytest.raises(ValueError, match="had 1 samples, not 2"):
        iter(second)
    with pytest.raises(ValueError, match="expected what"):
        second.load_state_dict({})


def test_the_weights_of_a_module_that_is_a_transform_are_not_rewound():
    dataset = Transformed()
    dataset.target_transform = minitorch.nn.Linear(1, 1)
    assert not [key for key in DataLoader(dataset).state_dict()["parts"] if "target" in key]
