"""Variance that is uneven, and robust variances that rest on few rows or clusters."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.formula.absorbed import effect_name
from sumsq.inference.diagnostics.checks import UNEVEN
from sumsq.inference.diagnostics.findings import ALPHA, Doubt, Trouble
from sumsq.inference.distributions import ENDLESS, Test, f_tail, t_critical, t_tail
from sumsq.inference.doubts import excerpt, shares
from sumsq.inference.doubts.opinion import LIKELY_P, MATERIAL, SURE_P, Remedy, SecondOpinion, advised, use
from sumsq.inference.doubts.panels import MIN_CLUSTERS
from sumsq.inference.doubts.partialled import RowValues
from sumsq.inference.doubts.rivals import Rival, spreading
from sumsq.inference.vcov.covariance import INFLATING
from sumsq.messages import Message, joined, listed, quoted
from sumsq.regression.ordering import possible_units

BAD_SIZE, POOR_SIZE = 0.14, 0.09  # rates of false findings that make a clear and a likely trouble
LOPSIDED = 6  # normal values count in effect for a third of their number, and skewed ones for under a sixth
ENOUGH = 60  # rows or clusters in effect, with which nothing is doubted
LARGE_SHARE = 0.12  # of a term, in one row
SPREAD_HANDICAP = 0.5  # in log likelihood, since a spread has many shapes to choose from

TOO_FEW = 4.5  # clusters in effect, with which plain clustered errors are always doubted
HOPELESS = 3  # rows or clusters in effect, below which even a tiny p-value means little
ALONE = 1.5  # clusters in effect, as where one state is the only control. The fit takes up its noise.
FEW_ROWS = 25  # in effect, in a unit that decides a term
CLUSTER_SLACK = 3  # times, by which a cluster's rows hold less of a term on average than the farthest does
DEGREES_PER_RESTRICTION = 10  # that a robust F test needs, beyond its first
DOMINANT = 0.2  # of the rows. Beside such a cluster among many, only CR3 holds its size.


def uneven(opinion: SecondOpinion) -> Doubt | None:
    """Classical errors of rows whose variance differs."""
    checks = opinion.checks
    found = next((finding for finding in checks.findings if finding.key in UNEVEN), None)
    cause, doubt = found or checks.likely_uneven, None
    if cause:
        safer = opinion.under(Remedy("HC3"))
        note = cause if safer or not opinion.scores.has_leverage else joined(cause, Message("doubts.no_hc3"))
        doubt = opinion.weighed(note, safer, is_clear=bool(found), may_be_large=True)
    if doubt or not opinion.covariance.is_classical:
        return doubt
    if not checks.tests:
        return _uneven_by_term(opinion, may_be_clear=True)
    # The tests weigh all rows alike, and so miss a few that decide a term.
    if not (opinion.found.any() and shares.largest_share(opinion.scores) >= LARGE_SHARE):
        return None
    return _uneven_by_rival(opinion) if opinion.problem.n < ENOUGH / 2 else _uneven_by_term(opinion, False)


def _spreading(t: Floats, values: RowValues) -> Rival:
    return spreading(values.terms, values.residuals, t)


def _uneven_by_rival(opinion: SecondOpinion) -> Doubt | None:
    """The same in rows too few for a test: a spread that grows with a term explains them better than it."""
    t = np.nan_to_num(opinion.fit.coefficients.t[opinion.terms.columns])
    rival = excerpt.of_few_rows(opinion.terms, opinion.fit.sample, partial(_spreading, t))
    if not (is_lost := opinion.lost_to(rival, handicap=SPREAD_HANDICAP)).any():
        return None
    return _called_uneven(opinion, is_lost, is_clear=True)


def _uneven_by_term(opinion: SecondOpinion, may_be_clear: bool) -> Doubt | None:
    """The same, from each term's robust variance. A fit with instruments has no other test."""
    ratios, errors = shares.unevenness(opinion.terms, opinion.fit.sample)
    if not (is_suspect := (ratios >= MATERIAL) & (errors > 0)).any():
        return None
    pairs = zip(ratios[is_suspect], 2 / errors[is_suspect] ** 2, strict=True)
    p = min(f_tail(ratio, df, ENDLESS) for ratio, df in pairs) * len(ratios)  # as χ² of the same variance
    if p >= (LIKELY_P if may_be_clear else 2 * LIKELY_P):  # a few rows give weak evidence at best
        return None
    return _called_uneven(opinion, is_suspect, may_be_clear and p < SURE_P)


