"""The layers and losses as functions, with their weights as arguments."""

from minitorch.nn.functional.activations import *
from minitorch.nn.functional.attention import *
from minitorch.nn.functional.classification import *
from minitorch.nn.functional.conv import *
from minitorch.nn.functional.distances import *
from minitorch.nn.functional.extras import *
from minitorch.nn.functional.losses import *
from minitorch.nn.functional.noise import *
from minitorch.nn.functional.norms import *
from minitorch.nn.functional.padding import *
from minitorch.nn.functional.pooling import *
from minitorch.nn.functional.resizing import *
from minitorch.nn.functional.weights import *
