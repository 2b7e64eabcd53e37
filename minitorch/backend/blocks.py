"""Working on a large array a block of rows at a time.

On the CPU, a block stays in the cache through all the passes over it, and threads share the blocks.
On a GPU, where the cost is launches, all but the very largest arrays are one block.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from minitorch.backend import Array, cpu, cuda, threads


def cut(x: Array, bytes_per_row: int) -> list[slice]:
    """Even slices of the first axis of `x`, of which each thread can get the same number."""
    count = len(x) * bytes_per_row // (cuda if cuda.is_array(x) else cpu).BLOCK_BYTES
    if count > 1 and not cuda.is_array(x):
        count -= count % min(count, threads.count())
    count = max(1, min(count, len(x)))
    return [slice(i * len(x) // count, (i + 1) * len(x) // count) for i in range(count)]


def in_blocks(work: Callable[[slice], Array], x: Array, bytes_per_row: int) -> Array:
    """Call `work` for each block of the rows of `x`, in threads, and add up what it returns."""

    def add_up(parts: Iterable[Array]) -> Array:
        return functools.reduce(lambda total, part: part if total is None else total + part, parts)

    blocks = cut(x, bytes_per_row)
    if len(blocks) == 1 or cuda.is_array(x):
        return add_up(map(work, blocks))
    return add_up(threads.share_out(lambda share: add_up(map(work, share)), blocks))


def elementwise(work: Callable[..., Any], *arrays: Array) -> None:
    """Run in-place arithmetic on arrays of one length, in blocks that stay in the cache."""

    def on_block(block: slice) -> None:
        work(*[x[block] for x in arrays])

    if arrays[0].nbytes < cpu.BLOCK_BYTES:
        work(*arrays)
    else:
        in_blocks(on_block, arrays[0], 2 * arrays[0].nbytes // len(arrays[0]))
