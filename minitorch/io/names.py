"""Rules that turn the names in someone else's file into the names in your model."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from minitorch._tensor import Tensor

__all__ = ["NameMapping", "ignore_suffix", "rename", "rewrite"]

Transform: TypeAlias = Callable[[Tensor], Tensor]


@dataclass(frozen=True, repr=False)
class Rule:
    """What `rename`, `rewrite` and `ignore_suffix` return."""

    call: str  # how the user wrote it
    pattern: re.Pattern[str]
    template: str | None  # None drops the name
    transform: Transform | None = None

    def __post_init__(self) -> None:
        if self.transform is not None and not callable(self.transform):
            raise TypeError(f"{self}: transform must be a function of a tensor")

    def __repr__(self) -> str:
        return self.call


def rename(old: str, new: str, transform: Transform | None = None) -> Rule:
    """Load the tensor whose whole name is `old` as `new`, after passing it through `transform`."""
    call = f"rename({old!r}, {new!r})"
    if _captures(old, call) or _captures(new, call):
        raise ValueError(f"{call}: only rewrite() takes captures")
    return Rule(call, re.compile(re.escape(old)), new, transform)


def rewrite(pattern: str, template: str, transform: Transform | None = None) -> Rule:
    """`rename`, for a family of names: `rewrite("encoder.layer.{n}.weight", "layers.{n}.weight")`.

    A capture such as `{n}` stands for one whole segment, which is the text between two dots.
    """
    call = f"rewrite({pattern!r}, {template!r})"
    captures = _captures(pattern, call)
    if len(set(captures)) < len(captures):
        raise ValueError(f"{call}: each capture in the pattern needs a name of its own")
    if unknown := set(_captures(template, call)) - set(captures):
        raise ValueError(f"{call}: the pattern does not capture {', '.join(sorted(unknown))}")
    segments = [
        f"(?P<{segment[1:-1]}>[^.]+)" if segment in captures else re.escape(segment)
        for segment in pattern.split(".")
    ]
    return Rule(call, re.compile(r"\.".join(segments)), template, transform)


def ignore_suffix(suffix: str) -> Rule:
    """Drop the names that end in these whole segments: "attn.bias" leaves "c_attn.bias" alone."""
    call = f"ignore_suffix({suffix!r})"
    if _captures(suffix, call):
        raise ValueError(f"{call}: only rewrite() takes captures")
    return Rule(call, re.compile(rf"(.*\.)?{re.escape(suffix)}"), None)


def _captures(name: str, call: str) -> list[str]:
    """The segments of a name that are captures, once the name is known to be well formed."""
    if not isinstance(name, str):
        raise TypeError(f"{call}: a name must be a string, not {type(name).__name__}")
    if "" in name.split("."):
        raise ValueError(f"{call}: a name cannot be empty, or have a dot at an end or two in a row")
    captures = [segment for segment in name.split(".") if set(segment) & set("{}*")]
    for segment in captures:
        if not (segment[0] + segment[-1] == "{}" and segment[1:-1].isidentifier()):
            raise ValueError(f"{call}: a capture is a whole segment such as {{n}}, not {segment!r}")
    return captures


class Route(NamedTuple):
    """Where one of the model's tensors comes from."""

    origin: str
    transform: Transform | None = None


@dataclass
class Routing:
    """What a mapping makes of the names in a source."""

    routes: dict[str, Route] = field(default_factory=dict)  # by the name in the model
    ignored: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


class NameMapping:
    """A set of rules, for the `mapping=` of `load_into`.

    They have no order, and each sees only the name in the source, never another's result. A name
    that no rule matches is kept. One that matches two, or two with one target, is an error.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules) if isinstance(rules, Iterable) else (None,)
        if not all(isinstance(rule, Rule) for rule in self._rules):
            raise TypeError(
                "NameMapping(): expected a list of rules from rename(), rewrite() and "
                f"ignore_suffix(), not {rules!r:.60}"
            )

    def _route(self, names: Iterable[str]) -> Routing:
        routing, arrivals = Routing(), defaultdict(list)
        for name in names:
            matches = [(rule, m) for rule in self._rules if (m := rule.pattern.fullmatch(name))]
            match matches:
                case []:
                    arrivals[name].append(Route(name))
                case [(Rule(template=str(template), transform=transform), found)]:
                    arrivals[template.format_map(found.groupdict())].append(Route(name, transform))
                case [_]:
                    routing.ignored.append(name)
                case _:
                    rules = " and ".join(rule.call for rule, _ in matches)
                    routing.conflicts.append(f"{name} matches more than one rule: {rules}")
        for target, routes in arrivals.items():
            routing.routes[target] = routes[0]
            if len(routes) > 1:
                origins = " and ".join(route.origin for route in routes)
                routing.conflicts.append(f"{origins} are all mapped to {target}")
        return routing

    def __repr__(self) -> str:
        return f"NameMapping({list(self._rules)})"
