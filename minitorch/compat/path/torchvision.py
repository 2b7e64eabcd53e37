"""What `import torchvision` finds under `minitorch run`. It puts minitorch.vision in its place."""

from importlib import import_module

from minitorch.compat.importer import replace

import_module("torch")  # which installs the importer that answers for both
replace("torchvision")
