"""Optimizers: they turn gradients into updates of the parameters."""

from minitorch.optim.optimizer import Optimizer as Optimizer
from minitorch.optim.rules import *
