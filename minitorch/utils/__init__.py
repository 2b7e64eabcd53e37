"""Helpers around training."""

from minitorch.utils import data as data
