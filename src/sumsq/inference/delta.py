"""The delta method: the error of a function of the coefficients, from its gradient g, is √(g'·V·g).

The gradients are exact, and so is g'·W·meat·W'·g, so nothing is lost where a predictor lies far from zero.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Floats, Ints, Mask
from sumsq.exact import Exact, nearest_root
from sumsq.formula.smooth import differentiated, function_in
from sumsq.formula.term_names import TermNames
from sumsq.inference.distributions import check_level
from sumsq.inference.hypotheses import Wald, variance_noise
from sumsq.inference.multiplicity import ALONE, Multiplicity
from sumsq.inference.vcov.covariance import unit_columns
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.regression.problem import Problem
from sumsq.solve import Alias
from sumsq.solve.normal.orthogonalize import GUARD_BITS
from sumsq.sources.names import distinct

# The squared error of an alias's relation, beside its column, with 40 bits to spare for adding it up.
RELATION_NOISE = Fraction(1, 4 ** (GUARD_BITS - 40))
LONELY_SHARE = Fraction(1, 4)  # of a classical variance, from which a contrast counts as made of some terms


class Contrast(NamedTuple):
    """One function's gradient: one of some rows, or the difference of two, which is taken on demand."""

    whitened: Exact
    rows: tuple[int, ...]
    plain: float  # its classical variance, over σ²

    @property
    def direction(self) -> Floats:
        """In whitened coordinates, as a column of length 1."""
        first, *second = (self.whitened[[i]] for i in self.rows)
        return unit_columns((first - second[0] if second else first).T)


class Contrasts(NamedTuple):
    """Some functions of the coefficients, as estimated. What is undefined is NaN."""

    estimates: Floats
    errors: Floats
    t: Floats
    df: Floats
    inestimable: Mask
    on_one_cluster: Mask  # whether much of it is made of terms that rest on one cluster
    each: NDArray[np.object_]  # the `Contrast` of each
    involved: Ints  # the coefficients on which any of them depends

    def columns(self, level: float, family: Multiplicity = ALONE) -> dict[str, Floats]:
        """The columns of `tidy`, if these are one whole family."""
        p, critical = family.p_values(self.t, self.df), family.critical(level, self.df)
        with np.errstate(over="ignore", invalid="ignore"):
            low, high = self.estimates - critical * self.errors, self.estimates + critical * self.errors
        columns = {"estimate": self.estimates, "std_error": self.errors, "statistic": self.t, "p_value": p}
        return columns | {"conf_low": low, "conf_high": high}


class Tabulated(NamedTuple):
    """What `estimate`, `slopes`, `means` and `pairs` find."""

    kind: str
    keys: Mapping[str, Sequence[Any]]  # the columns that say what each row is of
    numbers: Mapping[str, Floats]
    notes: tuple[Message, ...]
    response: str
    level: float
    across: str | None = None  # the key along which a plot runs; None: it lists the rows
    adjust: str = "none"
    doubts: tuple[Message, ...] = ()  # for its author, as about the errors
    clock: str | None = None  # if the estimates are dates, in days: as `Problem.clock_of` gives it
    statistic: str = "t"

    @classmethod
    def stacked(cls, tables: Sequence["Tabulated"], by: Mapping[str, Sequence[Any]]) -> "Tabulated":
        """The like tables of several fits as one. Each key in `by` has a value for each fit."""
        first, sizes = tables[0], [len(table.numbers["estimate"]) for table in tables]
        names = distinct([*first.keys, *by])[len(first.keys) :]
        keys = {
            name: [cell for cell, size in zip(cells, sizes, strict=True) for _ in range(size)]
            for name, cells in zip(names, by.values(), strict=True)
        }
        return first._replace(
            keys=keys
            | {name: [cell for table in tables for cell in table.keys[name]] for name in first.keys},
            numbers={
                name: np.concatenate([table.numbers[name] for table in tables]) for name in first.numbers
            },
            notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
            doubts=tuple(dict.fromkeys(note for table in tables for note in table.doubts)),
            response=", ".join(dict.fromkeys(table.response for table in tables)),
        )

    def labels(self) -> list[str]:
        """A name for each row, from the keys that tell the rows apart."""
        telling = {name: cells for name, cells in self.keys.items() if len(set(cells)) > 1} or self.keys
        return [
            ", ".join(label(name, cell) for name, cell in zip(telling, row, strict=True) if cell is not None)
            for row in zip(*telling.values(), strict=True)
        ]


