"""Predictions for new rows, their intervals, and the rows that a fit cannot speak for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sumsq.additive import Span
from sumsq.columns import Floats, Mask, Rows
from sumsq.exact import Exact, root_scale, rounded, rounded_root
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.inference.distributions import t_critical
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Covariance
from sumsq.messages import Message, SumsqError, announce, listed, quoted, suggestion, warn
from sumsq.passes import Data
from sumsq.passes.threads import Result
from sumsq.regression.problem import Problem
from sumsq.regression.row_product import RowProduct
from sumsq.solve import DOUBLE, Alias
from sumsq.sources.cells.twins import folded
from sumsq.sums import dot, outside

CANCELLING_SHARE = 2.0**-16  # a variance below this share of its terms has lost too many of float64's digits


@dataclass(frozen=True, eq=False)
class Predictor:
    """Predicts with some coefficients, and knows which rows they cannot speak for."""

    problem: Problem
    beta: Exact
    aliases: Mapping[int, Alias]

    @cached_property
    def _product(self) -> RowProduct:
        return self.problem.prediction(self.beta)

    def values(self, rows: Rows) -> Floats:
        """Xβ with any offset and fixed effect, each the nearest float64."""
        return self._product.nearest(rows, rounded_root(self.problem.squares, self.problem.weight)).ravel()

    @cached_property
    def unchecked(self) -> bool:
        """Whether `values` notices any missing number, and `vet` refuses no row, so rows need no cleaning."""
        design = self.problem.design
        plain = not (self.aliases or design.factors or self.problem.effects)
        return plain and set(map(spelled, design.inputs)) <= set(self._product.variables)

    def vet(self, frame: ModelFrame) -> None:
        """Refuse a row with a level that was never fitted, or one that breaks an aliased term's relation."""
        meanings = self.problem.statistics.meanings
        for column in meanings.keys() & frame.meanings.keys():
            meanings[column].check_new(frame.meanings[column], column)
        for name, unseen in self._unseen(frame.rows):
            if unseen.any():
                row, labels = int(unseen.argmax()), frame.rows.factors[name]
                level = labels.levels[labels.codes[row]]
                offer = _offer(level, self.problem.levels[name])
                raise SumsqError.of(
                    "fit.unseen", place=frame.place(row), level=quoted(level), name=quoted(name), offer=offer
                )
        self.problem.effects.vet(frame)
        for j, broken in self._broken(frame.rows):
            if broken.any():
                names, partners = self.problem.names, self.aliases[j].partners
                raise SumsqError.of(
                    "fit.inestimable" if partners else "fit.inestimable_alone",
                    place=frame.place(int(broken.argmax())),
                    term=quoted(names[j]),
                    partners=listed(names[i] for i in partners),
                )

    def unknown(self, rows: Rows) -> Mask:
        """The rows that `vet` would refuse."""
        is_unknown = self.problem.effects.unknown(rows)
        for _, unseen in self._unseen(rows):
            is_unknown |= unseen
        seen = np.flatnonzero(~is_unknown)
        for _, broken in self._broken(rows.take(seen) if self.aliases else rows):
            is_unknown[seen] |= broken
        return is_unknown

    def _unseen(self, rows: Rows) -> Iterator[tuple[str, Mask]]:
        """For each category, the rows whose level was never fitted."""
        for name, levels in self.problem.levels.items():
            labels, known = rows.factors[name], set(levels)
            yield name, np.array([level not in known for level in labels.levels], bool)[labels.codes]

    def _broken(self, rows: Rows) -> Iterator[tuple[int, Mask]]:
        """For each aliased term, the rows that break the relation which it had in the fitted rows."""
        for j, product, rounding, slack in self._relations:
            values, sizes = product.rough(rows)
            yield j, np.abs(values[0]) > slack + (4 * rounding + product.roundoff) * sizes

    @cached_property
    def _relations(self) -> list[tuple[int, RowProduct, float, float]]:
        """For each aliased term: what is left of it in a row, and the relative and absolute rounding."""
        problem, relations = self.problem, []
        for j, (relation, size, partners) in self.aliases.items():
            unit = root_scale((problem.gram.at(j, j) or size) / problem.weight)
            product = problem.product(Exact.hstack(relation[None], Exact.zeros(1)).T * (1 / unit))
            labels = (label for i in (j, *partners) for label in problem.forms[i])
            rounding = max([DOUBLE, *map(problem.rank_rule.of, labels)])
            relations.append(
                (j, product, rounding, 2 * rounded_root(size * problem.n, problem.weight * unit**2))
            )
        return relations

    def outside(self, rows: Rows, ranges: Mapping[str, Span]) -> Mask:
        """Which rows have a number beyond the range that was fitted."""
        design = self.problem.design
        names = {v for p in (design.offset, *(t.polynomial for t in design.terms)) for m in p for v in m}
        columns = [rows.variables[name].rounded() for name in names]
        return outside(columns, [ranges[name] for name in names]) if names else np.zeros(rows.n, bool)


