"""Tools that work on all of a model's parameters at once."""

from minitorch.nn.utils.clip_grad import *
from minitorch.nn.utils.convert_parameters import *
