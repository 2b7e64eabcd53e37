"""Random arrays on any device, from state that lives on the CPU.

CuPy's generators cannot be saved. So each draw on a GPU uses a new one, made from a seed and the
number of draws so far, and restoring those two numbers restores the draws.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from minitorch.backend import Array, devices
from minitorch.backend.dtypes import dtype, float64

STATE_SIZES = (45, 61)  # in bytes; the GPUs' part is left out for as long as it is untouched


class Stream:
    """A PCG64 stream for the CPU, and a count of the draws on the GPUs."""

    def __init__(self, seed: int) -> None:
        self.seed, self.host = seed, np.random.Generator(np.random.PCG64(seed))
        self.gpu_seed, self.gpu_draws = seed, 0

    def get_state(self) -> bytes:
        pcg = self.host.bit_generator.state
        fields = [self.seed, *pcg["state"].values(), pcg["uinteger"], pcg["has_uint32"]]
        if (self.gpu_seed, self.gpu_draws) != (self.seed, 0):
            fields += [self.gpu_seed, self.gpu_draws]
        return b"".join(map(int.to_bytes, fields, (8, 16, 16, 4, 1, 8, 8)))

    def set_state(self, data: bytes) -> None:
        self.host.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": int.from_bytes(data[8:24]), "inc": int.from_bytes(data[24:40])},
            "uinteger": int.from_bytes(data[40:44]),
            "has_uint32": data[44],
        }
        self.seed, self.gpu_draws = int.from_bytes(data[:8]), int.from_bytes(data[53:])
        self.gpu_seed = int.from_bytes(data[45:53] or data[:8])

    def _next_gpu_seed(self) -> int:
        self.gpu_draws += 1
        return self.gpu_draws << 64 | self.gpu_seed

    def for_integers(self, place: devices.device) -> np.random.Generator:
        """Integers and permutations are drawn on the CPU, wherever they are going."""
        return self.host if place is devices.CPU else np.random.default_rng(self._next_gpu_seed())

    def draw(self, method: str, shape: Sequence[int], type: dtype, place: devices.device) -> Array:
        """Draw from "random", which is uniform on [0, 1), or from "standard_normal"."""
        with devices.library_on(place) as library:
            source = self.host
            if place is not devices.CPU:
                # Philox only counts, so seeding it is cheap. CuPy's default has to skip ahead.
                bits = library.random.Philox4x3210(self._next_gpu_seed())
                source = library.random.Generator(bits)
            values = getattr(source, method)(
                tuple(shape), "float64" if type is float64 else "float32"
            )
            if method == "random" and (type.is_low_precision or place is not devices.CPU):
                # Rounding to half precision can give 1, and so can CUDA's generator.
                below_one = 1 - float(np.finfo(type._numpy).epsneg)
                values = library.asarray(library.minimum(values, below_one))
            return values.astype(type._numpy, copy=False)
