"""The covariances of least squares. Each is a module whose `estimate` is a function of `Scores` and the rows.

Scores are float64, and every total of them is exact, so batches, threads and workers change no bit.
"""

from importlib import import_module
from numbers import Integral
from typing import Any, NamedTuple

from sumsq.exact import Exact
from sumsq.exact.codec import Json, exact_from, exact_to, float_to, texts, typed
from sumsq.formula import Design, Roles
from sumsq.formula.steps import step_from
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, sandwich, without_rows
from sumsq.messages import SumsqError, listed, quoted
from sumsq.regression.sample import EstimationSample


class Estimator(NamedTuple):
    """Where a covariance is estimated, and which options go with it."""

    module: str
    ways: int = 0  # of clustering that it can take; with any, it needs one
    in_order: bool = False  # whether it goes by the order of the rows, and so takes `lags`
    by_period: bool = False  # whether it goes by the totals of each time, and so takes them too


KINDS = {
    **dict.fromkeys(("classical", "known"), Estimator("")),
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), Estimator("heteroskedastic")),
    "HAC": Estimator("newey_west", in_order=True),
    "DK": Estimator("driscoll_kraay", by_period=True),
    "cluster": Estimator("clustered", ways=2),
    **dict.fromkeys(("CR2", "CR3"), Estimator("bias_reduced", ways=1)),
}
SPELLINGS = {kind.lower(): kind for kind in KINDS} | {"iid": "classical", "robust": "HC1", "nw": "HAC"}


def choose(vcov: str | None, lags: int | None, roles: Roles) -> Choice:
    """Check the options, before any rows are read."""
    kind = (
        SPELLINGS.get(str(vcov).lower()) if vcov is not None else "cluster" if roles.clusters else "classical"
    )
    if kind is None:
        named = listed(each for each in KINDS if each not in ("cluster", "known"))
        raise SumsqError.of("options.vcov", value=quoted(str(vcov)), choices=named)
    if kind == "known" and roles.weights is None:
        raise SumsqError.of("inference.known_weights")
    if KINDS[kind].ways and not roles.clusters:
        raise SumsqError.of("options.no_cluster")
    if not KINDS[kind].ways and roles.clusters:
        raise SumsqError.of("options.vcov_and_cluster", value=quoted(kind))
    if len(roles.clusters) > 2 or len(set(roles.clusters)) < len(roles.clusters):
        raise SumsqError.of("options.cluster", columns=listed(roles.clusters))
    if len(roles.clusters) > KINDS[kind].ways:
        raise SumsqError.of("fit.one_way", kind=kind)
    if KINDS[kind].by_period and roles.time is None:
        raise SumsqError.of("time.dk_needs_time")
    if lags is not None and not (KINDS[kind].in_order or KINDS[kind].by_period):
        raise SumsqError.of("options.lags_alone")
    if lags is not None and not (isinstance(lags, Integral) and lags >= 0):
        raise SumsqError.of("options.lags", value=quoted(str(lags)))
    if KINDS[kind].in_order and roles.freq is not None:
        raise SumsqError.of("options.lags_freq")
    return Choice(kind, None if lags is None else int(lags))


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """The covariance that was chosen, from a pass over the rows if it needs one."""
    design = scores.problem.design
    if design.roles.panel and design.roles.time and not design.shifts and not KINDS[choice.kind].in_order:
        from sumsq.regression.ordering import checked_step

        # Lags and Newey–West errors find a repeated time themselves.
        choice = choice._replace(step=checked_step(sample))
    if not choice.needs_rows or scores.df <= 0:
        return without_rows(choice, scores)
    if not scores.solution.estimable:
        return sandwich(choice.kind, scores, Exact.zeros(0, 0), lags=choice.lags)
    found: Covariance = import_module(f"{__name__}.{KINDS[choice.kind].module}").estimate(
        choice, scores, sample
    )
    return found


def state_of(covariance: Covariance, design: Design) -> dict[str, Any]:
    """A covariance of least squares as JSON."""
    degrees = {}
    if covariance.satterthwaite:
        from sumsq.inference.vcov import satterthwaite

        size = len(covariance.bread.estimable)
        degrees = {"satterthwaite": satterthwaite.state_of(covariance.satterthwaite, size, design.intercept)}
    return {
        **degrees,
        "vcov": covariance.kind,
        "df": None if covariance.is_unscaled else covariance.df,
        "meat": exact_to(covariance.meat) if isinstance(covariance.meat, Exact) else None,
        **({"overlap": exact_to(covariance.overlap)} if covariance.overlap else {}),
        "lags": covariance.lags,
        **({"step": list(covariance.step)} if covariance.step else {}),
        **({"within": list(covariance.within)} if covariance.within else {}),
        "clusters": list(covariance.clusters),
        "lonely": list(covariance.lonely),
        "term_df": list(map(float_to, covariance.term_df)),
    }


def restore(state: Json, scores: Scores) -> Covariance:
    """The covariance that `state_of` wrote."""
    if state["vcov"] not in KINDS:
        raise SumsqError.of("storage.invalid", part="vcov")
    choice = Choice(state["vcov"], state["lags"] and typed(int, state["lags"]))
    if state["meat"] is None:
        return without_rows(choice, scores)
    term_df, degrees = tuple(map(float, state["term_df"])), None
    if "satterthwaite" in state:
        from sumsq.inference.vcov import satterthwaite

        intercept = scores.problem.design.intercept
        degrees = satterthwaite.restore(state["satterthwaite"], scores.rank, intercept)
    return sandwich(
        choice.kind,
        scores,
        exact_from(state["meat"]),
        overlap=exact_from(state["overlap"]) if "overlap" in state else None,
        lags=choice.lags,
        step=step_from(state.get("step")),
        within=texts(state.get("within", [])),
        clusters=tuple(typed(int, count) for count in state["clusters"]),
        lonely=texts(state["lonely"]),
        term_df=term_df,
        satterthwaite=degrees,
    )
