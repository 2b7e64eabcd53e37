"""Transforms as functions. An image is a Pillow image, or a tensor of (..., C, H, W)."""

from minitorch.vision.transforms.functional.arguments import *
from minitorch.vision.transforms.functional.arguments import Fill as Fill
from minitorch.vision.transforms.functional.arguments import Img as Img
from minitorch.vision.transforms.functional.arguments import Size as Size
from minitorch.vision.transforms.functional.arguments import Values as Values
from minitorch.vision.transforms.functional.colour import *
from minitorch.vision.transforms.functional.converting import *
from minitorch.vision.transforms.functional.filtering import *
from minitorch.vision.transforms.functional.framing import *
from minitorch.vision.transforms.functional.warping import *
