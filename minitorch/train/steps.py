"""One batch or one update at a time: the five lines that `fit` repeats."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from minitorch._tensor import Tensor
from minitorch._tree import tree_map
from minitorch.autograd.modes import no_grad
from minitorch.autograd.node import compute
from minitorch.backend import Array, devices, xp
from minitorch.nn.module import Module, added_losses
from minitorch.nn.norm import _RunningNorm
from minitorch.nn.utils import clip_grad_norm_
from minitorch.ops.rearranging import cat
from minitorch.optim.optimizer import Optimizer
from minitorch.train import ranks
from minitorch.train.batches import Batch, Denominator
from minitorch.train.scores import Result, metric_arguments

__all__ = ["extra_losses"]


class extra_losses:
    """A `with` block that collects in a list the terms that modules give to `add_loss`."""

    def __enter__(self) -> list[Tensor]:
        terms: list[Tensor] = []
        self._token = added_losses.set(terms)
        return terms

    def __exit__(self, *error: object) -> None:
        added_losses.reset(self._token)


@contextmanager
def in_mode(model: Module, training: bool) -> Iterator[None]:
    """Afterwards each module has its own mode back, so that a frozen batch norm stays frozen."""
    before = [(module, module.training) for module in model.modules()]
    model.train(training)
    try:
        yield
    finally:
        for module, mode in before:
            module.training = mode


class Stepper:
    """Computes losses and makes updates."""

    def __init__(
        self,
        model: Module,
        loss_fn: Callable[..., Tensor],
        optimizer: Optimizer,
        metrics: dict[str, Any],
        clip_norm: float | None,
        device: devices.device,
    ) -> None:
        self.model, self.loss_fn, self.optimizer = model, loss_fn, optimizer
        self.metrics, self.clip_norm, self.device = metrics, clip_norm, device
        self.denominator = Denominator(loss_fn)
        self.summed = self.denominator.reduction == "sum"
        self._norms = [module for module in model.modules() if isinstance(module, _RunningNorm)]

    def update(self, group: Sequence[Any], step: int) -> list[Result]:
        """One update, as if these batches and those of the other processes were a single batch."""
        batches = self._weighed(group)
        total = sum(ranks.gather(sum(weight for _, weight in batches)))
        statistics = [(x, x.clone()) for norm in self._norms for x in _buffers(norm)]
        results = []
        self.optimizer.zero_grad()
        for batch, weight in batches:
            loss, result = self._forward(batch, weight)
            (loss if self.summed or weight == total else loss * (weight / total)).backward()
            results.append(result)
        params = [p for group in self.optimizer.param_groups for p in group["params"]]
        ranks.add_gradients(params)
        results = _joined(results)
        if fault := self._fault(results, params):
            for x, before in statistics:  # the forward pass has changed these already
                x.copy_(before)
            raise FloatingPointError(
                f"{fault} at step {step}, so that update was not made; lower the learning rate, "
                "check the data, or find the cause with autograd.detect_anomaly()"
            )
        if self.clip_norm is not None:
            clip_grad_norm_(params, self.clip_norm)
        self.optimizer.step()
        return results

    @no_grad()
    def score(self, group: Sequence[Any]) -> list[Result]:
        """The results of these batches and of those of the other processes."""
        return _joined([self._forward(*weighed)[1] for weighed in self._weighed(group)])

    def _weighed(self, group: Sequence[Any]) -> list[tuple[Batch, float]]:
        """Without those in which nothing counts: their mean is 0 / 0."""
        weighed = [(batch, self.denominator(batch)) for batch in map(Batch.of, group)]
        return [(batch, weight) for batch, weight in weighed if weight]

    def _forward(self, batch: Batch, weight: float) -> tuple[Tensor, Result]:
        batch = batch.to(self.device)
        with extra_losses() as terms:
            output = batch.output_of(self.model)
            base = self.loss_fn(output, *batch.labels)
        if not isinstance(base, Tensor) or base.numel() != 1:
            got = base._describe() if isinstance(base, Tensor) else f"a {type(base).__name__}"
            raise TypeError(
                f"the loss must be a tensor with one number, not {got}; take its mean()"
            )
        loss = sum(terms, base)
        arguments = {}
        if self.metrics:
            with no_grad():
                ignored = self.denominator.ignore_index
                arguments = metric_arguments(self.metrics, output, batch, ignored)
        return loss, Result(weight, loss.item(), base.item() if terms else None, arguments)

    def _fault(self, results: list[Result], params: list[Tensor]) -> str | None:
        for result in results:
            if not math.isfinite(result.loss):
                return f"the loss is {result.loss}"
        if _squares_are_finite([p._grad for p in params if p._grad is not None]):
            return None
        names = {p: name for name, p in self.model.named_parameters()}
        for p in params:  # the squares of finite numbers can overflow too
            if p.grad is not None and not p.grad.isfinite().all():
                return f"the gradient of {names.get(p, 'a parameter')} is NaN or infinite"  # type: ignore[call-overload]
        return None


def _buffers(norm: _RunningNorm) -> list[Tensor]:
    kept = (getattr(norm, name) for name in norm._buffers)
    return [x for x in kept if x is not None]


def _joined(results: list[Result]) -> list[Result]:
    return [result for own in ranks.gather(results) for result in own]


def _squares_are_finite(tensors: Iterable[Tensor]) -> bool:
    """One NaN or infinity spoils a sum of squares, which is far quicker than a test of each."""

    def sum_of_squares(*arrays: Array) -> Array:
        rows = [xp.widen(x).reshape(-1) for x in arrays]
        return sum([row @ row for row in rows])

    places: dict[devices.device, list[Tensor]] = {}
    for x in tensors:
        places.setdefault(x.device, []).append(x)
    return all(math.isfinite(compute(sum_of_squares, *each).item()) for each in places.values())


def concatenated(outputs: list[Any]) -> Any:
    """The outputs of several batches as one. A tuple or a dict is joined part by part."""
    return tree_map(lambda *parts: cat(parts), *outputs)
