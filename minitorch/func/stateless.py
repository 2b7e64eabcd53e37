"""`functional_call`: a module as a pure function of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from minitorch._tensor import Tensor
from minitorch.autograd.views import share
from minitorch.nn import Module
from minitorch.ops.copying import FIELDS


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with other tensors in place of its parameters and buffers, given by name.

    The transforms differentiate with respect to a function's arguments, and this makes a model's
    weights into arguments. The module is as it was afterwards. Names that are left out keep their
    own tensors, unless `strict` is set. Tied weights stay tied.

    >>> layer, weights = nn.Linear(2, 1, bias=False), {"weight": minitorch.tensor([[1.0, 10.0]])}
    >>> minitorch.func.functional_call(layer, weights, minitorch.tensor([2.0, 3.0]))
    tensor([32.])
    """
    replacements = _by_tensor(module, _merged(parameter_and_buffer_dicts), tie_weights, strict)
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    # Each Parameter object stays where it is, in whatever container, and only its contents change.
    new = {own: _contents(other) for own, other in replacements.items()}
    old = {own: _contents(own) for own in replacements}
    try:
        _fill(new)
        return module(*args, **kwargs or {})
    finally:
        _fill(old)


def _contents(x: Tensor) -> dict[str, Any]:
    share(x)
    x._current_node()
    return {name: getattr(x, name) for name in FIELDS}


def _fill(contents: dict[Tensor, dict[str, Any]]) -> None:
    for x, fields in contents.items():
        for name, value in fields.items():
            setattr(x, name, value)


def _merged(dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    merged: dict[str, Tensor] = {}
    for each in dicts if isinstance(dicts, Sequence) else [dicts]:
        if not isinstance(each, Mapping):
            raise TypeError(
                "functional_call(): expected a dict of tensors, such as "
                f"dict(model.named_parameters()), not {type(each).__name__}"
            )
        for name, x in each.items():
            if name in merged:
                raise ValueError(f"functional_call(): {name!r} is given twice")
            if not isinstance(x, Tensor):
                raise TypeError(
                    f"functional_call(): {name!r} is a {type(x).__name__}, not a tensor"
                )
            merged[name] = x
    return merged


def _by_tensor(
    module: Module, given: dict[str, Tensor], tie_weights: bool, strict: bool
) -> dict[Tensor, Tensor]:
    """Pair each of the module's tensors with the one that is to take its place."""
    own: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
    own |= module.named_buffers(remove_duplicate=False)
    if unknown := [name for name in given if name not in own]:
        raise RuntimeError(f"functional_call(): the module has no parameter or buffer {unknown}")
    pairs = {own[name]: x for name, x in given.items()}
    for name, x in own.items():
        if strict and x not in pairs:
            raise RuntimeError(f"functional_call(): {name!r} is missing, and strict is set")
        if x in pairs and given.get(name, pairs[x] if tie_weights else None) is not pairs[x]:
            raise ValueError(
                f"functional_call(): {name!r} is tied to another weight, and they cannot be "
                "untied; give one tensor for both"
            )
    return pairs
