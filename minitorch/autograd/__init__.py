"""Automatic differentiation. To read it, start with `node.py` and go on to `engine.py`."""

from minitorch.autograd import functional
from minitorch.autograd.engine import backward, grad, register_post_backward_hook
from minitorch.autograd.function import Function, FunctionCtx
from minitorch.autograd.modes import (
    detect_anomaly,
    enable_grad,
    no_grad,
    set_detect_anomaly,
    set_grad_enabled,
)
from minitorch.autograd.numerical import GradcheckError, gradcheck, gradgradcheck

__all__ = [
    "Function", "FunctionCtx", "GradcheckError", "backward", "detect_anomaly", "enable_grad",
    "functional", "grad", "gradcheck", "gradgradcheck", "no_grad", "register_post_backward_hook",
    "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip
