"""The table that `bootstrap` gives: the choice of its kind, its figures and its notes."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from numbers import Integral

import numpy as np

from sumsq.columns import Floats
from sumsq.estimators.bootstrap.functions import Functions, involved_in
from sumsq.estimators.bootstrap.resampling import MAX_DUMMIES, moves, whitened, within_units
from sumsq.estimators.bootstrap.units import Draws, Units
from sumsq.estimators.bootstrap.wild import WEBB, Weights, wild_tests
from sumsq.estimators.compatibility import Feature, check_together
from sumsq.estimators.result import Result
from sumsq.exact import Exact
from sumsq.inference.delta import DeltaMethod, Tabulated
from sumsq.inference.distributions import check_level, t_tail
from sumsq.inference.doubts import MAX_TERMS, shares
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.vcov import KINDS
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.passes.folds import checked_seed
from sumsq.passes.in_memory import check_size

BOOTSTRAPS = "rows", "clusters", "wild"
MAX_REPS = 1_000_000
POOR_COVERAGE = 0.12  # the share of 95% percentile intervals that miss, from which a note says so


def checked_draws(reps: int, seed: int, level: float) -> Draws:
    """Refuse resamples too few to have an interval's ends among them."""
    check_level(level)
    least = math.ceil(2 / (1 - level) - 1 - 1e-9)
    if isinstance(reps, bool) or not (isinstance(reps, Integral) and least <= reps <= MAX_REPS):
        raise SumsqError.of("bootstrap.reps", value=quoted(str(reps)), least=least, most=MAX_REPS)
    return Draws(int(reps), checked_seed(seed))


def units_of(result: Result, kind: str | None, has_kinds: bool = True) -> Units:
    """What is drawn for a kind of bootstrap, or by default."""
    ways = result.design.roles.clusters
    if kind not in (None, *BOOTSTRAPS):
        raise SumsqError.of("bootstrap.kind", value=quoted(str(kind)), choices=listed(BOOTSTRAPS))
    check_together({Feature.BOOTSTRAP, *result.objective.features})
    result.rows()
    if kind == "clusters" and not ways:
        raise SumsqError.of("bootstrap.no_clusters")
    if kind is None and KINDS.get(result.choice.kind, KINDS["classical"]).follows_time:
        raise SumsqError.of("bootstrap.in_time" if has_kinds else "bootstrap.mediation_in_time")
    return Units(result.sample, () if kind == "rows" else ways)


def bootstrap(
    result: Result, texts: Sequence[str], kind: str | None, draws: Draws, level: float
) -> Tabulated:
    """Bootstrap some functions of a fit's coefficients, or else each of its terms."""
    units, functions = units_of(result, kind), Functions.of(result, texts)
    if not functions.names:
        raise SumsqError.of("bootstrap.no_terms")
    if kind == "wild" or (kind is None and units.ways):
        model = _for_wild(result, functions, units)
        if isinstance(model, Result):
            return _wild(result, model, functions, units, draws, level)
        if kind == "wild":
            raise SumsqError(model)
    values = functions.values(moves(result, functions, units, draws))
    table = percentiles(
        result, "bootstrap", functions.names, functions.estimates, values, units, draws, level
    )
    return table._replace(notes=(*table.notes, *cautions(result, functions, units)))


def percentiles(
    result: Result,
    kind: str,
    names: Sequence[str],
    estimates: Floats,
    values: Floats,
    units: Units,
    draws: Draws,
    level: float,
) -> Tabulated:
    """The table of some estimates. `values` has a row of resamples for each, with NaN for a failure."""
    errors, p, low, high = np.full((4, len(names)), np.nan)
    failed = np.isnan(values).sum(axis=1)
    for i in np.flatnonzero(~np.isnan(estimates)):
        found = np.sort(values[i])[: draws.reps - failed[i]]
        if (place := math.floor((len(found) + 1) * (1 - level) / 2 + 1e-9)) >= 1:
            scale = np.abs(found - estimates[i]).max()  # so that no square overflows
            errors[i] = ((found - estimates[i]) / scale).std(ddof=1) * scale if scale else 0
            low[i], high[i] = found[place - 1], found[-place]
            p[i] = min(2 * (min((found <= 0).sum(), (found >= 0).sum()) + 1) / (len(found) + 1), 1)
    # A penalty or an inequality pulls the coefficients one way, so 0 among their values is no test.
    is_tested = (errors > 0) & (result.scores is not None) & (not result.perfect)
    t, p = (
        np.where(is_tested, figure, np.nan) for figure in (estimates / np.where(errors > 0, errors, 1), p)
    )
    failed[np.isnan(estimates)] = 0
    figures = {"std_error": errors, "statistic": t, "p_value": p, "conf_low": low, "conf_high": high}
    method = Message(f"bootstrap.{'clusters' if units.ways else 'rows'}", reps=draws.reps, seed=draws.seed)
    notes = [method]
    if failed.any():
        notes.append(
            Message(
                "bootstrap.warning.failed",
                count=int(failed.max()),
                reps=draws.reps,
                terms=listed(compress(names, failed)),
            )
        )
    numbers = {"estimate": estimates, **figures, "failed": failed}
    return Tabulated(kind, {"term": list(names)}, numbers, tuple(notes), result.design.response_name, level)


