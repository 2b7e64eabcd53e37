"""Tools for all of a model's parameters at once, and for batches of sequences."""

from minitorch.nn.utils import prune as prune
from minitorch.nn.utils import rnn as rnn
from minitorch.nn.utils.clip_grad import *
from minitorch.nn.utils.convert_parameters import *
