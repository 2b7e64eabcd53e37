"""DistributedDataParallel: ranks that start alike and apply the same gradients stay alike."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from minitorch._tensor import Tensor
from minitorch.autograd.hooks import register_post_backward_hook
from minitorch.autograd.modes import is_grad_enabled
from minitorch.nn.module import Module
from minitorch.nn.parallel import sync


class DistributedDataParallel(Module):
    """Wraps a module so that `backward()` leaves each rank with the average of all their gradients.

    It starts from rank 0's parameters and buffers. With `broadcast_buffers`, rank 0's buffers are
    sent again with each average. Gradients travel in buckets of about `bucket_cap_mb`. Unused
    parameters are always found, so `find_unused_parameters` may have either value.
    """

    def __init__(
        self,
        module: Module,
        device_ids: None = None,
        *,
        broadcast_buffers: bool = True,
        bucket_cap_mb: float = 25,
        find_unused_parameters: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(
                f"DistributedDataParallel: expected a Module, not {type(module).__name__}"
            )
        if device_ids is not None:
            raise NotImplementedError(
                "DistributedDataParallel: device_ids is not supported; move the model and its "
                "inputs with .to('cuda'), which is this rank's own GPU"
            )
        if not bucket_cap_mb > 0:
            raise ValueError(f"bucket_cap_mb must be above 0, not {bucket_cap_mb}")
        self.module, self.broadcast_buffers = module, broadcast_buffers
        self._bucket_bytes, self._syncs = bucket_cap_mb * 2**20, True
        sync.broadcast_state(module, self._bucket_bytes)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if is_grad_enabled():
            _wrappers()[self] = self._syncs
        return self.module(*args, **kwargs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let gradients add up on each rank. Put both the forward and the backward pass inside.

        The first pair of passes outside averages all that has gathered.
        """
        before, self._syncs = self._syncs, False
        try:
            yield
        finally:
            self._syncs = before

    def _unwrap(self) -> Module:
        """The module, for one who combines its gradients in another way."""
        _wrappers().pop(self, None)
        return self.module

    def _average(self, leaves: list[Tensor]) -> None:
        params = list(self.parameters())
        if not set(params).isdisjoint(leaves):  # else the backward pass was another model's
            sync.sum_gradients(params, self._bucket_bytes, average=True)
            if self.broadcast_buffers:
                sync.broadcast_tensors(self.buffers(), self._bucket_bytes)


@cache
def _wrappers() -> WeakKeyDictionary[DistributedDataParallel, bool]:
    """The live wrappers that have run, each with whether its last forward pass is to be synced."""
    register_post_backward_hook(_after_backward)
    return WeakKeyDictionary()


def _after_backward(leaves: list[Tensor]) -> None:
    for wrapper, syncs in list(_wrappers().items()):
        if syncs:
            wrapper._average(leaves)
