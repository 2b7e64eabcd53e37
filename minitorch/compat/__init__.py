"""Running scripts and notebooks that were written for PyTorch, as `minitorch run` does.

`install` and `runner.py` put `path/` on the search path, so that `import torch` finds
`path/torch.py`, which hands over to `importer.py`. `notebooks.py` and `ranks.py` start the
processes for a notebook and for a distributed script. The other files hold what PyTorch has and
minitorch does not need. None of that takes effect until something imports `torch`.
"""

import importlib
import sys
from pathlib import Path

__all__ = ["install", "load_ipython_extension"]

_PATH = str(Path(__file__).parent / "path")


def install() -> None:
    """Make `import torch` and `import torchvision` mean minitorch, for the rest of this process.

    Call it before anything imports PyTorch. Calling it again does nothing.
    """
    loaded = sys.modules.get("torch")
    if loaded is not None and "+minitorch" not in getattr(loaded, "__version__", ""):
        raise RuntimeError(
            "PyTorch is already imported, and cannot be replaced. In a notebook, restart the "
            "kernel and run %load_ext minitorch first; in a script, call "
            "minitorch.compat.install() before any import of torch."
        )
    if _PATH not in sys.path:  # a process that multiprocessing spawns inherits this list
        sys.path.insert(0, _PATH)
    importlib.import_module("torch")


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext minitorch` calls in IPython or a notebook. It is the same as `install()`."""
    install()
