"""Numbers by term name."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn, TypeVar, cast, overload

import numpy as np

from sumsq.formula import same_name
from sumsq.messages import Message, SumsqError, printable, quoted, suggestion, width

Value = TypeVar("Value", float, bool)


class ByTerm(dict[str, Value]):
    """A read-only value for each term. As a dict, it is lined up with others by name, in pandas too."""

    __slots__ = ("_names", "_values")
    __array_priority__ = 100  # so that a NumPy number on the left keeps the names too
    _names: tuple[str, ...]
    _values: tuple[Any, ...]

    def __init__(self, names: Sequence[str], values: Iterable[Any]) -> None:
        self._names = tuple(names)
        self._values = tuple(values.tolist() if isinstance(values, np.ndarray) else values)
        super().__init__(zip(self._names, self._values, strict=True))

    def __getitem__(self, name: str | int) -> Value:
        if not isinstance(name, str):
            return cast(Value, self._values[name])
        place = same_name(name, self._names)
        if place is None:
            raise KeyError(
                str(Message("fit.no_term", name=quoted(name), offer=suggestion(name, self._names)))
            )
        return cast(Value, self._values[place])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and same_name(name, self._names) is not None

    def get(self, name: str, default: Any = None) -> Any:
        """The value for a term, or `default` if there is no such term."""
        return self[name] if name in self else default  # noqa: SIM401

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        """Results are read-only, so this is an error."""
        raise TypeError(str(Message("fit.read_only")))

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._values, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._names, self._values)

    def __repr__(self) -> str:
        names = [printable(name) for name in self._names]
        widest = max(map(width, names), default=0)
        return "\n".join(
            f"{n}{' ' * (widest - width(n))}  {v!r}" for n, v in zip(names, self._values, strict=True)
        )

    def _with(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        """Apply an operation with a number, an array, or another mapping by name.

        A term that one lacks is NaN.
        """
        names, ours = self._names, np.asarray(self)
        if isinstance(other, Mapping):
            names = tuple({**self, **other})
            gap = False if ours.dtype == bool else math.nan
            ours, other = (
                np.array([side.get(name, gap) for name in names]) for side in (dict(self), dict(other))
            )
        with np.errstate(all="ignore"):
            result = operation(ours, np.asarray(other))
        if result.shape != ours.shape:
            return result
        return Flags(names, result) if result.dtype == bool else Estimates(names, result)


def _forward(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._with(other, operation)


def _reflected(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._with(other, lambda ours, theirs: operation(theirs, ours))


class Flags(ByTerm[bool]):
    """True or false for each term, as `fit.p < 0.05` gives. They combine with `&`, `|` and `~`."""

    __slots__ = ()
    __and__ = __rand__ = _forward(operator.and_)
    __or__ = __ror__ = _forward(operator.or_)

    def __invert__(self) -> "Flags":
        return Flags(self._names, ~np.asarray(self))

    def __bool__(self) -> NoReturn:
        raise SumsqError.of("fit.many_truths")

    def any(self) -> bool:
        """Whether it holds for some term."""
        return any(self._values)

    def all(self) -> bool:
        """Whether it holds for every term."""
        return all(self._values)


class Estimates(ByTerm[float]):
    """One number for each term, read-only. `numpy.asarray` gives them in order; an aliased term's is NaN.

    Arithmetic and comparison go term by term, and `==` between two of them asks whether all agree.

    >>> coef, se = Estimates(["a", "b"], [3.0, 1.0]), Estimates(["a", "b"], [0.5, 2.0])
    >>> dict(coef / se), dict(coef[abs(coef) > 2 * se])
    ({'a': 6.0, 'b': 0.5}, {'a': 3.0})
    """

    __slots__ = ()
    __add__, __radd__ = _forward(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _forward(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _forward(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _forward(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _forward(operator.pow), _reflected(operator.pow)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)

    @overload
    def __getitem__(self, name: str | int) -> float: ...
    @overload
    def __getitem__(self, name: Flags) -> "Estimates": ...
    def __getitem__(self, name: str | int | Flags) -> "float | Estimates":
        if isinstance(name, Flags):
            chosen = {term: value for term, value in self.items() if name.get(term)}
            return Estimates(list(chosen), chosen.values())
        return super().__getitem__(name)

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, Mapping):
            return self._with(other, operator.eq) if isinstance(other, Real) else NotImplemented
        return self.keys() == other.keys() and all(
            v == other[n] or (v != v and other[n] != other[n]) for n, v in self.items()
        )

    def __ne__(self, other: object) -> Any:
        return self._with(other, operator.ne) if isinstance(other, Real) else not self == other

    def __matmul__(self, other: Any) -> Any:
        return np.asarray(self) @ np.asarray(other)

    def __rmatmul__(self, other: Any) -> Any:
        return np.asarray(other) @ np.asarray(self)

    def __neg__(self) -> "Estimates":
        return Estimates(self._names, -np.asarray(self))

    def __abs__(self) -> "Estimates":
        return Estimates(self._names, np.abs(np.asarray(self)))

    def __round__(self, digits: int = 0) -> "Estimates":
        return Estimates(self._names, (round(value, digits) for value in self._values))
