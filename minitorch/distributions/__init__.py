"""Probability distributions: draw from them, and differentiate their log-probabilities."""

from minitorch.distributions.bernoulli import *
from minitorch.distributions.categorical import *
from minitorch.distributions.distribution import *
from minitorch.distributions.kl import *
from minitorch.distributions.normal import *
