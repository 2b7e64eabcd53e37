"""Several processes that work together, on one machine or on many. MPI carries their messages.

Start them with `mpiexec -n 2 python script.py`. Each runs the whole script, and is called a rank.
"""

from minitorch.distributed import mpi as _mpi
from minitorch.distributed.collectives import *
from minitorch.distributed.group import *

_mpi.end_job_on_early_failure()
