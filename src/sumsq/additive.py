"""How the results of a pass add up: those of earlier rows, plus those of later ones."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from typing import Any, ClassVar, Generic, Protocol, Self, TypeAlias, TypeVar

Name = TypeVar("Name")
Value = TypeVar("Value")
Span: TypeAlias = tuple[float, float]  # the least and the greatest value


def covering(a: Span, b: Span) -> Span:
    return min(a[0], b[0]), max(a[1], b[1])


def joined(ours: tuple[Value, ...], theirs: tuple[Value, ...]) -> tuple[Value, ...]:
    return tuple(dict.fromkeys(ours + theirs))


def merged(
    ours: Mapping[Name, Value], theirs: Mapping[Name, Value], both: Callable[[Value, Value], Value]
) -> dict[Name, Value]:
    return {**ours, **{name: both(ours[name], v) if name in ours else v for name, v in theirs.items()}}


class Addable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Total = TypeVar("Total", bound=Addable)


def added(results: Iterable[Total | None]) -> Total | None:
    """The sum, from left to right, of the results that there are."""
    present = (result for result in results if result is not None)
    first = next(present, None)
    return None if first is None else reduce(operator.add, present, first)


@dataclass(frozen=True, eq=False)
class Additive:
    """A record of totals over some rows, which adds field by field.

    A field adds as `plus` does, unless the class names another way for it in `merge_rules`.
    """

    merge_rules: ClassVar[Mapping[str, Callable[[Any, Any], Any]]] = {}

    def __add__(self, later: Self) -> Self:
        names = (field.name for field in fields(self))
        rules = {name: self.merge_rules.get(name, plus) for name in names}
        return replace(
            self, **{name: rule(getattr(self, name), getattr(later, name)) for name, rule in rules.items()}
        )


@dataclass(frozen=True, eq=False)
class Each(Additive, Generic[Value]):
    """Several totals that are gathered in one pass, and add one by one."""

    totals: Sequence[Value]


def plus(earlier: Any, later: Any) -> Any:
    """Add two totals. Tuples and lists add item by item, mappings key by key, and None adds nothing."""
    if earlier is None or later is None:
        return later if earlier is None else earlier
    if type(earlier) in (tuple, list):
        return tuple(plus(a, b) for a, b in zip(earlier, later, strict=True))
    return merged(earlier, later, plus) if type(earlier) is dict else earlier + later


def unchanged(earlier: Value, later: Value) -> Value:
    """The rule for a setting, which is the same for all rows."""
    return earlier


def by_key(rule: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The rule for a mapping whose values merge by `rule`."""
    return partial(merged, both=rule)
