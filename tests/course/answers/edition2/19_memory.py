from __future__ import annotations

import minitorch
from collections.abc import Callable
from collections.abc import Iterable
from minitorch import Tensor
from typing import Any


class GradScaler:
    def _scale_one(self, loss: Tensor) -> Tensor:
        return loss.float() * self._scale

    def _adjust(self, finite: bool) -> None:
        self._good_steps = self._good_steps + 1 if finite else 0
        if not finite:
            self._scale *= self._backoff_factor
        elif self._good_steps == self._growth_interval:
            self._scale *= self._growth_factor
            self._good_steps = 0


def _unscale(grads: list[Tensor], scale: float) -> bool:
    for grad in grads:
        grad.div_(scale)
    return all(bool(grad.isfinite().all()) for grad in grads)


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    class Recompute(minitorch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            ctx.state = minitorch.get_rng_state()
            ctx.autocast = minitorch.get_autocast_dtype("cpu"), minitorch.is_autocast_enabled("cpu")
            return function(*inputs)

        @staticmethod
        def backward(ctx, grad):
            leaves = [x.detach().requires_grad_() for x in ctx.saved_tensors]
            found = minitorch.get_rng_state()
            minitorch.set_rng_state(ctx.state)
            with minitorch.enable_grad(), minitorch.autocast("cpu", *ctx.autocast):
                out = function(*leaves)
            minitorch.set_rng_state(found)
            out.backward(grad)
            return tuple(x.grad for x in leaves)

    return Recompute.apply(*args)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    def run(group, x):
        for layer in group:
            x = layer(x)
        return x

    layers = list(functions)
    size = len(layers) // segments
    for _ in range(segments - 1):
        group, layers = layers[:size], layers[size:]
        input = checkpoint(lambda x, group=group: run(group, x), input)
    return run(layers, input)
