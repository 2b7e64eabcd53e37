"""Optimizers: they turn gradients into updates of the parameters."""

from minitorch.optim import lr_scheduler as lr_scheduler
from minitorch.optim import swa_utils as swa_utils
from minitorch.optim.adam import *
from minitorch.optim.adaptive import *
from minitorch.optim.optimizer import Optimizer as Optimizer
from minitorch.optim.sgd import *
