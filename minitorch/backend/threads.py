"""Sharing work among the CPU's cores. NumPy releases the GIL while it computes, so threads do."""

import contextvars
import ctypes
import operator
import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")
Task: TypeAlias = Callable[[int], None]

_in_use = threading.Lock()


@cache
def _blas() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _blas_counts() -> list[int]:
    return [blas.get_num_threads() for blas in _blas()]


@cache
def count() -> int:
    """As many threads as BLAS has, which follows OMP_NUM_THREADS and the like; but at most 8."""
    return min(8, max(_blas_counts(), default=1))


_forget_count = count.cache_clear


def _give_blas(counts: Sequence[int]) -> None:
    for blas, threads in zip(_blas(), counts, strict=True):
        blas.set_num_threads(threads)


def limit(most: int) -> None:
    """Use no more threads than this from now on, here and in BLAS."""
    _give_blas([min(most, threads) for threads in _blas_counts()])
    count.cache_clear()


def get_num_threads() -> int:
    """How many threads minitorch computes with on the CPU."""
    return count()


def set_num_threads(count: int) -> None:
    """Choose how many threads to compute with on the CPU. It applies to NumPy's BLAS too."""
    if operator.index(count) < 1:
        raise RuntimeError(f"set_num_threads(): expected 1 or more, not {count}")
    _give_blas([count] * len(_blas()))
    _forget_count()


def describe_blas() -> list[str]:
    return [
        f"{info['internal_api']} {info['version']} for {info.get('architecture', 'this CPU')}"
        for info in (blas.info() for blas in _blas())
    ]


@cache
def _own_pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count(), "minitorch")


def _on_own_threads(task: Task, n: int) -> None:
    jobs = [_own_pool().submit(task, i) for i in range(1, n)]
    task(0)
    for job in jobs:
        job.result()


@cache
def _runner() -> Callable[[Task, int], None]:
    """A function that calls `task(0)` to `task(n - 1)` side by side, and waits for them.

    OpenBLAS's threads spin for a tenth of a second after each product, and would take the cores
    from any of ours. So where it offers them, the work goes to those very threads.
    """
    callback = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t)
    for blas in _blas():
        run = getattr(blas.dynlib, "gotoblas_pthread", None)
        if run and blas.threading_layer == "pthreads" and sys.platform == "linux":
            return lambda task, n: run(n, callback(task), None, 1)  # the argument starts at 0
    return _on_own_threads


def _side_by_side(work: Callable[[T], R], shares: Sequence[T]) -> list[R]:
    context = contextvars.copy_context()  # it holds NumPy's error state
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    def task(i: int) -> None:
        try:
            results[i] = context.copy().run(work, shares[i])
        except BaseException as error:  # it could not pass through C
            errors.append(error)

    _runner()(task, len(shares))
    if len(results) < len(shares):  # with no error, Ctrl-C came just outside the `try` of a task
        raise errors.pop() if errors else KeyboardInterrupt
    return [results[i] for i in range(len(shares))]


def share_out(work: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
    """Call `work` on a share of the items in each thread. The shares are the same in every run.

    They run in turn if BLAS has been limited since we counted, or if the caller is not the main
    thread: BLAS has one setting for the whole process, and only one thread may change it.
    """
    n = max(1, min(count(), len(items)))
    shares = [items[i * len(items) // n : (i + 1) * len(items) // n] for i in range(n)]
    before, is_main = _blas_counts(), threading.get_ident() == threading.main_thread().ident
    if n == 1 or min(before, default=n) < n or not is_main or _in_use.locked():
        return [work(share) for share in shares]
    with _in_use:
        try:
            _give_blas(ones := [1] * len(before))  # else it would wait for threads that are busy
            obeyed = _blas_counts() == ones
            results = _side_by_side(work, shares) if obeyed else list(map(work, shares))
            _give_blas(before)
        except BaseException:  # not `finally`, which Ctrl-C could cut short
            _give_blas(before)
            raise
    return results


if hasattr(os, "register_at_fork"):
    # OpenBLAS ends its threads before a fork, and would wait for ever on one that needs the GIL.
    os.register_at_fork(
        before=_in_use.acquire, after_in_parent=_in_use.release, after_in_child=_in_use.release
    )
    os.register_at_fork(after_in_child=_own_pool.cache_clear)  # a child has no threads of ours
