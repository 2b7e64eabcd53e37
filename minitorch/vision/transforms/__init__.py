"""Steps that prepare an image for a model. `functional` has the same steps as functions.

The random ones follow `manual_seed`, and draw once for a whole batch.
"""

from minitorch.vision.transforms import functional as functional
from minitorch.vision.transforms import v2 as v2
from minitorch.vision.transforms.augmenting import *
from minitorch.vision.transforms.chance import *
from minitorch.vision.transforms.distorting import *
from minitorch.vision.transforms.fixed import *
from minitorch.vision.transforms.functional import InterpolationMode as InterpolationMode
from minitorch.vision.transforms.policies import *
