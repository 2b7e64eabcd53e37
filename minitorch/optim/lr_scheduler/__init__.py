"""Schedulers: they change an optimizer's learning rate as training goes on.

In the formulas, t counts the calls of `step()`, and lr₀ is the rate that the optimizer began with.
"""

from minitorch.optim.lr_scheduler.base import LRScheduler as LRScheduler
from minitorch.optim.lr_scheduler.combined import *
from minitorch.optim.lr_scheduler.cycles import *
from minitorch.optim.lr_scheduler.factors import *
from minitorch.optim.lr_scheduler.plateau import *

_LRScheduler = LRScheduler  # its name before PyTorch 2, which many subclasses still use
