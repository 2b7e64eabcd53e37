"""Helpers around training."""

from minitorch.utils import checkpoint as checkpoint
from minitorch.utils import data as data