def for_each_batch(new: Data, job: Callable[[ModelFrame], Result], unchecked: bool = False) -> list[Result]:
    """A job's result for each batch of new rows.

    An array has no notes, so those on reading become warnings.
    """
    results = list(new.scan(lambda frame: (job(frame), frame.batch.notes), unchecked=unchecked))
    announce(note for _, notes in results for note in notes)
    return [result for result, _ in results]


def standard_errors(scores: Scores, covariance: Covariance, rows: Rows, weights: Floats | None) -> Floats:
    """The standard error of the fitted mean at each row; or, given weights, of a new observation there."""
    residuals, q = scores.residuals, scores.new(rows)
    sigma = float(1 / residuals.unit) if covariance.is_unscaled else scores.sigma
    if not isinstance(covariance.meat, Exact):
        variance = scores.leverage(rows, q, weighted=False) * sigma**2
    else:
        variance = _variances(scores, covariance.meat, rows, q)
        if weights is None:
            sure = _variances(scores, covariance.least_meat, rows, q) if covariance.overlap else variance
            variance[sure <= rounded(covariance.floor, residuals.unit**2) * (q * q).sum(axis=0)] = np.nan
        if covariance.correction:
            variance *= covariance.correction.factors(q)
    if weights is not None:
        variance += sigma**2 * float(residuals.weight**2) / weights
    with np.errstate(invalid="ignore"):  # a two-way clustered variance can be negative
        return np.sqrt(variance) * float(residuals.error)


def _variances(scores: Scores, meat: Exact, rows: Rows, q: Floats) -> Floats:
    """q'·meat·q for each row, in units of the residuals. Where its terms cancel, it is worked out exactly."""
    meat = meat * (1 / scores.residuals.unit**2)
    entries = meat.floats()
    variances = (dot(entries, np.ascontiguousarray(q)) * q).sum(axis=0)
    sizes = (np.abs(entries.diagonal())[:, None] * q * q).sum(axis=0)
    cancelled = np.flatnonzero(np.abs(variances) < CANCELLING_SHARE * sizes)
    for some in np.array_split(cancelled, 1 + len(cancelled) // 4096) if len(cancelled) else ():
        exact = scores.new_exactly(rows.take(some))
        variances[some] = (meat @ exact * exact).sum(axis=0).floats()
    return np.asarray(variances)


def critical_values(scores: Scores, covariance: Covariance, rows: Rows, level: float, of_mean: bool) -> Any:
    """t for intervals at some rows. Where each term has, each mean has its own degrees of freedom."""
    if not (covariance.satterthwaite and of_mean):
        return t_critical(level, covariance.least_df)
    degrees = covariance.satterthwaite.of_each(scores.new(rows))
    return t_critical(level, np.nan_to_num(degrees, nan=covariance.least_df))


def as_floats(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values, np.float64).ravel()
    except (TypeError, ValueError):
        raise SumsqError.of("options.numbers", name=name, value=quoted(str(values))) from None


def _offer(level: str, known: Sequence[str]) -> Message:
    """What to say of a level that a fit has not seen."""
    twin = next((other for other in known if folded(other) == folded(level)), None)
    return suggestion(level, known) if twin is None else Message("fit.twin", level=quoted(twin))


def new_weights(design: Design, weights: Any) -> Floats:
    """Check the weights of new rows. With none they are 1, and a weighted fit warns of that."""
    if design.roles.weights is not None and weights is None:
        warn(Message("fit.unit_error" if design.roles.has_sigma else "fit.unit_weight"))
    values = np.ones(1) if weights is None else as_floats("weights", weights)
    if not (len(values) and (values > 0).all() and np.isfinite(values).all()):
        raise SumsqError.of("options.new_weights")
    return values
