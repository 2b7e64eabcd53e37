"""Tools for a model's parameters and for sequences."""

from minitorch.nn.utils import rnn as rnn
from minitorch.nn.utils.clip_grad import *
from minitorch.nn.utils.convert_parameters import *
