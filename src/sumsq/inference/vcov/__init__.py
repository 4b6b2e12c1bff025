"""The covariances that a user can choose. Each is a module whose `estimate` takes `Scores` and the rows.

Scores are float64, and every total of them is exact, so batches, threads and workers change no bit.
"""

from importlib import import_module
from numbers import Integral
from typing import Any, NamedTuple

from sumsq.exact import Exact
from sumsq.exact.codec import Json, exact_from, exact_to, float_to, texts, typed
from sumsq.formula import Roles
from sumsq.formula.steps import step_from
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, Shock, sandwich, without_rows
from sumsq.messages import SumsqError, Unavailable, listed, quoted
from sumsq.regression.sample import EstimationSample


class CovarianceKind(NamedTuple):
    """Where a covariance is estimated, and which options go with it."""

    module: str
    is_clustered: bool = False
    uses_leverage: bool = False
    in_order: bool = False  # whether it goes by the order of the rows, and so takes `lags`
    by_period: bool = False  # whether it goes by the totals of each time, and so takes them too

    @property
    def follows_time(self) -> bool:
        return self.in_order or self.by_period


MAX_WAYS = 6  # of clustering. Each combination of them has totals of its own: 63 in all.
KINDS = {
    **dict.fromkeys(("classical", "known"), CovarianceKind("")),
    **dict.fromkeys(("HC0", "HC1"), CovarianceKind("heteroskedastic")),
    **dict.fromkeys(("HC2", "HC3"), CovarianceKind("heteroskedastic", uses_leverage=True)),
    "HAC": CovarianceKind("newey_west", in_order=True),
    "DK": CovarianceKind("driscoll_kraay", by_period=True),
    "cluster": CovarianceKind("clustered", is_clustered=True),
    **dict.fromkeys(("CR2", "CR3"), CovarianceKind("bias_reduced", is_clustered=True, uses_leverage=True)),
}
SPELLINGS = {kind.lower(): kind for kind in KINDS} | {"iid": "classical", "robust": "HC1", "nw": "HAC"}


def choose(vcov: str | None, lags: int | None, roles: Roles) -> Choice:
    """The covariance that some options ask for, checked before any rows are read."""
    name = (
        SPELLINGS.get(str(vcov).lower()) if vcov is not None else "cluster" if roles.clusters else "classical"
    )
    if name is None:
        choices = listed(name for name in KINDS if name not in ("cluster", "known"))
        raise SumsqError.of("options.vcov", value=quoted(str(vcov)), choices=choices)
    kind, ways = KINDS[name], roles.clusters
    if name == "known" and roles.weights is None:
        raise SumsqError.of("inference.known_weights")
    if kind.is_clustered and not ways:
        raise SumsqError.of("options.no_cluster")
    if ways and not kind.is_clustered:
        raise SumsqError.of("options.vcov_and_cluster", value=quoted(name))
    if len(ways) > MAX_WAYS or len(set(map(frozenset, ways))) < len(ways):
        raise SumsqError.of("options.cluster", columns=listed(roles.cluster_names), most=MAX_WAYS)
    if kind.by_period and roles.time is None:
        raise SumsqError.of("time.dk_needs_time")
    if lags is not None and not kind.follows_time:
        raise SumsqError.of("options.lags_alone")
    if lags is not None and not (isinstance(lags, Integral) and lags >= 0):
        raise SumsqError.of("options.lags", value=quoted(str(lags)))
    return Choice(name, None if lags is None else int(lags))


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """The covariance that was chosen, from a pass if it needs one.

    Without the rows it is then unavailable.
    """
    design, kind = scores.problem.design, KINDS[choice.kind]
    if isinstance(sample.data, Unavailable):
        return without_rows(choice, scores)
    is_placed = design.roles.time and (design.roles.panel or design.roles.is_one_series)
    if is_placed and not design.shifts and not kind.in_order:
        from sumsq.regression.ordering import checked_step

        # Lags and Newey–West errors find a repeated time themselves.
        choice = choice._replace(step=checked_step(sample))
    if not choice.needs_rows or scores.df <= 0:
        return without_rows(choice, scores)
    if isinstance(scores.usual_meat, Unavailable):  # the estimator has no scale to go by
        return sandwich(choice.kind, scores, scores.usual_meat, lags=choice.lags)
    if not scores.rank:
        return sandwich(choice.kind, scores, Exact.zeros(0, 0), lags=choice.lags)
    covariance: Covariance = import_module(f"{__name__}.{kind.module}").estimate(choice, scores, sample)
    return covariance


def state_of(covariance: Covariance) -> dict[str, Any]:
    """Encode a covariance for a model file."""
    return {
        **({"satterthwaite": covariance.satterthwaite.state()} if covariance.satterthwaite else {}),
        "vcov": covariance.kind,
        "df": None if covariance.is_unscaled else covariance.df,
        "meat": exact_to(covariance.meat) if isinstance(covariance.meat, Exact) else None,
        **({"overlap": exact_to(covariance.overlap)} if covariance.overlap else {}),
        "lags": covariance.lags,
        **({"step": list(covariance.step)} if covariance.step else {}),
        **({"within": list(covariance.within)} if covariance.within else {}),
        "clusters": list(covariance.clusters),
        "lonely": sorted(covariance.lonely),
        **({"shocks": list(map(dict, covariance.shocks))} if covariance.shocks else {}),
        "term_df": list(map(float_to, covariance.term_df)),
    }


def restore(state: Json, scores: Scores) -> Covariance:
    """The covariance that `state_of` wrote."""
    if state["vcov"] not in KINDS:
        raise SumsqError.of("storage.invalid", part="vcov")
    choice = Choice(state["vcov"], state["lags"] and typed(int, state["lags"]))
    if state["meat"] is None:
        return without_rows(choice, scores)
    by_contrast = _by_contrast(state["satterthwaite"], choice, scores) if "satterthwaite" in state else {}
    return sandwich(
        choice.kind,
        scores,
        exact_from(state["meat"]),
        overlap=exact_from(state["overlap"]) if "overlap" in state else None,
        lags=choice.lags,
        step=step_from(state.get("step")),
        within=texts(state.get("within", [])),
        clusters=tuple(typed(int, count) for count in state["clusters"]),
        shocks=tuple(map(_shock_from, state.get("shocks") or [{name: 1} for name in texts(state["lonely"])])),
        term_df=tuple(map(float, state["term_df"])),
        **by_contrast,
    )


def _shock_from(signs: Json) -> Shock:
    return tuple((name, typed(int, sign)) for name, sign in typed(dict, signs).items())


def _by_contrast(state: Json, choice: Choice, scores: Scores) -> dict[str, Any]:
    """The fields of a covariance that depend on what is tested."""
    if choice.lags is not None:
        from sumsq.inference.vcov.long_run import Persistence

        persistence = Persistence.restore(state, choice.lags, scores.rank)
        return {"satterthwaite": persistence, "correction": persistence}
    from sumsq.inference.vcov import satterthwaite

    return {"satterthwaite": satterthwaite.restore(state, scores.rank, scores.problem.design.intercept)}


def has_degrees_by_term(choice: Choice) -> bool:
    return choice.kind == "CR2" or (KINDS[choice.kind].follows_time and choice.lags is None)
