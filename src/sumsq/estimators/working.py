"""Arithmetic that shows its working, and prints each number with the digits that the next step needs.

>>> sheet = Sheet()
>>> third = sheet.figure(Fraction(1, 3))
>>> gap = sheet.figure(third - sheet.figure(Fraction(333, 1000)))
>>> sheet.settle()
>>> f"{gap.working} = {gap}"
'0.333333333 − 0.333 = 0.000333333'
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from sumsq.messages import Message

DIGITS = 6  # that every number gets
MAX_WHOLE_DIGITS = 15  # before the point, that are all printed, since zeros in their place would mislead
BLANK = "____"  # what a worksheet has in place of an answer

Reading: TypeAlias = Callable[["Figure"], Fraction]


def root(value: Fraction) -> Fraction:
    """The square root of a value's size, to at least 60 digits."""
    return Fraction(math.isqrt(abs(value.numerator) * value.denominator << 400), value.denominator << 200)


OPERATIONS: Mapping[str, Callable[..., Fraction]] = {
    "+": operator.add,
    "−": operator.sub,
    "×": operator.mul,
    "/": operator.truediv,
    "²": lambda value: value * value,
    "√": root,
}


class Working(ABC):
    """An expression. Its text is in the notation of `present.explain.notation`."""

    @abstractmethod
    def value(self, read: Reading) -> Fraction:
        """The expression's value, with each of its figures read by `read`."""

    @abstractmethod
    def figures(self) -> Iterator["Figure"]: ...

    @property
    def truth(self) -> Fraction:
        """The value from the exact figures."""
        return self.value(lambda figure: figure.exact)

    def __add__(self, other: "Working") -> "Working":
        return Operation("+", (self, other))

    def __sub__(self, other: "Working") -> "Working":
        return Operation("−", (self, other))

    def __mul__(self, other: "Working") -> "Working":
        return Operation("×", (self, other))

    def __truediv__(self, other: "Working") -> "Working":
        return Operation("/", (self, other))

    def squared(self) -> "Working":
        return Operation("²", (self,))

    def root(self) -> "Working":
        return Operation("√", (self,))


@dataclass(eq=False)
class Figure(Working):
    """A printed number. Its digits grow while the sheet settles."""

    exact: Fraction
    digits: int = DIGITS
    source: Working | None = None
    is_asked: bool = False  # by a worksheet
    is_given: bool = False  # on a worksheet that leaves out the step that finds it

    def __post_init__(self) -> None:
        if (before := self.rounded(self.exact).adjusted() + 1) <= MAX_WHOLE_DIGITS:
            self.digits = max(self.digits, before)

    @property
    def working(self) -> Working:
        return self.source or self

    def rounded(self, value: Fraction) -> Decimal:
        context = Context(prec=self.digits)
        return context.normalize(context.divide(value.numerator, value.denominator))

    @property
    def printed(self) -> Fraction:
        return Fraction(self.rounded(self.exact))

    @property
    def last_place(self) -> Fraction:
        return Fraction(10) ** (self.rounded(self.exact).adjusted() + 1 - self.digits)

    def value(self, read: Reading) -> Fraction:
        return read(self)

    def figures(self) -> Iterator["Figure"]:
        yield self

    @property
    def is_blank(self) -> bool:
        """Whether it is asked for, or would give away a figure that is."""
        sources = self.source.figures() if self.source and not self.is_given else ()
        return self.is_asked or any(figure.is_blank for figure in sources)

    def __str__(self) -> str:
        if self.is_blank:
            return BLANK
        number = self.rounded(self.exact)
        text = f"{number:f}" if -6 < number.adjusted() < self.digits else f"{number:e}".replace("e+", "e")
        return text.replace("-", "−", number < 0)


@dataclass(frozen=True, eq=False)
class Unknown(Working):
    """A figure that is still written as its symbol."""

    symbol: str
    figure: Figure

    def value(self, read: Reading) -> Fraction:
        return read(self.figure)

    def figures(self) -> Iterator[Figure]:
        yield self.figure

    def __str__(self) -> str:
        return self.symbol


@dataclass(frozen=True, eq=False)
class Operation(Working):
    sign: str
    parts: tuple[Working, ...]

    def value(self, read: Reading) -> Fraction:
        return OPERATIONS[self.sign](*(part.value(read) for part in self.parts))

    def figures(self) -> Iterator[Figure]:
        for part in self.parts:
            yield from part.figures()

    def __str__(self) -> str:
        first, last = str(self.parts[0]), self.parts[-1]
        if self.sign == "×" and isinstance(last, Operation) and last.sign in "+−":
            return f"{first} × ({last})"
        if self.sign == "/":
            return f"{{{first}}}/{{{last}}}"
        if self.sign == "√":
            return f"√{{{first}}}"
        if self.sign == "²":
            return f"({first})²" if first[0] == "−" or "e" in first else f"{first}²"
        second = f"({last})" if str(last)[0] == "−" else str(last)
        return (
            f"{first}·{second}"
            if self.sign == "×" and second[0].isalpha()
            else f"{first} {self.sign} {second}"
        )


Side: TypeAlias = str | Working  # of an equation: a formula, or figures


class TermTable(NamedTuple):
    """Some figures for each of a few terms, under formulas."""

    places: Sequence[int]  # of the terms' columns
    columns: Mapping[str, Sequence[Side]]


# How an estimator explains itself: in sentences from explain.toml, chains of equal sides, and tables.
Step: TypeAlias = Message | tuple[Side, ...] | TermTable
MAX_TABULATED = 12  # terms


@dataclass
class Sheet:
    """The steps of a calculation: each a working, and the figure that it must give."""

    steps: list[tuple[Working, Figure]] = field(default_factory=list)

    def figure(
        self, of: Working | Fraction | float, digits: int = DIGITS, noise: Fraction | int = 0
    ) -> Figure:
        """A number, or a step's result. Up to `noise` it is only the data's rounding, and is shown as 0."""
        exact = of.truth if isinstance(of, Working) else Fraction(of)
        made = Figure(
            exact if abs(exact) > noise else Fraction(0), digits, of if isinstance(of, Working) else None
        )
        if made.source:
            self.check(made.source, made)
        return made

    def check(self, working: Working, result: Figure) -> Working:
        """Add a second working that must give a figure which is already on the sheet."""
        self.steps.append((working, result))
        return working

    def settle(self) -> None:
        """Add digits, each where it helps most, until the printed numbers give every printed result."""
        while wrong := next(
            (working for working, result in reversed(self.steps) if not follows(working, result)), None
        ):
            max(wrong.figures(), key=lambda figure: harm(wrong, figure)).digits += 1


def follows(working: Working, result: Figure) -> bool:
    """Whether a reader who works from the printed figures gets the printed result."""
    from_printed = working.value(lambda figure: figure.printed)
    if not result.exact:
        # It has no last digit, so it must be zero to six places, and beside what it came from.
        largest = max(abs(figure.exact) for figure in working.figures())
        return 10**7 * abs(from_printed - working.truth) <= min(largest, Fraction(1))
    # At a tie, no digits would be enough to round the same way.
    return (
        result.rounded(from_printed) == result.rounded(result.exact)
        or abs(from_printed - working.truth) < result.last_place / 1000
    )


def harm(working: Working, figure: Figure) -> Fraction:
    """What the rounding of one figure does to a result."""
    return abs(working.value(lambda other: other.printed if other is figure else other.exact) - working.truth)
