"""Where things used to be, so that old programs, pickles and course workspaces keep working.

Nothing in minitorch uses these names, and nobody who reads the source needs this file. An old name
costs nothing until it is asked for. When you move or rename something that was released, add it
to `OLD_NAMES`.
"""

from __future__ import annotations

import functools
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Paths are relative to `minitorch`. An entry has one of three forms:
#   "module": "module module ..."             names that left a module are in one of these
#   "module:name": "module:name"              a name was changed
#   "module:Class.attribute": "attribute"     an attribute was renamed
OLD_NAMES = {
    # The core
    "autograd.aliasing": "autograd.in_place autograd.views",
    "autograd.clues": "autograd.debug",
    "autograd.engine": "autograd.api autograd.hooks",
    "autograd.engine:_backward_order": "autograd.engine:reverse_topological_order",
    "autograd.engine:_fit": "autograd.engine:match_node",
    "autograd.engine:_refuse_nan": "autograd.anomaly:refuse_nan",
    "autograd.engine:_run_hooks": "autograd.hooks:run_on_gradient",
    "autograd.node": "_tensor autograd.gradients",
    "autograd.node:Node.filled": "full_like_output",
    "autograd.node:Node.keeper": "grad_owner",
    "autograd.node:Node.number": "sequence_number",
    "autograd.node:Pieces": "autograd.gradients:SliceGrad",
    "autograd.twin": "autograd.fused",
    "autograd.twin:Twin": "autograd.fused:FusedNode",
    "ops.arithmetic": "ops.trigonometry",
    "ops.casting": "autograd.precision",
    "ops.checks": "_checks ops.dispatch",
    "ops.conveniences": "ops.legacy ops.casting ops.shapes",
    "ops.creation": "ops.legacy",
    "ops.exponential": "ops.hyperbolic ops.special",
    "ops.extras": "ops.creation ops.gathering ops.linalg ops.norms ops.piecewise ops.products "
    "ops.rearranging ops.reductions ops.shapes ops.sorting ops.counting ops.diagonals ops.scans "
    "ops.scattering",
    "ops.gathering": "ops.scattering",
    "ops.grouping:GroupMax": "ops.scattering:ScatterMax",
    "ops.indexing": "ops.gathering ops.scattering",
    "ops.linalg": "ops.decompositions ops.norms",
    "ops.methods": "_methods",
    "ops.rearranging": "ops.diagonals ops.repeating",
    "ops.reductions": "ops.scans ops.statistics",
    "ops.shapes": "_size",
    "ops.sorting": "ops.counting",
    # The functions of nn
    "nn.functional.activations": "nn.activation",
    "nn.functional.attention": "nn.attention",
    "nn.functional.classification": "nn.classification",
    "nn.functional.conv": "nn.conv",
    "nn.functional.distances": "nn.distance",
    "nn.functional.extras": "nn.activation nn.resizing",
    "nn.functional.losses": "nn.loss nn.margin",
    "nn.functional.noise": "nn.dropout",
    "nn.functional.norms": "nn.norm",
    "nn.functional.padding": "nn.padding nn.patches nn.windows",
    "nn.functional.pooling": "nn.pooling nn.adaptive_pooling",
    "nn.functional.recurrent": "nn.recurrent",
    "nn.functional.resizing": "nn.resizing",
    "nn.functional.weights": "nn.linear nn.embedding",
    "nn.windows": "nn.patches",
    # The layers of nn. Pickled models name these paths.
    "nn.layers": "",
    "nn.layers.activations": "nn.activation",
    "nn.layers.attention": "nn.attention",
    "nn.layers.base": "nn.layer",
    "nn.layers.containers": "nn.containers",
    "nn.layers.conv": "nn.conv",
    "nn.layers.extras": "nn.lazy nn.padding nn.resizing nn.distance",
    "nn.layers.linear": "nn.linear nn.embedding",
    "nn.layers.losses": "nn.loss nn.classification nn.margin",
    "nn.layers.norms": "nn.norm",
    "nn.layers.pooling": "nn.pooling nn.adaptive_pooling",
    "nn.layers.recurrent": "nn.recurrent",
    "nn.layers.simple": "nn.dropout nn.reshaping nn.resizing",
    "nn.layers.transformer": "nn.transformer",
    "nn.loss": "nn.margin",
    "nn.pooling": "nn.adaptive_pooling",
    "compat.precision": "amp backend.dtypes",
    # The Trainer
    "train.batches:Denominator": "train._old_pickles:Denominator",
    "train.callbacks:Callbacks": "train.callbacks:CallbackList",
    "train.progress": "train.logs",
    "train.resume": "train.checkpoints",
    "train.schedule": "train.callbacks",
    "train.scores:Tally": "train.scores:RunningScores",
    "train.triggers": "train.callbacks",
    # The optimizers
    "optim.rules": "optim.sgd optim.adam optim.adaptive",
    "optim.rules:_average": "optim.update_rule:moving_average",
    "optim.rules:_with_decay": "optim.update_rule:with_weight_decay",
}

_MODULES = {key.partition(":")[0] for key in OLD_NAMES}
_WATCHED = _MODULES | {path.rpartition(".")[0] for path in _MODULES}  # and their packages


def _import(path: str) -> ModuleType:
    return importlib.import_module(f"minitorch.{path}")


def _look_up(path: str, name: str) -> Any:
    """The `__getattr__` of the module `path`, which Python calls for a name that it lacks."""
    if renamed := OLD_NAMES.get(f"{path}:{name}"):
        home, _, new_name = renamed.partition(":")
        return getattr(_import(home), new_name)
    if f"{path}.{name}" in _MODULES:
        return _import(f"{path}.{name}")
    homes = OLD_NAMES.get(path, "").split()
    if name == "__all__" and not hasattr(_import(path), "__file__"):
        return [each for home in homes for each in getattr(_import(home), "__all__", ())]
    for home in () if name.startswith("__") else homes:
        if name in vars(_import(home)):
            return getattr(_import(home), name)
    raise AttributeError(f"module 'minitorch.{path}' has no attribute {name!r}")


def _watch(module: ModuleType) -> None:
    path = module.__name__.removeprefix("minitorch.")
    vars(module)["__getattr__"] = functools.partial(_look_up, path)


class _Finder:
    """Gives a `__getattr__` to each module of the table, as it is imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("minitorch.") or name.removeprefix("minitorch.") not in _WATCHED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:  # the module is gone, so an empty one stands in
            spec = ModuleSpec(name, None, is_package=True)
        spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, original: Any) -> None:
        self.original = original

    def create_module(self, spec: ModuleSpec) -> None:
        """None asks for an ordinary module."""

    def exec_module(self, module: Any) -> None:
        _watch(module)
        if self.original:
            module.__loader__ = module.__spec__.loader = self.original
            self.original.exec_module(module)


def _alias(attribute: str) -> property:
    return property(
        lambda self: getattr(self, attribute), lambda self, value: setattr(self, attribute, value)
    )


def install() -> None:
    """Make the old names work. `import minitorch` calls this, once it has loaded the core."""
    sys.meta_path.insert(0, _Finder())
    for path in _WATCHED:
        if module := sys.modules.get(f"minitorch.{path}"):
            _watch(module)
    for key, new_name in OLD_NAMES.items():
        path, _, name = key.partition(":")
        if "." in name:
            owner, old_name = name.split(".")
            setattr(getattr(_import(path), owner), old_name, _alias(new_name))
