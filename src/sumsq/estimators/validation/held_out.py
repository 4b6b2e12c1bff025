"""Fits a model again without each fold, and scores it on that fold.

Whatever was learned or chosen is so again: knots, a penalty, the terms, a break. A model that rests on sums
alone takes two passes in all, since the other folds' sums add up to what it needs. Any other is fitted anew,
with frequencies that leave out the rest.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sumsq.additive import Each, added
from sumsq.columns import Floats
from sumsq.estimators.compatibility import Feature, check_together
from sumsq.estimators.pipeline import ONE_PASS
from sumsq.estimators.result import Objective, Result
from sumsq.estimators.scoring import ErrorTotals, Scoring, check_scale, measures_of
from sumsq.estimators.validation.folds import Blocks, Folds, dealt
from sumsq.formula import Design, ModelFrame
from sumsq.formula.binding import bind
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError
from sumsq.passes import Data, threads
from sumsq.passes.data import READING, Partitioned
from sumsq.regression.inputs import with_lessons
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.sources.extra_columns import with_arrays
from sumsq.sums import Sums, cross

COPIES = "(copies)"  # the column of how often each row counts in one fold's fit or score

Total = TypeVar("Total")


class Validated(NamedTuple):
    measures: dict[str, float]  # those of `score`, and the count of rows that could not be predicted
    notes: tuple[Message, ...]


def cross_validate(
    result: Result, folds: Any = None, groups: Any = None, seed: Any = 0, scale: str = "model"
) -> Validated:
    check_scale(result, scale)
    if isinstance(source := result.rows().source, Partitioned) and source.address is not None:
        check_together({Feature.CROSS_VALIDATION, Feature.ON_WORKERS}, address=source.address)
    plan = dealt(result, folds, groups, seed)
    objective, design = result.origin or (result.objective, result.design)
    rests_on_sums = not (objective.needs_rows or design.learned or design.absorbed or scale != "model")
    if rests_on_sums and plan.blocks is not None:
        totals = _from_sums(result, objective, design, plan)
    else:
        totals = added(_refitted(result, objective, design, plan, fold, scale) for fold in plan.scored)
    if totals is None or not totals.n:
        raise SumsqError.of("choosing.all_unseen")
    never_held_out = plan.held_out(0).sum() if plan.is_forward else 0
    unseen, notes = round(result.n - never_held_out) - int(totals.n), [plan.note]
    if unseen:
        notes.append(Message("choosing.warning.unseen", count=unseen))
    return Validated(measures_of(totals, result, scale) | {"unseen": unseen}, tuple(notes))


@contextmanager
def _in_fold(plan: Folds, fold: int) -> Iterator[None]:
    try:
        yield
    except SumsqError as error:
        raise SumsqError.of(
            "choosing.fold_fails", fold=fold + (not plan.is_forward), cause=error.message
        ) from None


def _refitted(
    result: Result, objective: Objective, design: Design, plan: Folds, fold: int, scale: str
) -> ErrorTotals | None:
    source, meanings = result.rows().source, result.problem.statistics.meanings

    def counted(copies: Floats) -> Any:
        return with_arrays(source, {COPIES: copies})

    roles = design.roles._replace(freq=COPIES, clusters=())
    roles = roles if design.shifts else roles._replace(time=None, panel=None)
    with _in_fold(plan, fold):
        fitted = counted(plan.fitted(fold))
        unlearned = with_lessons(bind(design.formula, design.variables, design.dot, roles), fitted)
        rows = Data.of(
            unlearned.choosing(design.choice) if design.responses else unlearned, fitted, meanings=meanings
        )
        statistics, objective = objective.first_pass(rows)
        problem = Problem(statistics)
        (fit,) = objective.solve(problem, EstimationSample(problem, rows), Choice())
        fit = fit.forecaster
        held = Data.of(
            fit.design.structural, counted(plan.held_out(fold)), once=True, meanings=meanings, fitting=False
        )
        return held.total(Scoring.of(fit, scale, True, fit.design))


def _from_sums(result: Result, objective: Objective, design: Design, plan: Folds) -> ErrorTotals | None:
    def sums_of(_: int, frame: ModelFrame) -> Sums:
        return cross(frame.rows, design.families, weight=design.weight)

    assert plan.blocks is not None
    by_fold, whole = _by_fold(result, plan, sums_of), result.problem.whole
    counts = np.bincount(plan.blocks, plan.copies, len(by_fold)).round().astype(np.int64)
    earlier = list(accumulate(by_fold, initial=Sums()))
    later = list(accumulate(reversed(by_fold), initial=Sums()))[::-1]
    jobs = {}
    for fold in plan.scored:
        sums = earlier[fold] if plan.is_forward else earlier[fold] + later[fold + 1]
        n = counts[:fold].sum() if plan.is_forward else counts.sum() - counts[fold]
        with _in_fold(plan, fold):
            problem = Problem(replace(whole, design=design, sums=sums, n=int(n)))
            (fit,) = objective.solve(problem, EstimationSample(problem, ONE_PASS), Choice())
        jobs[fold] = Scoring.of(fit, "model", True, design)

    def errors_of(fold: int, frame: ModelFrame) -> ErrorTotals:
        return jobs[fold](frame) if fold in jobs else ErrorTotals.none()

    return reduce(operator.add, _by_fold(result, plan, errors_of))


def _by_fold(result: Result, plan: Folds, job: Callable[[int, ModelFrame], Total]) -> list[Total]:
    """Run a job on each fold's rows of each batch, and add up its results for each fold."""

    def with_blocks() -> Iterator[tuple[ModelFrame, Blocks]]:
        assert plan.blocks is not None
        start = 0
        for frame in result.sample.scan(lambda frame: frame, cells=READING):
            blocks, start = plan.blocks[start : start + frame.batch.n], start + frame.batch.n
            yield frame, blocks if frame.positions is None else blocks[frame.positions]

    total = threads.total(partial(_of_batch, job, plan.count + plan.is_forward), with_blocks())
    assert total
    return list(total.totals)


def _of_batch(
    job: Callable[[int, ModelFrame], Any], count: int, item: tuple[ModelFrame, Blocks]
) -> Each[Any]:
    frame, blocks = item
    order = np.argsort(blocks, kind="stable")
    ends = np.bincount(blocks, minlength=count).cumsum().tolist()
    rows, positions = frame.rows.take(order), order if frame.positions is None else frame.positions[order]
    runs = (slice(start, end) for start, end in zip([0, *ends], ends, strict=False))
    return Each(
        [
            job(fold, frame._replace(rows=rows.take(run), positions=positions[run]))
            for fold, run in enumerate(runs)
        ]
    )
