from __future__ import annotations

import minitorch
from collections.abc import Iterable
from collections.abc import Iterator
from minitorch import Tensor
from minitorch import distributed
from minitorch.distributed import ReduceOp
from minitorch.nn.parallel.sync import BUCKET_BYTES
from minitorch.utils.data.samplers import Sampler


class DistributedSampler(Sampler[int]):
    def __iter__(self) -> Iterator[int]:
        n = len(self.dataset)
        order = list(range(n))
        if self.shuffle:
            generator = minitorch.Generator().manual_seed(self.seed + self.epoch)
            order = minitorch.randperm(n, generator=generator).tolist()
        order = [order[i % n] for i in range(self.total_size)]
        yield from order[self.rank :: self.num_replicas]


def _join(tensors: Iterable[Tensor]) -> Tensor:
    return minitorch.cat([x.reshape(-1) for x in tensors])


def _split(flat: Tensor, like: list[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    start = 0
    for x in like:
        yield x, flat[start : start + x.numel()].reshape(x.shape)
        start += x.numel()


def _buckets(tensors: Iterable[Tensor], limit: float) -> Iterator[list[Tensor]]:
    groups = {}
    for x in tensors:
        groups.setdefault((x.dtype, x.device), []).append(x)
    for group in groups.values():
        bucket = []
        for x in group:
            bucket.append(x)
            if sum(each.numel() * each.dtype.itemsize for each in bucket) >= limit:
                yield bucket
                bucket = []
        if bucket:
            yield bucket


def broadcast_tensors(tensors: Iterable[Tensor], bucket_bytes: float = BUCKET_BYTES) -> None:
    for bucket in _buckets(tensors, bucket_bytes):
        flat = _join(bucket)
        distributed.broadcast(flat, src=0)
        for x, part in _split(flat, bucket):
            x.copy_(part)


def sum_gradients(
    parameters: Iterable[Tensor], bucket_bytes: float = BUCKET_BYTES, average: bool = False
) -> None:
    parameters = list(parameters)
    slots = [None] * distributed.get_world_size()
    distributed.all_gather_object(slots, [p.grad is not None for p in parameters])
    used = [p for i, p in enumerate(parameters) if any(has[i] for has in slots)]
    for p in used:
        if p.grad is None:
            p.grad = minitorch.zeros_like(p)
    for bucket in _buckets(used, bucket_bytes):
        flat = _join([p.grad for p in bucket])
        distributed.all_reduce(flat, ReduceOp.SUM)
        for p, part in _split(flat, bucket):
            p.grad = part / len(slots) if average else part
