"""The spellings of torchvision's `transforms.v2`.

Most of its transforms are the same classes as in `transforms`. `ToImage` and `ToDtype` take the
place of `ToTensor`, and `Compose` also takes an image together with its label.
"""

from minitorch.vision.transforms.augmenting import *
from minitorch.vision.transforms.chance import *
from minitorch.vision.transforms.distorting import *
from minitorch.vision.transforms.fixed import CenterCrop as CenterCrop
from minitorch.vision.transforms.fixed import ConvertImageDtype as ConvertImageDtype
from minitorch.vision.transforms.fixed import Grayscale as Grayscale
from minitorch.vision.transforms.fixed import Lambda as Lambda
from minitorch.vision.transforms.fixed import Normalize as Normalize
from minitorch.vision.transforms.fixed import Pad as Pad
from minitorch.vision.transforms.fixed import PILToTensor as PILToTensor
from minitorch.vision.transforms.fixed import Resize as Resize
from minitorch.vision.transforms.fixed import ToPILImage as ToPILImage
from minitorch.vision.transforms.fixed import ToTensor as ToTensor
from minitorch.vision.transforms.functional import InterpolationMode as InterpolationMode
from minitorch.vision.transforms.policies import *
from minitorch.vision.transforms.v2 import functional as functional
from minitorch.vision.transforms.v2.steps import *
