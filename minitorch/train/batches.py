"""Taking a batch apart, and finding how much it counts for."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from minitorch import nn
from minitorch._tensor import Tensor
from minitorch._tree import tree_leaves, tree_map
from minitorch.backend import devices


@dataclass
class Batch:
    """The arguments of the model, and those that the loss takes after the model's output."""

    inputs: tuple[Any, ...]
    keywords: dict[str, Any]
    labels: tuple[Any, ...]

    @staticmethod
    def of(batch: Any) -> Batch:
        """From x, (x, y), (x1, x2, y), ((x1, x2), (y1, y2)) or ({"name": x}, y)."""
        parts = _spread(batch)
        inputs, labels = (parts[:-1], _spread(parts[-1])) if len(parts) > 1 else (parts, ())
        if len(inputs) != 1 or isinstance(inputs[0], Tensor):
            return Batch(inputs, {}, labels)
        if isinstance(inputs[0], Mapping):
            return Batch((), dict(inputs[0]), labels)
        return Batch(_spread(inputs[0]), {}, labels)

    def to(self, device: devices.device) -> Batch:
        for x in (*self.inputs, *self.keywords.values(), *self.labels):
            if not isinstance(x, Tensor) or x.device is not device:
                return Batch(*moved([self.inputs, self.keywords, self.labels], device))
        return self

    def output_of(self, model: nn.Module) -> Any:
        return model(*self.inputs, **self.keywords)

    def samples(self) -> int:
        """The length of the first label, or else of the first input."""
        parts = tensors_in((self.labels, self.inputs, self.keywords))
        return next((len(x) for x in parts if x.ndim), 1)


def _spread(x: Any) -> tuple[Any, ...]:
    """A namedtuple with a `to`, such as a PackedSequence, is one thing and not several."""
    return tuple(x) if isinstance(x, list | tuple) and not hasattr(x, "to") else (x,)


def tensors_in(x: Any) -> Iterator[Tensor]:
    return (leaf for leaf in tree_leaves(x) if isinstance(leaf, Tensor))


def moved(x: Any, device: devices.device) -> Any:
    """The same structure, with everything that has a `to` method moved to the device."""

    def move(leaf: Any) -> Any:
        stays = not hasattr(leaf, "to") or getattr(leaf, "device", None) is device
        return leaf if stays else leaf.to(device)

    return tree_map(move, x, is_leaf=lambda branch: hasattr(branch, "to"))


class Denominator:
    """What a loss divides its sum by. Batches that are weighed by it act as one large batch."""

    def __init__(self, loss_fn: Any) -> None:
        is_partial = isinstance(loss_fn, functools.partial)
        settings = loss_fn.keywords if is_partial else getattr(loss_fn, "__dict__", {})
        kind = loss_fn.func if is_partial else loss_fn
        self.own = getattr(loss_fn, "denominator", None)
        self.reduction = settings.get("reduction", "mean")
        self.of_classes = isinstance(kind, nn.CrossEntropyLoss | nn.NLLLoss) or kind in (
            nn.functional.cross_entropy,
            nn.functional.nll_loss,
        )
        self.ignore_index = settings.get("ignore_index", -100)
        self.class_weights = settings.get("weight") if self.of_classes else None
        home = getattr(kind, "__module__", None) or ""
        self.of_elements = self.reduction == "mean" and home.startswith("minitorch.nn.")

    def __call__(self, batch: Batch) -> float:
        if self.own is not None:
            return float(self.own(*batch.labels))
        target = batch.labels[-1] if batch.labels else None
        if self.reduction == "sum" or not isinstance(target, Tensor):
            return batch.samples()
        if not self.of_classes or target.is_floating_point():
            # With probabilities, this is the count times the number of classes, which cancels.
            return target.numel() if self.of_elements or self.of_classes else batch.samples()
        if self.class_weights is None and target.device is devices.CPU:
            return int((target._array != self.ignore_index).sum())  # on arrays, as each step pays
        counted = target != self.ignore_index
        if self.class_weights is None:
            return int(counted.sum())
        classes = target[counted].long().clamp(0, len(self.class_weights) - 1)  # the loss checks
        return float(self.class_weights[classes.to(self.class_weights.device)].sum())
