"""Neural networks: modules, layers and losses."""

from minitorch.nn.module import Module as Module  # first, since nn.structure refers back to it

# isort: split
from minitorch.nn import functional as functional
from minitorch.nn import init as init
from minitorch.nn import parallel as parallel
from minitorch.nn import utils as utils
from minitorch.nn.layers.activations import *
from minitorch.nn.layers.attention import *
from minitorch.nn.layers.containers import *
from minitorch.nn.layers.conv import *
from minitorch.nn.layers.extras import *
from minitorch.nn.layers.linear import *
from minitorch.nn.layers.losses import *
from minitorch.nn.layers.norms import *
from minitorch.nn.layers.pooling import *
from minitorch.nn.layers.recurrent import *
from minitorch.nn.layers.simple import *
from minitorch.nn.layers.transformer import *
from minitorch.nn.parameter import Parameter as Parameter
