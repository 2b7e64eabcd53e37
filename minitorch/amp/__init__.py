"""Automatic mixed precision: `autocast` chooses the dtypes, and `GradScaler` protects gradients."""

from minitorch.amp.autocasting import autocast, get_autocast_dtype, is_autocast_enabled
from minitorch.amp.grad_scaler import GradScaler

__all__ = ["GradScaler", "autocast", "get_autocast_dtype", "is_autocast_enabled"]