def _called_uneven(opinion: SecondOpinion, terms: Mask, is_clear: bool) -> Doubt | None:
    remedy = Remedy("HC3" if opinion.scores.has_leverage else "HC1")
    cause, safer = Message("doubts.uneven", terms=listed(opinion.terms.names(terms))), opinion.under(remedy)
    return opinion.weighed(advised(cause, remedy if safer else None), safer, is_clear)


def leverage(opinion: SecondOpinion) -> Doubt | None:
    """HC0 to HC3, or HAC, where rows of high leverage decide a term."""
    kind, scores, n = opinion.covariance.kind, opinion.scores, opinion.problem.n
    left = (scores.df + 1) / n  # of a residual's variance, on average, by the other terms
    is_shrunk = kind == "HC0" and left < 1 / MATERIAL
    if not kind.startswith(("HC", "HAC")) or not (is_shrunk or shares.largest_share(scores) >= 1 / ENOUGH):
        return None
    held = shares.of_rows(opinion.terms, opinion.fit.sample)
    kept = held.kept * left
    biases = {"HC1": kept * n / scores.df, "HC2": np.ones_like(kept), "HC3": 1 / kept}
    can_mend = kind not in ("HC3", "HAC") and scores.has_leverage
    if kind == "HAC":  # whose window joins neighbouring rows
        held = replace(held, effective=held.effective / (1 + max(opinion.checks.autocorrelation, 0)))
    return _judged(opinion, "rows", held, biases.get(kind, kept), Remedy("HC3") if can_mend else None)


def few_clusters(opinion: SecondOpinion) -> Doubt | None:
    """Clustered errors, where few clusters decide a term."""
    covariance, ways = opinion.covariance, opinion.problem.design.roles.clusters
    if covariance.largest_cluster * shares.largest_share(opinion.scores) < CLUSTER_SLACK / ENOUGH:
        return None
    held = min(
        shares.of_clusters(opinion.terms, opinion.fit.sample, ways), key=lambda way: way.effective.min()
    )
    kept = held.kept
    biases = {"cluster": kept * held.count / (held.count - 1), "CR2": np.ones_like(kept), "CR3": 1 / kept}
    bias = biases[covariance.kind]
    safest = "CR3" if held.largest > max(DOMINANT, 4 / held.count) else "CR2"
    can_mend = covariance.kind != safest and len(ways) == 1 and opinion.scores.has_leverage
    return _judged(opinion, "clusters", held, bias, Remedy(safest) if can_mend else None)


def one_unit(opinion: SecondOpinion, noted: Collection[str], other: Doubt | None) -> Doubt | None:
    """Findings that the few rows of one unit decide, as under a law of one state. Some are `noted` already.

    Robust errors take the unit's noise from its own residuals, from which the fit has taken most of it.
    So this is said of those, and beside any `other` doubt that advises them.
    """
    design, terms, sample = opinion.problem.design, opinion.terms, opinion.fit.sample
    ways = [way for way in possible_units(design) if way not in design.roles.clusters]
    trouble = other and other.trouble
    noted = {*noted, *(other.terms if other and trouble is Trouble.ALONE else ())}
    is_robust = opinion.covariance.choice.needs_rows or trouble is Trouble.DEPENDENCE
    is_suspect = opinion.found & ~np.isin([opinion.problem.names[j] for j in terms.columns], list(noted))
    if not (ways and is_robust and is_suspect.any()):
        return None
    if shares.largest_share(opinion.scores) < 1 / FEW_ROWS:
        return None
    is_suspect &= shares.of_rows(terms, sample).effective < FEW_ROWS
    if not is_suspect.any():
        return None
    for way, held in zip(ways, shares.of_clusters(terms, sample, ways), strict=True):
        if held.count >= MIN_CLUSTERS and (names := terms.names(is_suspect & (held.effective < ALONE))):
            note = Message("doubts.one_unit", terms=listed(names), column=quoted(effect_name(way)))
            return Doubt(note, tuple(names), Trouble.ALONE)
    return None


