"""Datasets of labelled images. A sample is a Pillow image and the number of its class."""

from minitorch.vision.datasets.cifar import *
from minitorch.vision.datasets.digits import *
from minitorch.vision.datasets.fake import *
from minitorch.vision.datasets.folder import *
from minitorch.vision.datasets.mnist import *
