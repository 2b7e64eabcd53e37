"""Lists of users' callbacks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

_keys = itertools.count()


class Hooks:
    """Callbacks, in the order that they were added. One may remove itself while they run."""

    def __init__(self) -> None:
        self._by_key: dict[int, Callable[..., Any]] = {}

    def add(self, hook: Callable[..., Any]) -> RemovableHandle:
        if not callable(hook):
            raise TypeError(f"a hook must be a function, not {type(hook).__name__}")
        while (key := next(_keys)) in self._by_key:  # an unpickled list has keys of its own
            pass
        self._by_key[key] = hook
        return RemovableHandle(self, key)

    def __iter__(self) -> Iterator[Callable[..., Any]]:
        return iter(list(self._by_key.values()))

    def __len__(self) -> int:
        return len(self._by_key)


class RemovableHandle:
    """Removes a hook, through `handle.remove()` or at the end of `with handle:`."""

    def __init__(self, hooks: Hooks, key: int) -> None:
        self._hooks, self._key = hooks, key

    def remove(self) -> None:
        self._hooks._by_key.pop(self._key, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()