def _judged(
    opinion: SecondOpinion, units: str, held: shares.Shares, bias: Floats, remedy: Remedy | None
) -> Doubt | None:
    """Judge each term by the rate of false findings that its effective count of rows or clusters gives.

    `bias` is what its variance comes to on average, as a share of the true one.
    """
    coefficients, columns, problem = opinion.fit.coefficients, opinion.terms.columns, opinion.problem
    covariance, in_use = opinion.covariance, np.broadcast_to(coefficients.df, coefficients.p.shape)[columns]
    size = t_tail(t_critical(1 - ALPHA, in_use) * np.sqrt(bias), held.degrees)
    # Where a few remote rows decide a term, their variance may well be the largest too. The fit then takes
    # more from the residuals: as a cautious guess, its usual share twice more.
    is_lopsided = (held.effective < min(held.count / LOPSIDED, ENOUGH)) & (in_use > 2 * held.degrees)
    cautious_t = coefficients.t[columns] * np.sqrt(bias * np.where(is_lopsided, held.kept**2, 1))
    is_shaky = (coefficients.p[columns] < ALPHA) & (t_tail(cautious_t, held.degrees) >= ALPHA)
    rejects_too_often = size >= BAD_SIZE
    may_be_false = is_shaky & ((size >= POOR_SIZE) | is_lopsided)
    has_too_few = (held.effective < TOO_FEW) & (covariance.kind == "cluster")
    has_own_note = np.isin(columns, covariance.lonely_columns(problem.names))
    unsafe = (rejects_too_often | may_be_false | has_too_few) & ~has_own_note
    fewest = held.effective[unsafe].min(initial=ENOUGH)
    is_hopeless = fewest < HOPELESS
    is_alone = units == "clusters" and is_hopeless and held.effective[unsafe].max() < ALONE
    remedy = None if is_alone or (is_hopeless and covariance.kind in INFLATING) else remedy
    if unsafe.any():
        names, least = opinion.terms.names(unsafe), f"{fewest:.2g}"
        cause = Message(f"doubts.few_{units}", terms=listed(names), effective=least, count=held.count)
        names = (*problem.names[: problem.design.intercept], *names)
    elif (test := opinion.f_test) and not covariance.satterthwaite and is_shaky_f(test, held.degrees.mean()):
        cause, names = Message(f"doubts.joint_{units}", terms=test.df or 0, count=held.count), ()
        if has_own_note.any():  # no errors mend a test of those terms
            is_hopeless, remedy = True, None
    else:
        return None
    safer = opinion.under(remedy)
    if remedy and (safer or remedy.vcov != "HC3"):  # which a row with a leverage of 1 rules out
        advice = [use(remedy)]
    else:
        advice = [Message("doubts.no_p" if is_hopeless else "doubts.no_remedy")]
    if not names and covariance.kind.startswith("HC"):
        advice = [*(advice if safer else ()), Message("doubts.if_even")]
    doubt = opinion.weighed(joined(cause, *advice), safer, is_clear=True)
    trouble = Trouble.ALONE if is_alone else Trouble.FEW if names else Trouble.TESTS
    return doubt and doubt._replace(terms=names, trouble=trouble)


def is_shaky_f(test: Test, degrees: float) -> bool:
    """Whether an F test rejects, but would not as Hotelling's T² with so many degrees."""
    f, p, count, _ = test
    if not (count and p < ALPHA and degrees < DEGREES_PER_RESTRICTION * (count - 1)):
        return False
    left = degrees - count + 1
    return left <= 0 or f_tail(f * left / degrees, count, left) >= ALPHA
