"""Weights and checkpoints, in safetensors files. Nothing here writes or reads a pickle."""

from minitorch.io.checkpoints import *
from minitorch.io.names import *
from minitorch.io.objects import *
from minitorch.io.weights import *
from minitorch.nn.state import LoadReport as LoadReport
