"""The tables of a line that is worked by hand: each row's products, fitted value and residual."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

from sumsq.columns import Form
from sumsq.estimators.result import Result
from sumsq.estimators.working import MAX_WHOLE_DIGITS, Figure
from sumsq.formula import ModelFrame, form, spelled
from sumsq.messages import Catalogue, SumsqError, Unavailable
from sumsq.present.explain.document import Block, FigureTable, prose

MAX_ROWS = 40
MAX_FULL_DIGITS = 12  # digits up to which a column of decimals is printed in full
# How far, relatively, float64 puts a product of decimals from its true value.
BINARY_ERROR = Fraction(1, 2**49)

Values = Sequence[Fraction]


@dataclass(frozen=True)
class HandTable:
    """The rows of a small line, exactly. A row with a frequency appears that many times."""

    result: Result
    x: Values
    y: Values
    w: Values

    @classmethod
    def of(cls, result: Result) -> "HandTable | None":
        """The table of a fit. Returns None if its rows are too many, or no longer at hand."""
        if result.n > MAX_ROWS or isinstance(result.data, Unavailable):
            return None
        design = result.design
        roles = [(spelled(name),) if name else () for name in (design.roles.weights, design.roles.freq)]
        forms = [result.problem.forms[1], design.target, *(form({role: Fraction(1)}) for role in roles)]
        with suppress(SumsqError):  # the rows may have gone since the fit, and a note then says so
            rows = result.sample.total(partial(_evaluated, forms))
            return cls(result, *zip(*(row for *row, count in rows for _ in range(int(count))), strict=True))
        return None

    @property
    def _w(self) -> str:
        return "" if self.result.design.roles.weights is None else "wᵢ"

    def products(self, say: Catalogue) -> Iterator[Block]:
        """The first table: each row's x and y, and their products."""
        x, y, w = self.x, self.y, self.w
        columns = {"xᵢ": x, "yᵢ": y}
        if self._w:
            columns |= {"wᵢ": w, "wᵢxᵢ": _times(w, x), "wᵢyᵢ": _times(w, y)}
        for name, (a, b) in {"xᵢ²": (x, x), "xᵢyᵢ": (x, y), "yᵢ²": (y, y)}.items():
            columns[self._w + name] = _times(w, a, b)
        yield prose(say, "products_table")
        yield self._grid({name: _printed(values, _place(values)) for name, values in columns.items()})

    def residuals(self, say: Catalogue, b0: Figure, b1: Figure) -> Iterator[Block]:
        """The second table. The coefficients gain any digits that it takes to give its fitted values."""
        a, b = self.result.beta.fractions()
        fitted = self.y if self.result.perfect else [a + b * x for x in self.x]
        e = [y - prediction for y, prediction in zip(self.y, fitted, strict=True)]
        place, squares = _place(e if any(e) else fitted, 4), _times(self.w, e, e)
        for figure, reach in (b0, Fraction(1)), (b1, max(map(abs, self.x))):
            while abs(figure.printed - figure.exact) * reach > Fraction(10) ** place / 4:
                figure.digits += 1
        columns = {"xᵢ": _printed(self.x, _place(self.x)), "yᵢ": _printed(self.y, _place(self.y))}
        columns |= {"ŷᵢ": _printed(fitted, place), "eᵢ": _printed(e, place)}
        columns[f"{self._w}eᵢ²"] = _printed(squares, _place(squares, 4))
        yield prose(say, "residuals_table_weighted" if self._w else "residuals_table")
        yield self._grid(columns)

    def _grid(self, columns: dict[str, list[str]]) -> FigureTable:
        return FigureTable(
            "i", [*map(str, range(1, len(self.x) + 1)), "Σ"], columns, True, ("xᵢ", "yᵢ", "wᵢ")
        )


def _evaluated(forms: Sequence[Form], frame: ModelFrame) -> list[list[Fraction]]:
    """Some polynomials in the variables, on each row."""

    def value(name: str, i: int) -> Fraction:
        return sum((Fraction(part[i]) for part in frame.rows.variables[name].parts), Fraction(0))

    def polynomial(terms_of_form: Form, i: int) -> Fraction:
        terms = (
            c * math.prod(value(name, i) for name in label.monomial) for label, c in terms_of_form.items()
        )
        return sum(terms, Fraction(0))

    return [[polynomial(form, i) for form in forms] for i in range(frame.rows.n)]


def _times(*columns: Values) -> Values:
    return [math.prod(row, start=Fraction(1)) for row in zip(*columns, strict=True)]


def _lead(value: Fraction) -> int:
    """The power of ten of a value's first digit."""
    return Figure(value).rounded(value).adjusted()


def _place(values: Values, digits: int = 6) -> int:
    """The power of ten at which a column ends: where its decimals do, or else `digits` into its range."""
    largest, span = max(map(abs, values)), max(values) - min(values)
    lead = _lead(largest)
    if all(v.denominator == 1 for v in values) and 0 < span < 2**53:
        return 0
    rough = _lead(span if span > BINARY_ERROR * largest else largest) + 1 - digits
    ends = (
        place
        for place in range(lead, lead - MAX_FULL_DIGITS, -1)
        if all(
            abs(round(v, -place) - v) <= min(BINARY_ERROR * largest, Fraction(10) ** rough / 100)
            for v in values
        )
    )
    place = next(ends, rough)
    return min(place, 0) if lead < MAX_WHOLE_DIGITS else place


def _printed(values: Values, place: int) -> list[str]:
    """A column and then its total, each rounded to 10^place."""
    numbers = [Decimal(f"{round(v / Fraction(10) ** place)}e{place}") for v in [*values, sum(values)]]
    if -16 <= place <= 0:
        return [f"{number:f}".replace("-", "−") for number in numbers]
    return [str(Figure(Fraction(number), len(number.as_tuple().digits))) for number in numbers]
