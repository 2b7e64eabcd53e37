"""Mixed precision. minitorch has none, so the work stays in float32: slower, but no less exact."""

from __future__ import annotations

import warnings
from contextlib import ContextDecorator
from functools import partial
from typing import Any

import minitorch
from minitorch.optim import Optimizer

_warned = False


def _warn_once() -> None:
    global _warned
    if not _warned:
        _warned = True
        warnings.warn("minitorch has no mixed precision; the work stays in float32", stacklevel=3)


class _BFloat16:
    """Only for `autocast`. Whatever else is given this refuses it, and its error shows the repr."""

    def __repr__(self) -> str:
        return "bfloat16, which minitorch lacks"

    def __reduce__(self) -> str:
        return "bfloat16"


bfloat16 = _BFloat16()


class autocast(ContextDecorator):
    """A block, or a decorated function, in which nothing is cast."""

    def __init__(
        self,
        device_type: str,
        dtype: object = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if enabled and dtype is not minitorch.float32:
            _warn_once()

    def __enter__(self) -> None:
        return None

    def __exit__(self, *error: object) -> None:
        return None


class _device_autocast(autocast):
    """The older form, which takes its device from its path."""

    def __init__(
        self, enabled: bool = True, dtype: object = None, cache_enabled: bool = True
    ) -> None:
        if enabled and dtype is not minitorch.float32:
            _warn_once()


class GradScaler:
    """Scaling keeps small gradients alive in float16. float32 needs none, so the scale is 1."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = enabled
        if enabled:
            _warn_once()

    def scale(self, outputs: Any) -> Any:
        return outputs

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Step the optimizer; but if enabled, not on a gradient that is infinite or NaN."""
        grads = (p.grad for group in optimizer.param_groups for p in group["params"])
        if self._enabled and not all(grad is None or grad.isfinite().all() for grad in grads):
            return None
        return optimizer.step(*args, **kwargs)

    def unscale_(self, optimizer: Optimizer) -> None:
        """The gradients were never scaled."""

    def update(self, new_scale: float | None = None) -> None:
        """The scale stays 1."""

    def get_scale(self) -> float:
        return 1.0

    def is_enabled(self) -> bool:
        return self._enabled

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """There is no state to restore."""


NAMES: dict[str, dict[str, Any]] = {
    "torch": {
        "autocast": autocast,
        "bfloat16": bfloat16,
        "GradScaler": GradScaler,
        "is_autocast_enabled": lambda device_type=None: False,
    },
    "torch.amp": {"autocast": autocast, "GradScaler": GradScaler},
    "torch.cpu": {},
    "torch.cpu.amp": {"autocast": _device_autocast, "GradScaler": partial(GradScaler, "cpu")},
    "torch.cuda": {"is_bf16_supported": lambda including_emulation=True: False},
    "torch.cuda.amp": {"autocast": _device_autocast, "GradScaler": partial(GradScaler, "cuda")},
}
