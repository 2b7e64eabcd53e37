"""Random arrays on any device, from one stream of state that lives on the CPU.

CuPy's generators cannot be saved. So a draw on a GPU uses a new one, seeded from the CPU's stream,
and restoring that stream restores the draws on every device.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from minitorch.backend import Array, devices
from minitorch.backend.dtypes import dtype, float16, float64


class Stream:
    """A PCG64 stream, whose state is 37 bytes."""

    def __init__(self, seed: int) -> None:
        self.host = np.random.Generator(np.random.PCG64(seed))

    def get_state(self) -> bytes:
        state = self.host.bit_generator.state
        fields = (*state["state"].values(), state["uinteger"], state["has_uint32"])
        return b"".join(map(int.to_bytes, fields, (16, 16, 4, 1)))

    def set_state(self, data: bytes) -> None:
        self.host.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": int.from_bytes(data[:16]), "inc": int.from_bytes(data[16:32])},
            "uinteger": int.from_bytes(data[32:36]),
            "has_uint32": data[36],
        }

    def draw(self, method: str, shape: Sequence[int], type: dtype, place: devices.device) -> Array:
        """Draw from "random", which is uniform on [0, 1), or from "standard_normal"."""
        with devices.library_on(place) as library:
            source = self.host
            if place is not devices.CPU:
                # Philox only counts, so seeding it is cheap. CuPy's default has to skip ahead.
                bits = library.random.Philox4x3210(int(self.host.integers(2**63)))
                source = library.random.Generator(bits)
            values = getattr(source, method)(
                tuple(shape), "float64" if type is float64 else "float32"
            )
            if method == "random" and (type is float16 or place is not devices.CPU):
                # Rounding to float16 can give 1, and so can CUDA's generator.
                below_one = 1 - float(np.finfo(type._numpy).epsneg)
                values = library.asarray(library.minimum(values, below_one))
            return values.astype(type._numpy, copy=False)
