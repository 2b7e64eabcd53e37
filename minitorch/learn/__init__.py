"""Tools for seeing what autograd does, and a course in building it."""

from minitorch.learn.diagnosis import diagnose
from minitorch.learn.drawing import draw
from minitorch.learn.explanation import explain
from minitorch.learn.summaries import summary

__all__ = ["diagnose", "draw", "explain", "summary"]
