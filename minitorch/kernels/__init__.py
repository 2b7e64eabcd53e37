"""The fast twins of the plain definitions, on arrays. Speed tricks live here and nowhere else.

A kernel takes its plain definition's arguments, as arrays. It returns the result, and a function
that turns the result's gradient into that of each input that is `needed`. That function must leave
what it reads unchanged, since `retain_graph=True` calls it again.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from minitorch.backend import Array

Needed: TypeAlias = Sequence[bool]
Backward: TypeAlias = Callable[[Array, Needed], Sequence[Array]]
Result: TypeAlias = tuple[Array, Backward]
Kernel: TypeAlias = Callable[..., Result]
