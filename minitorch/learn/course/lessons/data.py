"""The DataLoader."""

import itertools
from collections.abc import Iterable
from typing import Any

import minitorch
from minitorch import optim, tensor
from minitorch.learn.course.compare import attempt, compare
from minitorch.learn.course.lesson import Lesson, Say, require
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import digits, judge, perceptron, read_digits
from minitorch.nn import functional as F
from minitorch.utils.data import BatchSampler, DataLoader, RandomSampler
from minitorch.utils.data.collate import _collate


def check_shuffle(student: Student) -> None:
    def epoch(sampler: RandomSampler) -> list[int]:
        hint = "Yield the indices one at a time, as Python ints. tolist() gives those."
        with attempt(student, "One pass over a RandomSampler", hint):
            indices = list(itertools.islice(sampler, 1000))
        require(all(type(i) is int for i in indices), f"Got {indices[:2]} and so on. {hint}")
        return indices

    everyone = list(range(20))
    first = epoch(sampler := RandomSampler(everyone))
    found = f"One pass over 20 samples gave {first[:40]}.\n"
    require(sorted(first) == everyone, f"{found}Each index must come exactly once: use randperm.")
    require(first != everyone, f"{found}That is not shuffled.")
    require(epoch(sampler) != first, f"{found}So did the next. Shuffle anew in each pass.")

    sources = [minitorch.Generator().manual_seed(seed) for seed in (1, 1, 2)]
    a, b, c = (epoch(RandomSampler(everyone, generator=source)) for source in sources)
    require(a == b != c, "A seed must decide the order: draw with generator=self.generator.")

    for count in 7, 50:
        got = epoch(RandomSampler(everyone, num_samples=count))
        found = f"With 20 samples and num_samples={count}, a pass gave {got[:60]}.\n"
        require(len(got) == count, f"{found}That is {len(got)} indices, not self.num_samples.")
        rounds = [got[i : i + 20] for i in range(0, count, 20)]
        fair = all(len(set(each) & set(everyone)) == len(each) for each in rounds)
        require(fair, f"{found}None may come again until all have come: chain permutations.")

    sources = [minitorch.Generator().manual_seed(1) for _ in range(2)]
    a, b = (epoch(RandomSampler(everyone, True, 500, source)) for source in sources)
    found = f"With 20 samples, replacement and num_samples=500, a pass began {a[:20]}.\n"
    require(len(a) == 500, f"{found}It had {len(a)} indices, not self.num_samples.")
    require(set(a) == set(everyone), f"{found}It must draw from all of 0 to 19, and no others.")
    require(len(set(a[:20])) < 20, f"{found}With replacement, each draw is independent: randint.")
    require(a == b, f"{found}A seed must decide them: draw with generator=self.generator.")


def batches(sampler: Iterable[int], batch_size: int, drop_last: bool) -> list[list[int]]:
    """The list of all that a BatchSampler yields."""
    return list(itertools.islice(BatchSampler(sampler, batch_size, drop_last), 20))


def length(sampler: list[int], batch_size: int, drop_last: bool) -> int:
    """The len() of a BatchSampler."""
    return len(BatchSampler(sampler, batch_size, drop_last))


def check_batches(student: Student) -> None:
    reused = "Every batch is one and the same list. Start a new list after each yield."
    slips = {
        reused: [[], []],
        "The last batch is empty. Yield a rest only if there is one.": [[7, 5], [9, 6], []],
        "Those are positions. Yield the indices that self.sampler gives.": [[0, 1], [2, 3]],
    }
    hint = "Gather the indices from self.sampler in lists of self.batch_size."
    compare(student, batches, [7, 5, 9, 6], 2, False, hint=hint, slips=slips)
    hint = "The short last batch is served too, unless self.drop_last is set."
    for drop_last in False, True:
        compare(student, batches, [7, 5, 9, 6, 8], 3, drop_last, hint=hint)
    compare(student, batches, [7, 5, 9, 6], 2, True, hint="drop_last drops only a short batch.")
    hint = "A sampler can only be looped over, not indexed or sliced."
    compare(student, batches, dict.fromkeys([7, 5, 9]).keys(), 2, False, hint=hint)


def check_length(student: Student) -> None:
    hint = "Count the batches: round up, or down with drop_last, and add none for an even split."
    for count, drop_last in itertools.product((6, 7, 2), (False, True)):
        compare(student, length, list(range(count)), 3, drop_last, hint=hint)


def check_collate(student: Student) -> None:
    a, b = tensor([1.0, 2.0, 3.0]), tensor([4.0, 5.0, 6.0])
    hint = "Tensors are stacked along a new first dimension."
    slips = {f"cat joins along a dimension that exists. {hint}": minitorch.cat([a, b])}
    compare(student, _collate, [a, b], "", hint=hint, slips=slips)
    cases: list[tuple[list[Any], str]] = [
        ([3, 5], "Python's ints become one int64 tensor."),
        ([0.5, 1.5], "Python's floats become one tensor, with dtype=minitorch.float64."),
        ([(a, 0), (b, 1), (a, 2)], "Tuples become a list, with a batch for each field."),
        ([{"x": a, "y": 0}, {"y": 1, "x": b}], "Dicts become a dict, with a batch for each key."),
        ([{"x": [a, 0]}, {"x": [b, 1]}], "A field may be a container too: call _collate on it."),
        (["cat", "dog"], "Strings stay as they are: return the batch itself."),
    ]
    for batch, hint in cases:
        compare(student, _collate, batch, "", hint=hint)


def train(say: Say) -> None:
    """The samples are sorted by class, so that only a shuffle lets the model learn them all."""
    images, labels = digits(train=True)
    samples: Any = sorted(zip(images, labels.tolist(), strict=True), key=lambda pair: pair[1])
    loader, model = DataLoader[Any](samples, batch_size=64, shuffle=True), perceptron()
    say(f"{len(samples)} digits, sorted by class, make {len(loader)} shuffled batches an epoch")
    optimizer, losses = optim.Adam(model.parameters(), lr=0.02), []
    for x, y in itertools.chain(loader, loader, loader):
        optimizer.zero_grad()
        (loss := F.cross_entropy(model(x), y)).backward()
        optimizer.step()
        losses.append(loss.item())
    judge(say, losses, goal=1)
    read_digits(say, model)


LESSON = Lesson(
    "08_data",
    {
        RandomSampler.__iter__: check_shuffle,
        BatchSampler.__iter__: check_batches,
        BatchSampler.__len__: check_length,
        _collate: check_collate,
    },
    train,
)
