"""Optimizers: they turn gradients into updates of the parameters."""

from minitorch.optim import lr_scheduler as lr_scheduler
from minitorch.optim import swa_utils as swa_utils
from minitorch.optim.adafactor import *
from minitorch.optim.adam import *
from minitorch.optim.adam_variants import *
from minitorch.optim.adaptive import *
from minitorch.optim.lbfgs import *
from minitorch.optim.muon import *
from minitorch.optim.optimizer import Optimizer as Optimizer
from minitorch.optim.sgd import *
