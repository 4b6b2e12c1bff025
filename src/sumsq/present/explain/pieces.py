"""One factor of a term, in words: a step in it, where it is zero, and the columns that it rests on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from sumsq.columns import UNIT
from sumsq.estimators.result import Result
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Piece, form
from sumsq.formula.splines import Spline
from sumsq.formula.syntax import CONDITIONS, Node, written
from sumsq.formula.transforms import Scaling
from sumsq.messages import Catalogue, figure, quoted
from sumsq.present.numbers import resolving, separated
from sumsq.regression.logarithms import LOGARITHMS

MAX_LISTED = 4
LEAST_SPREAD, MOST_SPREAD = 0.3, 50  # the standard deviations for which a step of 1 is natural
TIME_STEPS = {"year": 365.25, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}  # in days


def is_condition(piece: Piece) -> bool:
    return not piece.is_category and (piece.node.bare.kind in CONDITIONS or piece.node.bare.calls("is.na"))


def is_spline(piece: Piece) -> bool:
    return piece.node.kind == "basis"


@dataclass(frozen=True)
class Phrases:
    say: Catalogue
    result: Result

    def named(self, node: Node, shift: float = 0) -> str:
        """An expression as the user would write it, in quotes."""
        bound = self.result.design.bound
        text = written(node, lambda name: bound[name].column)
        return quoted(f"1 + {text}" if shift else text)

    def step(self, piece: Piece) -> tuple[str, float]:
        """A change in a number that suits its spread, and how many units of the piece that is."""
        say, node = self.say, piece.node.bare
        if is_condition(piece):
            return say("step_true", name=self.named(node)), 1
        if node.calls(*LOGARITHMS):
            log = LOGARITHMS[node.text]
            name = self.named(node.children[0], log.shift)
            return say("step_percent", name=name), math.log(1.01) / log.base
        if isinstance(node.value, Scaling) and node.value.spread and self._kind(node.children[0]) == "number":
            key = "step_deviation" if node.text == "scale" and len(node.children) == 1 else "step_number"
            return say(key, name=self.named(node.children[0]), size=figure(rounded(node.value.spread), 4)), 1
        kind, name, spread = self._kind(node), quoted(piece.name), self._spread(piece)
        if kind in ("date", "duration"):
            unit = next((unit for unit, days in TIME_STEPS.items() if not spread < days), "second")
            unit = unit if math.isfinite(spread) else "day"
            return say(f"step_{kind}", name=name, unit=say(f"unit_{unit}")), TIME_STEPS[unit]
        is_one = (
            not (0 < spread < math.inf)
            or LEAST_SPREAD <= spread < MOST_SPREAD
            or (spread < 1 and self._counts(piece))
        )
        size = 1.0 if is_one else 10.0 ** math.floor(math.log10(spread))
        return say("step_number", name=name, size=separated(figure(size))), size

    def _spread(self, piece: Piece) -> float:
        """The standard deviation of a number, or NaN if the sums do not hold it."""
        sums, column = self.result.problem.statistics.sums, form(piece.polynomial or {})
        if not column.keys() <= {*sums.left}:
            return math.nan
        weight, total, _, squares = sums.between([UNIT, column]).fractions()
        return rounded_root(max(squares * weight - total**2, Fraction(0)), weight**2)

    def _counts(self, piece: Piece) -> bool:
        """Whether a number runs between whole ones, as one of 0 and 1 does."""
        spans = self.result.problem.statistics.spans
        return all(
            end % 1 == 0 for monomial in piece.polynomial or {} for name in monomial for end in spans[name]
        )

    def reference(self, piece: Piece) -> str:
        return quoted(self.result.problem.levels[piece.name][0])

    def zero(self, piece: Piece) -> str:
        """The clause that says where a piece adds nothing."""
        node = piece.node.bare
        if piece.is_category:
            return self.say("is", name=quoted(piece.name), value=self.reference(piece))
        if is_condition(piece):
            return self.say("is_false", name=self.named(node))
        if origin := self._origin(piece):
            inner, at, spread = origin
            value = figure(rounded(at), resolving(rounded(at), rounded(spread), 6))
            return self.say("is", name=self.named(inner), value=value)
        return self.say(
            "is", name=quoted(piece.name), value="1970-01-01" if self._kind(node) == "date" else 0
        )

    def _origin(self, piece: Piece) -> tuple[Node, Fraction, Fraction] | None:
        """For `scale` or a spline: its argument, the value of that at which it is 0, and a size to go by."""
        call = piece.node.children[0] if is_spline(piece) else piece.node.bare
        learned = call.value
        if call.kind != "call" or learned is None or self._kind(call.children[0]) != "number":
            return None
        if isinstance(learned, Scaling) and learned.centre is not None and learned.spread:
            return call.children[0], learned.centre, learned.spread
        if isinstance(learned, Spline) and learned.boundary and not learned.intercept:
            return call.children[0], learned.boundary[0], learned.boundary[1] - learned.boundary[0]
        return None

    def zeros(self, pieces: Sequence[Piece]) -> str:
        clauses = list(dict.fromkeys(map(self.zero, pieces)))
        if len(clauses) > MAX_LISTED:
            return self.say("all_at_base" if any(p.is_category for p in pieces) else "others_zero")
        return self.say("and").join(clauses)

    def is_plain(self, piece: Piece) -> bool:
        """Whether a piece is a product of ordinary columns, and so is 0 where they are."""
        design, polynomial = self.result.design, piece.polynomial or {}
        kinds = design.columns_of([polynomial]).values()
        plain = all(monomial and not design.computed.keys() & monomial for monomial in polynomial)
        return bool(polynomial) and plain and "date" not in kinds

    def can_all_vanish(self, pieces: Sequence[Piece]) -> bool:
        """Whether some row could make every piece 0, as none does both x and log(x)."""
        places: dict[str, set[str]] = {}
        for piece in pieces:
            if is_spline(piece) and not self._origin(piece):
                return False
            for column in self.columns(piece):
                places.setdefault(column, set()).add("" if self.is_plain(piece) else self.zero(piece))
        return all(len(zeros) == 1 for zeros in places.values())

    def never_zero(self, piece: Piece) -> bool:
        """Whether a piece is 0 nowhere in the range of the rows."""
        monomials, spans = list(piece.polynomial or {}), self.result.problem.statistics.spans
        if is_spline(piece) or len(monomials) != 1:
            return False
        return not any(spans[name][0] <= 0 <= spans[name][1] for name in monomials[0])

    def columns(self, piece: Piece) -> set[str]:
        """The numeric columns that a piece is made of."""
        design = self.result.design
        if piece.name in design.binned:
            return set(design.numbers_in(design.binned[piece.name]))
        return set(design.columns_of([piece.polynomial or {}]))

    def _kind(self, node: Node) -> str:
        return self.result.design.bound[node.text].kind if node.kind == "name" else "number"
