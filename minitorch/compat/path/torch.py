"""What `import torch` finds under `minitorch run`. It puts minitorch in its own place.

A spawned process inherits `sys.path` but no modules, so it comes by here too.
"""

from minitorch.compat.importer import install

install()