def _for_wild(result: Result, functions: Functions, units: Units) -> Result | Message:
    """The fit on which the wild bootstrap works, or the reason why there is none."""
    if not (result.scores and result.scores.has_leverage):
        return Message("bootstrap.wild_estimator")
    if not functions.are_linear:
        return Message("bootstrap.wild_linear")
    if len(units.ways) > 1:
        return Message("bootstrap.wild_ways")
    return within_units(result, units) or Message("bootstrap.wild_effects", most=MAX_DUMMIES)


def _wild(
    result: Result, model: Result, functions: Functions, units: Units, draws: Draws, level: float
) -> Tabulated:
    """The table of the wild bootstrap. Its errors and t are the usual robust ones, which it calibrates."""
    choice, scores = Choice("cluster" if units.ways else "HC1"), model.scores
    assert scores
    robust = result if result.choice == choice else result.under(choice, result.sample)
    delta = DeltaMethod(result.problem, robust.wald, result.aliases)
    usual = delta.of(Exact.of_floats(np.nan_to_num(functions.estimates)), functions.forms, {})
    tested = np.flatnonzero(np.isfinite(usual.t) & np.isfinite(functions.estimates))
    directions = whitened(functions.forms_in(model), scores)[tested]
    lengths = np.array([math.hypot(*direction) for direction in directions])
    check_size(size := units.size if units.ways else result.n, 5 * scores.rank)
    weights, (p, low, high) = Weights.of(size, draws), np.full((3, len(functions.names)), np.nan)
    tests = wild_tests(scores, directions / lengths[:, None], units, weights)
    for i, length, test in zip(tested, lengths, tests, strict=True):
        p[i] = test.p_value(functions.estimates[i] / length)
        low[i], high[i] = (
            functions.estimates[i] - length * test.end(side, 1 - level + 1e-12) for side in (1, -1)
        )
    method = Message(
        f"bootstrap.wild_{'all' if weights.are_all else 'drawn'}",
        units=Message(f"bootstrap.by_{'cluster' if units.ways else 'row'}"),
        weights=Message("bootstrap.webb" if weights.values is WEBB else "bootstrap.signs"),
        reps=weights.draws.reps,
        **{} if weights.are_all else {"seed": draws.seed},
    )
    numbers = {"estimate": functions.estimates, "std_error": usual.errors, "statistic": usual.t, "p_value": p}
    numbers |= {"conf_low": low, "conf_high": high, "failed": np.zeros(len(p), np.int64)}
    notes = method, *cautions(result, functions, units, robust)
    return Tabulated(
        "bootstrap", {"term": list(functions.names)}, numbers, notes, result.design.response_name, level
    )


def cautions(
    result: Result, functions: Functions, units: Units, calibrated: Result | None = None
) -> Iterator[Message]:
    """What resampling does not mend, for some functions of the coefficients.

    `calibrated` is the fit under the errors that a wild bootstrap goes by.
    """
    scores, covariance = result.scores, result.covariance
    if scores is None or isinstance(covariance, Unavailable):
        yield Message("bootstrap.pulled")
        return
    is_moved = list(map(any, covariance.shock_effects(result.names, functions.forms)))
    lonely = covariance.on_one_cluster(result.problem, involved_in(functions.forms[is_moved]))
    involved = involved_in(functions.forms)
    if not units.ways and (covariance.clusters or covariance.lags is not None):
        yield Message("bootstrap.independent")
    unmended = result.unmended_by_resampling(involved)
    if calibrated and not (lonely or unmended):
        unmended = calibrated.unmended_by_resampling(involved)
    for cause in (*lonely, *unmended):
        yield Message("bootstrap.warning.unmended", cause=cause)
    columns = [j for j in involved if j in covariance.variances and result.problem.columns[j].term.pieces]
    if columns and calibrated is None:
        terms = Partialled(scores, columns[:MAX_TERMS])
        for held in (
            shares.of_clusters(terms, result.sample, units.ways)
            if units.ways
            else [shares.of_rows(terms, result.sample)]
        ):
            # A percentile interval is as wide as a normal one from an uncorrected robust error.
            if (is_poor := t_tail(1.96 * np.sqrt(held.kept), held.degrees) >= POOR_COVERAGE).any():
                least = f"{held.effective.min():.2g}"
                few = Message("bootstrap.warning.few", terms=listed(terms.names(is_poor)), effective=least)
                has_wild = scores.has_leverage and functions.are_linear and len(units.ways) < 2
                yield Message("bootstrap.warning.try_wild", cause=few) if has_wild else few
                return
