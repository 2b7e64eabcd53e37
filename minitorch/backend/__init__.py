"""Arrays, and the libraries that compute on them: NumPy on the CPU and CuPy on a GPU.

Nothing here knows about tensors or gradients. The rest of minitorch reaches arrays only through
this package, and mostly through `xp`, so an operation is written once for both libraries.
"""

from typing import Any, TypeAlias

Array: TypeAlias = Any
"""A NumPy array or a CuPy array."""
