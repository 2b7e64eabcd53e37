"""Steps that prepare an image for a model. `functional` has the same steps as functions."""

from minitorch.vision.transforms import functional as functional
from minitorch.vision.transforms.augmenting import *
from minitorch.vision.transforms.fixed import *
from minitorch.vision.transforms.functional import InterpolationMode as InterpolationMode
