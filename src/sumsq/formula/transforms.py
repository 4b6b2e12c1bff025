"""`scale`, `center`, `ns`, `bs` and `cut`: what a call says, and what it leaves to be learned from the rows.

A transform `is_settled` once it has all its numbers. `knowing` gives it those that were learned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from sumsq.columns import Floats, Labels
from sumsq.formula.arguments import TRUTHS, count, flag, items, matched, number, numbers
from sumsq.formula.splines import Spline
from sumsq.formula.syntax import Mistake, Node, written
from sumsq.messages import Message, quoted

MAX_COLUMNS = 200  # of a spline
HIGHEST_DEGREE = 10
MAX_BINS = 2000
# The level of a row beyond the range that a cut has learned. No row that is fitted may have it.
BEYOND = "(beyond the learned range)"


@dataclass(frozen=True)
class Scaling:
    """(x − centre) / spread."""

    centre: Fraction | None
    spread: Fraction | None

    @property
    def is_settled(self) -> bool:
        return self.centre is not None and self.spread is not None

    def knowing(self, learned: Sequence[Fraction]) -> "Scaling":
        return Scaling(*learned)

    def values(self, high: Floats, low: Floats | None) -> Floats:
        """Scale x = high + low, losing nothing to a centre far from zero."""
        assert self.centre is not None
        assert self.spread
        rest = float(self.centre - Fraction(float(self.centre)))
        return ((high - float(self.centre)) + ((0 if low is None else low) - rest)) / float(self.spread)


@dataclass(frozen=True)
class Bins:
    """Intervals as the levels of a category. A value in none of them is missing."""

    count: int
    breaks: tuple[float, ...] | None
    right: bool  # whether an interval holds its right end, rather than its left
    include_lowest: bool  # whether the outermost holds both
    names: tuple[str, ...] | None
    digits: int
    is_learned: bool = False

    @property
    def is_settled(self) -> bool:
        return self.breaks is not None

    def knowing(self, learned: Sequence[Fraction]) -> "Bins":
        """Equal intervals over a range, with its ends moved out by a thousandth of it."""
        low, high = map(float, learned)
        inner = (low + i * ((high - low) / self.count) for i in range(1, self.count))
        return replace(
            self, breaks=(low - (high - low) / 1000, *inner, high + (high - low) / 1000), is_learned=True
        )

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The names of the intervals, with as many digits as tell their ends apart."""
        if self.names:
            return self.names
        for digits in range(self.digits, 18):
            ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in self.breaks or ()]
            if len(set(ends)) == len(ends):
                break
        levels = [f"({a},{b}]" if self.right else f"[{a},{b})" for a, b in pairwise(ends)]
        if self.include_lowest and self.right:
            levels[0] = f"[{levels[0][1:]}"
        elif self.include_lowest:
            levels[-1] = f"{levels[-1][:-1]}]"
        return tuple(levels)

    def labels(self, x: Floats, fitting: bool = False) -> Labels:
        """The interval of each value. In a fit, a value beyond a learned range gets a level of its own."""
        assert self.breaks
        codes = np.searchsorted(self.breaks, x, "left" if self.right else "right") - 1
        if self.include_lowest:
            codes[x == self.breaks[0]], codes[x == self.breaks[-1]] = 0, self.count - 1
        codes[codes == self.count] = -1
        if fitting and self.is_learned and (codes < 0).any():
            return Labels(codes % (self.count + 1), (*self.levels, BEYOND), declared=True)
        return Labels(codes, self.levels, declared=True)


Transform: TypeAlias = Scaling | Spline | Bins


def transform(call: Node) -> Transform:
    """What a call says. Its first argument is the variable."""
    if not call.children or call.children[0].kind == "keyword":
        raise Mistake(call, Message("formula.variable_first", function=call.text))
    settings = replace(call, children=call.children[1:])
    if call.text in ("scale", "center"):
        return _scaling(settings)
    return _bins(settings) if call.text == "cut" else _spline(settings)