def apart(name: str) -> str:
    """A column's name as a key, kept apart from the table's own."""
    return f"{name}_2" if name in ("term", "contrast") else name


def label(key: str, cell: Any) -> str:
    """How one key of a row reads, as in "g = north"."""
    text = f"{cell:.12g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")
    return text if key in ("term", "contrast") else f"{key} = {text}"


@dataclass(frozen=True, eq=False)
class DeltaMethod:
    """Estimates and errors under one fit's covariance."""

    problem: Problem
    wald: Wald
    aliases: Mapping[int, Alias]
    # Gives the doubts about a table, from its contrasts and how they are adjusted.
    judge: Callable[[Tabulated, Contrasts, Multiplicity], Iterable[Message]] = lambda *_: ()

    def linear(self, rows: Exact, pairs: tuple[Ints, Ints] | None = None) -> Contrasts:
        """Each row·[β 1], or the differences between pairs of them. The last column is for an offset."""
        gradients = rows[:, :-1]
        return self.of(gradients @ self.wald.beta + rows[:, -1], gradients, self.aliases, pairs)

    def of(
        self,
        values: Exact,
        gradients: Exact,
        aliases: Mapping[int, Alias],
        pairs: tuple[Ints, Ints] | None = None,
    ) -> Contrasts:
        """The estimates of some values with a gradient each.

        One that moves along any of `aliases` is inestimable.
        """

        def chosen(rows: Exact) -> Exact:
            return rows if pairs is None else rows[pairs[0]] - rows[pairs[1]]

        def products(a: Exact, b: Exact) -> Exact:
            if pairs is None:
                return (a * b).sum(axis=1)
            (i, j), both = pairs, a @ b.T
            return both[i, i] + both[j, j] - both[i, j] * 2

        covariance = self.wald.covariance.require()
        meat, kept = covariance.meat, gradients[:, list(covariance.bread.estimable)]
        whitened, values = kept @ covariance.bread.r_inverse, chosen(values)
        plain = products(whitened, whitened)
        inestimable = np.zeros(values.shape[0], bool)
        for j, (relation, size, _) in aliases.items():
            # Rounding leaves a little of a relation even in what is estimable: about `size` times `plain`.
            along = chosen(gradients @ relation)
            slack = 10**6 * size + self.problem.gram.at(j, j) * RELATION_NOISE
            inestimable |= _exceeds(along * along, plain * slack)
        errors, t = np.full((2, len(inestimable)), math.nan)
        if not isinstance(meat, Unavailable):
            variances = plain * meat if isinstance(meat, Fraction) else products(whitened @ meat, whitened)
            noise = products(kept * self._sizes, kept) * variance_noise(covariance.bread)
            known = _exceeds(plain, noise) & ~inestimable
            sure = products(whitened @ covariance.least_meat, whitened) if covariance.overlap else variances
            known &= _exceeds(sure, plain * covariance.floor) & (variances.numerators >= 0)
            if covariance.correction:
                variances *= covariance.factors(chosen(whitened).T)
            for i in np.flatnonzero(known):
                value = values.numerators[i]
                numerator = variances.numerators[i]
                denominator = variances.denominator
                errors[i] = nearest_root(numerator, denominator)
                if not self.wald.perfect:
                    t[i] = nearest_root(value**2 * denominator, values.denominator**2 * numerator) * (
                        -1 if value < 0 else 1
                    )
        df = np.full(len(errors), float(covariance.df))
        if covariance.term_df:
            contrasts = chosen(whitened)
            for i in np.flatnonzero(~np.isnan(errors)):
                df[i] = covariance.degrees(contrasts[[i]].T)
        on_one_cluster = np.zeros(len(errors), bool)
        if lonely := covariance.lonely_columns(self.problem.names):
            places = list(map(covariance.bread.estimable.index, lonely))
            part = kept[:, places] @ covariance.bread.r_inverse[places]
            effects = covariance.shock_effects(self.problem.names, gradients)
            is_moved = (
                map(any, effects)
                if pairs is None
                else (effects[i] != effects[j] for i, j in zip(*pairs, strict=True))
            )
            on_one_cluster = _exceeds(products(part, part), plain * LONELY_SHARE) & np.fromiter(
                is_moved, bool
            )
        sides = ((i,) for i in range(len(errors))) if pairs is None else zip(*pairs, strict=True)
        each = np.fromiter(map(partial(Contrast, whitened), sides, plain.floats()), object)
        moved = gradients.numerators != (0 if pairs is None else gradients.numerators[:1])
        involved = np.flatnonzero(moved.any(axis=0))
        estimates = np.where(inestimable, math.nan, values.floats())
        return Contrasts(estimates, errors, t, df, inestimable, on_one_cluster, each, involved)

    @cached_property
    def _sizes(self) -> Exact:
        bread = self.wald.covariance.bread.r_inverse
        return (bread * bread).sum(axis=1)

    def table(
        self,
        kind: str,
        keys: Mapping[str, Sequence[Any]],
        contrasts: Contrasts,
        level: float,
        numbers: Mapping[str, Floats] | None = None,
        family: Multiplicity = ALONE,
    ) -> Tabulated:
        """Contrasts beside their keys, with any doubts, and a note on any that are inestimable.

        The p-values among `numbers` have been adjusted within each `family`.
        """
        numbers = contrasts.columns(level) if numbers is None else numbers
        if self.wald.covariance.term_df:
            numbers = {**numbers, "df": contrasts.df}
        table = Tabulated(kind, keys, numbers, (), self.problem.design.response_name, level)
        table = table._replace(doubts=tuple(self.judge(table, contrasts, family)), adjust=family.method)
        if not contrasts.inestimable.any():
            return table
        rows = [
            label for label, undefined in zip(table.labels(), contrasts.inestimable, strict=True) if undefined
        ]
        terms = listed((self.problem.names[j] for j in self.aliases), 4)
        note = Message("inference.warning.inestimable", count=len(rows), terms=terms, rows=listed(rows))
        return table._replace(notes=(note,))

    def estimate(self, texts: Sequence[str], level: float) -> Tabulated:
        """Functions of the coefficients as they are shown, so that an aliased term counts as absent."""
        check_level(level)
        if not texts:
            raise SumsqError.of("inference.no_expression")
        names, beta = self.problem.names, self.wald.beta.fractions()
        terms = TermNames(names)
        duals = [differentiated(function_in(text, terms), terms, beta) for text in texts]
        self.problem.check_reported(j for dual in duals if dual for j in dual.gradient)
        rows = np.zeros((len(texts), len(names) + 1), object)
        for row, dual in zip(rows, duals, strict=True):
            for j, value in (*dual.gradient.items(), (-1, dual.value)) if dual else ():
                if j in self.aliases:
                    raise SumsqError.of("inference.aliased_operand", term=quoted(names[j]))
                row[j] = value
        exact = [Exact.of([row]) for row in rows]  # apart, since they share no denominator
        contrasts = joined([self.of(row[:, -1], row[:, :-1], {}) for row in exact])
        contrasts.estimates[[dual is None for dual in duals]] = math.nan
        table = self.table("estimate", {"term": list(texts)}, contrasts, level)
        if undefined := [text for text, dual in zip(texts, duals, strict=True) if dual is None]:
            note = Message("inference.warning.no_value", rows=listed(undefined), count=len(undefined))
            return table._replace(notes=(note,))
        return table


def joined(parts: Sequence[Contrasts]) -> Contrasts:
    return Contrasts(*map(np.concatenate, zip(*parts, strict=True)))


def _exceeds(a: Exact, b: Exact) -> Mask:
    """Where a > b."""
    return np.asarray(a.numerators * b.denominator > b.numerators * a.denominator, bool)
