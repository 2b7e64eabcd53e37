"""Image classifiers, one file for each family, with torchvision's names and pretrained weights.

Each takes images of (N, 3, H, W), and gives logits of (N, num_classes).
"""

from minitorch.vision.models.alexnet import *
from minitorch.vision.models.builders import *
from minitorch.vision.models.catalog import *
from minitorch.vision.models.efficientnet import *
from minitorch.vision.models.mobilenetv2 import *
from minitorch.vision.models.resnet import *
from minitorch.vision.models.vgg import *
from minitorch.vision.models.vision_transformer import *
from minitorch.vision.models.weights import *
