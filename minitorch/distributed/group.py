"""The process group: who takes part, and which GPU and how many cores each one gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from minitorch.backend import cuda, threads
from minitorch.distributed import mpi

__all__ = [
    "destroy_process_group", "get_rank", "get_world_size", "init_process_group", "is_initialized",
]  # fmt: skip


@dataclass(frozen=True)
class _Group:
    rank: int = 0
    size: int = 1
    ranks: Any = None  # MPI's communicator, if there is anyone to talk to


_group: _Group | None = None


def init_process_group(backend: str | None = None) -> None:
    """Join the other processes that `mpiexec` or `srun` started. Without them, be a group of one.

    The ranks on a machine share its cores out, and each takes a GPU as its plain "cuda". A group of
    one does not need MPI; `backend="mpi"` starts it even if no launcher is recognised.
    """
    global _group
    if backend not in (None, "mpi"):
        raise ValueError(f"init_process_group(): the only backend is 'mpi', not {backend!r}")
    if _group is not None:
        raise ValueError("init_process_group(): there is a process group already")
    if (backend or mpi.has_launcher()) and (ranks := mpi.world()).size > 1:
        mpi.agree(ranks, "init_process_group()")
        _share_machine(ranks)
        _group = _Group(ranks.rank, ranks.size, ranks)
    else:
        _group = _Group()


def _share_machine(ranks: Any) -> None:
    local = ranks.Split_type(mpi.MPI.COMM_TYPE_SHARED)  # the ranks on this machine
    cores = threads.usable_cores()  # a launcher may have given each rank cores of its own
    rivals = sum(not cores.isdisjoint(theirs) for theirs in local.allgather(cores))
    threads.limit(max(1, len(cores) // rivals))
    cuda.choose_device_on_first_use(local.rank)
    local.Free()


def destroy_process_group() -> None:
    """Leave the group. This waits for nobody; MPI itself ends when the process does."""
    global _group
    current()
    _group = None


def is_initialized() -> bool:
    """Whether there is a process group."""
    return _group is not None


def current() -> _Group:
    if _group is None:
        raise ValueError("there is no process group; call distributed.init_process_group() first")
    return _group


def get_rank() -> int:
    """The number of this process, from 0."""
    return current().rank


def get_world_size() -> int:
    """The number of processes."""
    return current().size
