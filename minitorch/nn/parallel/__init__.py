"""Training one model in several processes, each on its own part of the data."""

from minitorch.nn.parallel.distributed import DistributedDataParallel as DistributedDataParallel
