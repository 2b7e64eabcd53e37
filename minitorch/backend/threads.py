"""Sharing work among the CPU's cores. NumPy releases the GIL while it computes, so threads do."""

import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def count() -> int:
    """As many threads as BLAS has, which follows OMP_NUM_THREADS and the like; but at most 8."""
    return min(8, max((int(blas.get_num_threads()) for blas in _blas()), default=1))


def limit(most: int) -> None:
    """Use no more threads than this from now on, here and in BLAS."""
    for blas in _blas():
        blas.set_num_threads(min(most, blas.get_num_threads()))
    count.cache_clear()


def describe_blas() -> list[str]:
    return [
        f"{info['internal_api']} {info['version']} for {info.get('architecture', 'this CPU')}"
        for info in (blas.info() for blas in _blas())
    ]


@cache
def _pool() -> tuple[ThreadPoolExecutor, threading.Lock]:
    return ThreadPoolExecutor(count(), "minitorch"), threading.Lock()


if hasattr(os, "register_at_fork"):  # a child process has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share_out(work: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
    """Call `work` on a share of the items in each thread. The shares are the same in every run."""
    n = max(1, min(count(), len(items) // 2))  # waking a thread takes as long as one item does
    shares = [items[i * len(items) // n : (i + 1) * len(items) // n] for i in range(n)]
    pool, in_use = _pool()
    if not in_use.acquire(blocking=False):
        return [work(share) for share in shares]
    before = [blas.get_num_threads() for blas in _blas()]
    jobs = []
    try:
        for blas in _blas():  # its threads spin long after they are done, and would crowd ours out
            blas.set_num_threads(1)
        jobs = [pool.submit(contextvars.copy_context().run, work, share) for share in shares[1:]]
        return [work(shares[0]), *(job.result() for job in jobs)]
    finally:
        if jobs:
            wait(jobs)
        for blas, number in zip(_blas(), before, strict=True):
            blas.set_num_threads(number)
        in_use.release()
