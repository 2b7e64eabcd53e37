"""Running scripts that were written for PyTorch. This is what `minitorch run` is made of.

`runner.py` puts `path/` on the search path, so that `import torch` finds `path/torch.py`, which
hands over to `importer.py`. The other files hold what PyTorch has and minitorch does not need.
None of it takes effect until a script imports `torch`.
"""