def _scaling(call: Node) -> Scaling:
    """Read the settings of `scale` or `center`. One that is None is to be learned."""

    def setting(node: Node | None, neutral: int) -> Fraction | None:
        if node is None or node.text in TRUTHS:
            return None if flag(node, True) else Fraction(neutral)
        return Fraction(number(node))

    given = matched(call, ("center", "scale") if call.text == "scale" else ("center",))
    spread = setting(given.get("scale"), 1) if call.text == "scale" else Fraction(1)
    if spread == 0:
        raise Mistake(given["scale"], Message("formula.zero_scale"))
    return Scaling(setting(given.get("center"), 0), spread)


def _spline(call: Node) -> Spline:
    """Read the settings of `ns` or `bs`, as R does."""
    natural = call.text == "ns"
    parameters = ("df", "knots", *(() if natural else ("degree",)), "intercept", "Boundary.knots")
    given = matched(call, parameters, {"include_intercept": "intercept"})
    degree = count(given["degree"], "degree", 1, HIGHEST_DEGREE) if "degree" in given else 3
    spline = Spline(natural, degree, flag(given.get("intercept")), 0, (), None)
    least = spline.size
    if "knots" in given:
        knots = tuple(map(Fraction, numbers(given["knots"])))
        spline = replace(spline, count=len(knots), knots=knots)
    if "df" in given:
        df = count(given["df"], "df", least, MAX_COLUMNS)
        if "knots" not in given and df > least:
            spline = replace(spline, count=df - least, knots=None)
        if df != spline.size:
            raise Mistake(given["df"], Message("formula.df_and_knots", df=spline.size))
    if spline.size > MAX_COLUMNS:
        raise Mistake(
            given["knots"], Message("formula.wanted_count", name="df", least=least, most=MAX_COLUMNS)
        )
    if "Boundary.knots" in given:
        spline = replace(spline, boundary=tuple(map(Fraction, numbers(given["Boundary.knots"]))))
        if len(spline.boundary or ()) != 2:
            raise Mistake(given["Boundary.knots"], Message("formula.two_boundaries"))
    if not spline.is_sound:
        raise Mistake(call, Message("formula.unsound_knots", most=degree))
    return spline


def _bins(call: Node) -> Bins:
    """Read the settings of `cut`, as R does."""
    given = matched(call, ("breaks", "labels", "include.lowest", "right", "dig.lab"), {"bins": "breaks"})
    breaks = numbers(given["breaks"], finite=False) if "breaks" in given else []
    if not breaks or len(set(breaks)) < len(breaks):
        raise Mistake(given.get("breaks", call), Message("formula.breaks"))
    size = len(breaks) - 1 or count(items(given["breaks"])[0], "breaks", 2, MAX_BINS)
    names = None
    if "labels" in given:
        members = items(given["labels"])
        written = (member for member in members if member.kind in ("text", "number"))
        names = tuple(
            label.text[1:-1] if label.kind == "text" else f"{number(label):.15g}" for label in written
        )
        if not len(set(names)) == len(members) == size:
            raise Mistake(given["labels"], Message("formula.bin_labels", count=size))
    return Bins(
        size,
        tuple(breaks) if len(breaks) > 1 else None,
        flag(given.get("right"), True),
        flag(given.get("include.lowest")),
        names,
        count(given["dig.lab"], "dig.lab", 1, 17) if "dig.lab" in given else 3,
    )


def lesson(call: Node, name: Callable[[str], str]) -> Message | None:
    """A note on what a call has learned. The levels of a cut say that themselves."""

    def shown(*values: Fraction) -> str:
        return ", ".join(f"{float(value):.10g}" for value in values[:12]) + (", …" if values[12:] else "")

    learned, term = call.value, quoted(written(call, name))
    if isinstance(learned, Scaling) and learned.centre is not None and learned.spread is not None:
        facts = {"centre": shown(learned.centre), "spread": shown(learned.spread)}
        key = "centre" if learned.spread == 1 else "scale" if learned.centre else "spread"
        return Message(f"formula.learned_{key}", term=term, **facts)
    if isinstance(learned, Spline) and learned.boundary:
        ends = dict(zip(("low", "high"), map(shown, learned.boundary), strict=True))
        if not learned.knots:
            return Message("formula.learned_ends", term=term, **ends)
        return Message("formula.learned_knots", term=term, knots=shown(*learned.knots), **ends)
    return None
