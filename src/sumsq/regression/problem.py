"""What the first pass says, whatever the estimator: the columns of X, their Gram matrix, and notes."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import CALENDAR, DAY, UNIT, Form, Label
from sumsq.exact import Exact, rounded_root
from sumsq.formula import Column, Design, form, spelled
from sumsq.messages import Message, SumsqError, listed, printable, quoted
from sumsq.passes import SufficientStatistics
from sumsq.passes.fingerprints import twin_parts
from sumsq.passes.precision import epsilons
from sumsq.regression.effects.base import FixedEffects
from sumsq.regression.levels import ordered
from sumsq.solve import Alias, RankRule, Solution, is_perfect, solve
from sumsq.solve.routes import MAX_EXACT_TERMS
from sumsq.sources.cells.meaning import UNTOLD
from sumsq.sources.cells.zones import offset, zone_named
from sumsq.sums import Sums, on_labels

if TYPE_CHECKING:
    from sumsq.regression.effects.constants import LevelEffects
    from sumsq.regression.row_product import RowProduct


@dataclass(frozen=True, eq=False)
class Problem:
    """A model's sums, with all that follows from them before any estimator is chosen."""

    whole: SufficientStatistics  # with any singletons, which a later update may bring back

    def __post_init__(self) -> None:
        if self.design.absorbed and not self.n:
            raise SumsqError.of(
                "fit.all_singletons" if len(self.design.absorbed) == 1 else "effects.all_singletons",
                effects=listed(self.design.effect_names),
            )
        for name, column in ((self.design.response_name, self.design.target), *zip(self.names, self.forms)):  # noqa: B905
            self._check_size(name, column)

    @property
    def design(self) -> Design:
        return self.whole.design

    @cached_property
    def statistics(self) -> SufficientStatistics:
        """The sufficient statistics of the rows that are fitted."""
        if not self.design.absorbed:
            return self.whole
        from sumsq.regression.effects.singletons import without_singletons

        return without_singletons(self.whole)

    @cached_property
    def levels(self) -> Mapping[str, tuple[str, ...]]:
        """Each category's levels in order, the reference first."""
        statistics, references = self.statistics, self.design.references
        return {
            name: ordered(
                name, statistics.levels[name], statistics.declared.get(name, ()), references.get(name)
            )
            for name in self.design.factors
        }

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        columns = self.design.columns(self.levels) if self.levels else self.design.plain_columns
        if (term := self.design.cohorts) is None:
            return columns
        from sumsq.regression.cohorts import with_cohorts

        return with_cohorts(columns, term, self.levels[term.name], self.statistics.sums)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        return tuple(column.form for column in self.columns)

    @cached_property
    def effects(self) -> FixedEffects:
        if not self.design.absorbed:
            return FixedEffects()
        from sumsq.regression.effects.absorbed import Absorbed
        from sumsq.regression.effects.effect import Effect

        totals = self.statistics.level_totals
        # Several effects are solved for in float64 first, and the order of the rows must not show in that.
        totals = totals.sorted() if len(self.design.absorbed) > 1 else totals
        # A first stage cancels a column's origin once more.
        spans = self.statistics.spans.values() if self.design.endogenous else ()
        is_far = any(min(abs(low), abs(high)) > 1000 * (high - low) for low, high in spans)
        return Absorbed(Effect.all(self.design, totals), self.statistics.sums.left, 64 * is_far)

    @cached_property
    def sums(self) -> Sums:
        """The sums between the columns, once any fixed effects are taken out of them."""
        return self.effects.within(self.statistics.sums)

    @cached_property
    def gram(self) -> Exact:
        """[X y]'[X y], with any weights."""
        return self.sums.between([*self.forms, self.design.target])

    @property
    def n(self) -> int:
        return self.statistics.n

    @property
    def df_total(self) -> int:
        """The degrees of freedom before any term takes one."""
        df = self.n - self.effects.df
        # fixest's count can exceed the rank, and so leave a small panel no freedom though it has some.
        return df if not self._several or df > len(self.forms) else self.n - self.effects.rank

    @cached_property
    def _response(self) -> Exact:
        """[1 y]'[1 y] over the rows that are used."""
        return self.statistics.sums.between([UNIT, self.design.target])

    @property
    def weight(self) -> Fraction:
        """Σ w, which is n without weights."""
        return self._response.at(0, 0)

    @property
    def mean(self) -> Fraction:
        return self._response.at(0, 1) / self.weight

    @property
    def squares(self) -> Fraction:
        """Σ w·y²"""
        return self._response.at(1, 1)

    @cached_property
    def tss(self) -> Fraction:
        """The SSE that R² compares with: that of the mean, or of zero if the model has no constant."""
        (weight, total), (_, squares) = self._response.numerators.tolist()
        return Fraction(
            squares * weight - total**2 * self.design.centred, weight * self._response.denominator
        )

    @property
    def baseline(self) -> Fraction:
        """The SSE that the terms start from: `tss`, less what any fixed effects explain."""
        return self.gram.at(-1, -1) if self.effects else self.tss

    @cached_property
    def rank_rule(self) -> RankRule:
        """The rule that tells a term from the data's own rounding."""

        def size(name: str) -> float:
            return rounded_root(self.statistics.sums[Label((), (name,)), Label((), (name,))], self.weight)

        epsilon = epsilons(self.design, self.statistics.traits, size)
        floor = self.effects.rounding
        return RankRule(self.statistics.sums, self.forms, epsilon, floor)

    def zone_of(self, column: str) -> str | None:
        """The name of the zone that a column's times are in, if they have one."""
        return self.statistics.meanings.get(column, UNTOLD).zone

    def clock_of(self, column: str) -> str | None:
        """For a column of dates, its zone, or "" if it has none. Returns None for any other column."""
        return (self.zone_of(column) or "") if self.design.kind_of(column) == "date" else None

    @property
    def response_clock(self) -> str | None:
        """`clock_of` the response, if that is a column as it stands."""
        response = self.design.response
        return self.clock_of(self.design.bound[response.text].column) if response.kind == "name" else None

    def days_ahead(self, column: str, days: float | Fraction) -> Fraction:
        """How far a column's own clock is ahead of UTC, so many days after 1970."""
        zone = self.zone_of(column)
        return Fraction(offset(float(days) * DAY, zone_named(zone)) if zone else 0, DAY)

    def moment(self, column: str, days: float | Fraction, within: float = 0) -> str:
        """A time in days since 1970, on a column's own clock. It is rounded by less than `within` days."""
        if not CALENDAR[0] < days < CALENDAR[1]:
            return f"{float(days):.6g}"
        parts = next((parts for parts in (1, 24 * 60, 86_400) if within * parts >= 1), 86_400 * 10**6)
        local = Fraction(round((Fraction(days) + self.days_ahead(column, days)) * parts), parts)
        exact = datetime(1970, 1, 1) + timedelta(microseconds=round(local * 86_400 * 10**6))
        return str(exact).removesuffix(" 00:00:00").removesuffix(":00" * (parts == 24 * 60))

    def has_rows_of(self, other: "Problem") -> bool:
        """Whether two fits left out the same rows, and agree on every sum that both have."""
        ours, theirs = self.statistics, other.statistics
        if self.n != other.n or (ours.read == theirs.read and ours.gaps != theirs.gaps):
            return False
        apart = {
            Label((), m)
            for design in (self.design, other.design)
            for m in design.lone_responses
            if m not in design.outcome
        }
        shared = (
            sorted({*ours.sums.left} & {*theirs.sums.left} - apart)
            if self.design.weight == other.design.weight
            else []
        )
        return not (ours.sums.block(shared, shared) - theirs.sums.block(shared, shared)).numerators.any()

    def least_squares(self) -> Solution:
        """Solve the normal equations."""
        solution = solve(self.gram, self.rank_rule, self.df_total, self.baseline)
        if self.effects.bits is None:
            return solution
        from sumsq.regression.effects.settling import settled

        squares = self.statistics.sums.between([*self.forms, self.design.target]).diagonal().fractions()
        return settled(solution, squares, self.effects.bits - 10)

    def is_perfect(self, beta: Exact, sse: Fraction) -> bool:
        """Whether an SSE this small, beside these coefficients, is no more than the data's rounding."""
        return is_perfect(self._with_response, residual(beta)[:, 0], sse, self.baseline)

    @cached_property
    def _with_response(self) -> RankRule:
        return replace(self.rank_rule, forms=(*self.forms, self.design.target))

    def noise(self, beta: Exact, sse: Fraction) -> set[int]:
        """In a perfect fit, the coefficients that only the rounding keeps from 0.

        Such a term adds next to nothing to any row, and the fit would be perfect without it.
        """
        solution, bar = self.least_squares(), max(self.baseline / 10**18, sse * 10**4)
        squares = (beta * beta).fractions()
        return {
            j
            for j, variance in zip(solution.estimable, solution.variances, strict=True)
            if squares[j] * self.gram.at(j, j) <= bar and self.is_perfect(beta, sse + squares[j] / variance)
        }

    def sse(self, beta: Exact) -> Fraction:
        """Σ w·(y − Xβ)² for any coefficients."""
        v = residual(beta)
        return (v.T @ self.gram @ v).at(0, 0)

    def solves_exactly(self, beta: Exact) -> bool:
        """Whether β is the least-squares solution itself, as it is for a few terms, and not merely close."""
        is_small = not self.effects and np.count_nonzero(beta.numerators) <= MAX_EXACT_TERMS
        return bool(is_small and not (self.gram[:-1] @ residual(beta)).numerators.any())

    def errors(self, beta: Exact, scale: Fraction | int) -> "RowProduct":
        """A multiple of y − Xβ on rows."""
        return replace(self.product(residual(beta) * scale), is_exact=self.solves_exactly(beta))

    def product(self, matrix: Exact, constants: Exact | None = None) -> "RowProduct":
        """[X y]·matrix on rows, less each level's mean of it under a fixed effect, plus any constants."""
        from sumsq.regression.row_product import RowProduct

        forms = [*self.forms, self.design.target]
        effects = self.level_effects(matrix * -1)
        if constants is not None:
            forms, matrix = [*forms, UNIT], Exact.hstack(matrix.T, constants).T
        return RowProduct(*on_labels(forms, matrix), self.statistics.spans, effects)

    def prediction(self, beta: Exact) -> "RowProduct":
        """Xβ on rows, with the offset and the fixed effect."""
        from sumsq.regression.row_product import RowProduct

        matrix = Exact.hstack(beta[None], Exact.of([1])).T
        forms = [*self.forms, form(self.design.offset)]
        return RowProduct(
            *on_labels(forms, matrix),
            self.statistics.spans,
            self.level_effects(residual(beta)),
            self.solves_exactly(beta),
        )

    @cached_property
    def n_dummies(self) -> int:
        """How many of the first columns stand for fixed effects that are not absorbed, with their intercept.

        As with absorbed effects, a fit does not report these among its terms.
        """
        return max((j + 1 for j, column in enumerate(self.columns) if column.term.is_effect), default=0)

    @property
    def reported(self) -> range:
        """The places of the columns that a fit reports as its terms."""
        return range(self.n_dummies, len(self.columns))

    def check_reported(self, places: Iterable[int]) -> None:
        """Refuse a question about a fixed effect's dummy, as if it were a term."""
        for j in places:
            if j < self.n_dummies:
                raise SumsqError.of("effects.no_term", name=quoted(self.names[j]))

    def name_shown(self, j: int) -> str:
        """A column's name; or that of its term, if the column is not reported."""
        return self.names[j] if j >= self.n_dummies else self.columns[j].term.name

    def level_effects(self, matrix: Exact) -> "list[LevelEffects]":
        """What the fixed effects fit of [X y]·matrix, as a constant for each level."""
        return self.effects.of(*on_labels([*self.forms, self.design.target], matrix)) if self.effects else []

    @cached_property
    def notes(self) -> tuple[Message, ...]:
        """The notes and warnings on the rows, the columns and the effects, which every estimator shares."""
        statistics, design = self.statistics, self.design
        notes = [*statistics.notes, *design.notes]
        if statistics.excluded:
            subset = quoted(design.roles.subset or "", 200)
            notes.append(Message("notes.excluded", count=statistics.excluded, subset=subset))
        notes += self._missing()
        if design.cohorts:
            from sumsq.regression.cohorts import cohort_notes

            notes += cohort_notes(design.cohorts, self.levels[design.cohorts.name])
        if statistics.weightless:
            notes.append(Message("notes.warning.weightless", count=statistics.weightless))
        if statistics.singletons:
            key = "effects.warning.singletons" if self._several else "notes.warning.singletons"
            notes.append(Message(key, count=statistics.singletons, column=listed(self.effects.names)))
        notes += self.effects.notes
        if self.n - self.df_total > self.effects.rank:
            notes.append(Message("effects.counted", df=self.effects.df, rank=self.effects.rank))
        notes += twin_parts(statistics)
        notes += statistics.screening.absent_levels(design, statistics.notes)
        whole = self.whole  # since a level's twin may be all that makes it a singleton
        is_one_table = len(whole.parts) + len(whole.fingerprints) < 2
        notes += statistics.screening.warnings(whole.levels_in_sums, statistics.meanings, is_one_table)
        for name, levels in self.levels.items():
            if len(levels) == 1:
                notes.append(Message("notes.warning.one_level", column=quoted(name), level=quoted(levels[0])))
        for _, column, kind in design.variables:
            if kind in ("date", "duration") and column in design.numeric:
                which = f"{kind}s" if column in design.inputs else "dates_response"
                notes.append(Message(f"notes.{which}", column=quoted(column)))
        return tuple(dict.fromkeys(notes))

    def _missing(self) -> Iterator[Message]:
        """The warnings on rows that lack a value. In an event study, those may be the very controls."""
        missing, count, design = dict(self.statistics.missing), self.statistics.incomplete, self.design
        if design.cohorts and (always := missing.pop(design.cohorts.name, 0)):
            yield Message("time.warning.always_treated", count=always)
            count -= always
        if count:
            yield Message("notes.warning.missing", count=count, columns=listed(sorted(missing)))
        for piece in dict.fromkeys(
            piece for term in design.terms for piece in term.pieces if piece.node.calls("i")
        ):
            name = next(piece.node.children[0].names(), piece.node).text
            if name in missing and any(level.startswith("-") for level in piece.omitted):
                yield Message(
                    "time.warning.never_treated", column=printable(spelled(name)), base=piece.omitted[0]
                )

    def aliased(self, aliases: Mapping[int, Alias]) -> list[Message]:
        """A warning for each aliased term, which says what determines it."""
        names = [name for name, levels in self.levels.items() if len(levels) == self.n > 2]
        if aliases and names and any(term.name == names[0] for term in self.design.terms):
            return [Message("notes.warning.names", column=quoted(names[0]), term=printable(names[0]))]
        notes = []
        for j, alias in aliases.items():
            # An effect's dummy is no loss, and a combination's dummies always have an alias.
            if self.columns[j].term.is_effect:
                is_tied = (
                    len({self.columns[i].term.name for i in (j, *alias.partners) if self.columns[i].levels})
                    > 1
                )
                notes += [Message("effects.tied", effects=listed(self.design.all_effect_names))] * is_tied
                continue
            term, partners = quoted(self.names[j]), list(dict.fromkeys(map(self.name_shown, alias.partners)))
            if partners:
                absorbed = list(self.effects.names) if self.effects and self._needs_effect(alias) else []
                notes.append(
                    Message("notes.warning.aliased", term=term, partners=listed(partners + absorbed))
                )
            elif self.effects and self.statistics.sums.between([self.forms[j]]).at(0, 0):
                key = "effects.warning.explained" if self._several else "notes.warning.aliased_absorbed"
                notes.append(Message(key, term=term, column=listed(self.effects.names)))
            else:
                notes.append(Message("notes.warning.aliased_zero", term=term))
        return list(dict.fromkeys(notes))

    @property
    def _several(self) -> bool:
        return len(self.design.absorbed) > 1

    def _needs_effect(self, alias: Alias) -> bool:
        """Whether an alias's relation holds only once the fixed effects are taken out."""
        v = alias.relation
        return (v @ self.statistics.sums.between(self.forms) @ v).at() > 10**4 * alias.size

    def _check_size(self, name: str, column: Form) -> None:
        """Refuse a term that overflows float64.

        The sums could hold it, but its coefficient would be out of reach.
        """
        for label, c in column.items():
            if len(label.monomial) < 2 and abs(c.numerator) <= c.denominator:
                continue
            sizes = {name: max(self.statistics.spans[name], key=abs) for name in label.monomial}
            largest = Fraction(sys.float_info.max)
            if abs(c * math.prod(Fraction(sizes[name]) for name in label.monomial)) > largest and (
                self.design.weight or c * c * self.statistics.sums[label, label] > largest**2
            ):
                where = tuple(
                    Message("fit.reaches", name=quoted(name), size=size) for name, size in sizes.items()
                )
                raise SumsqError.of("fit.term_overflow", term=quoted(name), causes=where)

    def of_each_response(self) -> "list[Problem]":
        """The problem of each response of cbind. The sums hold them all."""
        if not self.design.responses:
            return [self]
        return [Problem(replace(self.whole, design=design)) for design in self.design.of_each_response()]


def residual(beta: Exact) -> Exact:
    """The column v with [X y]·v = y − Xβ."""
    return Exact(np.append(-beta.numerators, np.array([beta.denominator], object))[:, None], beta.denominator)
