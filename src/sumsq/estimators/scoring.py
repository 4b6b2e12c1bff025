"""A result's error on rows that it was not fitted to."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from sumsq.additive import Additive, joined
from sumsq.columns import CONSTANT, ONE, Family, Label, Monomial
from sumsq.distributed import opened
from sumsq.estimators.result import Result
from sumsq.exact import Exact, NotFinite, rounded, rounded_root
from sumsq.formula import Design, ModelFrame, Roles, form
from sumsq.inference.prediction import Predictor
from sumsq.messages import Message, SumsqError, announce, check_choice, listed, warn
from sumsq.passes import Data
from sumsq.regression.logarithms import original_scale
from sumsq.regression.new_data import kept_weights, with_shifts
from sumsq.regression.problem import residual
from sumsq.regression.row_product import RowProduct
from sumsq.sources import Source
from sumsq.sums import Sums, cross, on_labels, total_of

SIZE = Label((), (" size",))  # |e|
UNSEEN = ("error", "drop")


@dataclass(frozen=True)
class ErrorTotals(Additive):
    """What the errors of some new rows add up to."""

    sums: Sums  # between 1, |e| and the response, weighted
    n: Fraction
    missing: Counter[str]  # cells, by column
    incomplete: int  # rows left out for a missing value
    unseen: int  # and for a level that was never fitted
    notes: tuple[Message, ...]

    merge_rules: ClassVar = {"notes": joined}

    @classmethod
    def none(cls) -> "ErrorTotals":
        return cls(Sums(), Fraction(0), Counter(), 0, 0, ())


@dataclass(frozen=True, eq=False)
class Scoring:
    """The pass over the new rows. It may go to workers, so it holds none of the fit's own rows."""

    predictor: Predictor
    typical: float  # the size of a residual
    smearing: float | None  # Duan's factor, on the original scale of a logarithm; None on the model's
    drops: bool  # whether a row at an unseen level is left out, rather than refused
    weight: Monomial
    frequency: Monomial

    @classmethod
    def of(cls, result: Result, scale: str, drops: bool, of_rows: Design) -> "Scoring":
        """The job for a fit, on rows that have the weights and frequencies of some design."""
        smearing = None if scale == "model" else result.checked().smearing if result.quantile is None else 1.0
        typical = rounded_root(result.sse, result.problem.weight)
        return cls(result.predictor, typical, smearing, drops, of_rows.weight, of_rows.frequency)

    @cached_property
    def _errors(self) -> RowProduct:
        return self.predictor.problem.product(residual(self.predictor.beta))

    @cached_property
    def _outcome(self) -> RowProduct:
        problem = self.predictor.problem
        labels, matrix = on_labels([form(problem.design.outcome)], Exact.of([[1]]))
        return RowProduct(labels, matrix, problem.statistics.spans, [])

    @np.errstate(over="ignore", invalid="ignore")
    def __call__(self, frame: ModelFrame) -> ErrorTotals:
        """Total the errors of one batch of new rows."""
        predictor, design = self.predictor, self.predictor.problem.design
        known = frame.only(~predictor.unknown(frame.rows)) if self.drops else frame
        predictor.vet(known)
        rows, response = known.rows, list(design.outcome)
        if self.smearing is None:
            errors = self._errors.nearest(rows, self.typical)[0]
        else:
            log, response = original_scale(design, "original"), [(" y",)]
            y = log.undone(np.exp(self._outcome.nearest(rows, self.typical)[0] * log.base))
            errors = y - log.undone(np.exp(predictor.values(rows) * log.base) * self.smearing)
            rows = rows.with_columns({" y": y})
        rows = rows.with_columns({" size": np.abs(errors)})
        families = [CONSTANT, *(Family((), monomial) for monomial in (SIZE.monomial, *response))]
        try:
            sums = cross(rows, families, weight=self.weight)
        except NotFinite:
            place = known.place(int(np.isfinite(errors).argmin()))
            raise SumsqError.of("inference.score_overflows", place=place) from None
        return ErrorTotals(
            sums,
            total_of(rows, self.frequency),
            Counter(frame.missing),
            frame.batch.n - frame.rows.n - frame.weightless,
            frame.rows.n - rows.n,
            frame.batch.notes,
        )


def _rows(result: Result, source: Source) -> Data:
    """The new rows with the fit's weights and frequencies, or without if they lack those columns.

    A subset is not applied, since the rows to score are often just those that it left out.
    """
    design, meanings = replace(result.design.structural, subset=None), result.problem.statistics.meanings
    source = with_shifts(result.design, source, meanings)
    source = source.holding([variable.column for variable in design.variables])
    weights, freq, absent = design.roles.weights, design.roles.freq, list[str]()
    if freq is not None and source.find(freq) is None:
        absent, freq = [str(freq)], None
    if weights is not None and not (kept_weights(design, source) or source.find(weights)):
        absent, weights = [*absent, str(weights)], None
    roles = Roles(
        weights=weights, freq=freq, computed_weights=bool(weights) and design.roles.computed_weights
    )
    design, spellings = replace(design, roles=roles), result.problem.statistics.spellings
    rows = Data.of(design, source, once=True, meanings=meanings, spellings=spellings, fitting=False)
    if absent:
        warn(Message("inference.warning.score_unweighted", columns=listed(absent)))
    return rows


def score(
    result: Result, new: Any, scale: str = "model", unseen: str = "error", scheduler: Any = None
) -> dict[str, float]:
    """n, mse, rmse, mae and r2 on new rows. R² compares with those rows' own mean, so it can be negative."""
    check_choice("unseen", unseen, UNSEEN)
    result = result.forecaster
    check_scale(result, scale)
    rows = _rows(result, opened(new, scheduler))
    totals = rows.total(Scoring.of(result, scale, unseen == "drop", rows.design))
    if totals is None or not totals.n:
        raise SumsqError.of("inference.nothing_to_score", source=rows.source.name)
    notes = list(totals.notes)
    if totals.incomplete:
        columns = listed(sorted(totals.missing))
        notes.append(Message("notes.warning.missing", count=totals.incomplete, columns=columns))
    if totals.unseen:
        notes.append(Message("inference.warning.score_unseen", count=totals.unseen))
    announce(notes)
    return measures_of(totals, result, scale)


def check_scale(result: Result, scale: str) -> None:
    if scale != "model":
        original_scale(result.design, scale)


def measures_of(totals: ErrorTotals, result: Result, scale: str) -> dict[str, float]:
    response = form(result.design.outcome) if scale == "model" else {Label((), (" y",)): Fraction(1)}
    moments = totals.sums.between([{ONE: Fraction(1)}, response])
    weight, sse = moments.at(0, 0), totals.sums[SIZE, SIZE]
    tss = moments.at(1, 1) - moments.at(0, 1) ** 2 / weight
    return {
        "n": int(totals.n),
        "mse": rounded(sse, weight),
        "rmse": rounded_root(sse, weight),
        "mae": rounded(totals.sums[ONE, SIZE], weight),
        "r2": rounded(tss - sse, tss) if tss else math.nan,
    }
