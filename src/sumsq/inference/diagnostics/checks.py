"""What the residuals say: MAE, four tests, and plain words where an assumption clearly fails."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePath

from sumsq.columns import ONE, Form
from sumsq.exact import Exact, rounded
from sumsq.inference.diagnostics.findings import Checks
from sumsq.inference.diagnostics.totals import (
    E0,
    E2,
    F2,
    F3,
    GROWTH,
    R2,
    SIZE,
    E,
    Extreme,
    R,
    ResidualPass,
    ResidualTotals,
)
from sumsq.inference.diagnostics.variance import second_opinion
from sumsq.inference.distributions import UNDEFINED, Test, chi2_test, f_test, t_tail
from sumsq.inference.scores import Scores
from sumsq.messages import Message, Text, equals_probability, quoted, roughly
from sumsq.regression.logarithms import logarithm
from sumsq.regression.residuals import Residuals
from sumsq.regression.sample import EstimationSample
from sumsq.solve import orthogonalize

CLEAR_P = 1e-4  # a finding needs a p-value below this, and an effect large enough to matter:
UNEVEN_SHARE = 0.01  # the share of the variation in r² that the terms explain
CURVED_SHARE = 0.02  # the share of SSE that powers of the fitted value explain
OUTLIER_DISTANCE = 5.0  # standard errors that an outlier lies from the fit of the other rows
OUTLIER_GAP = 1.5  # and times as far as any row that is not one
PIVOTAL_LEVERAGE = 0.9  # the leverage at which one row settles a slope,
PIVOTAL_ROWS = 8  # among at least so many rows, and four for each term
# A second opinion is asked for on an outlier that uneven variance could explain, and on rows too few for
# Breusch–Pagan to be sure of anything.
DOUBTFUL_DISTANCE, FEW_ROWS, FEW_TERMS = 1e4, 500, 50
LIKELY_P = 0.02  # the p-value below which uneven variance is a better account than an outlier

UNEVEN = {"notes.uneven", "notes.uneven_growing"}


def measure(residuals: Residuals, sample: EstimationSample, scores: Scores | None) -> Checks:
    """MAE and the smearing factor, for any estimator. One with scores gets their autocorrelation too."""
    return _measures(residuals, sample.total(ResidualPass(residuals, influence=scores)))


def _measures(residuals: Residuals, totals: ResidualTotals) -> Checks:
    n, smeared = residuals.problem.n, logarithm(residuals.problem.design)
    smearing = rounded(totals.moments[GROWTH, ONE], n) if smeared else math.nan
    mae = rounded(totals.moments[SIZE, ONE] * residuals.unit * residuals.weight, residuals.problem.weight)
    return Checks(mae, smearing, autocorrelation=totals.autocorrelation)


def check(scores: Scores, sample: EstimationSample, classical: bool) -> Checks:
    """The measures, tests and findings of least squares.

    Uneven variance is worth a note only under classical errors.
    """
    problem = scores.problem
    job = ResidualPass(scores.residuals, scores)
    totals, in_order = sample.total_in_turn(job)
    measures = _measures(scores.residuals, totals)
    tests = dict.fromkeys(("Breusch-Pagan", "Durbin-Watson", "Jarque-Bera", "RESET"), UNDEFINED)
    if scores.is_perfect:  # residuals that are only rounding have a pattern, but no meaning
        return replace(measures, tests=tests)
    if in_order and not (problem.design.roles.time or problem.design.roles.panel):  # which give another order
        tests["Durbin-Watson"] = Test(rounded(totals.steps, totals.moments[R, R]), math.nan)
    tests["Jarque-Bera"] = jarque_bera(totals, problem.n)
    if not problem.effects:
        tests["Breusch-Pagan"], tests["RESET"] = breusch_pagan(totals, scores), reset(totals, scores)
    note, is_clear = _findings(job, sample, totals, tests)
    note = None if note and note.key in UNEVEN and not classical else note
    findings = (*_pivotal(totals, scores), *([note] if note and is_clear else []))
    return replace(measures, tests=tests, findings=findings, likely_uneven=None if is_clear else note)


def jarque_bera(totals: ResidualTotals, n: int) -> Test:
    """Jarque and Bera's test of normality, n/6·(skewness² + (kurtosis − 3)²/4)."""
    mean, second, third, fourth = (totals.moments[pair] / n for pair in ((ONE, R), (R, R), (R, R2), (R2, R2)))
    m2 = second - mean**2
    m3 = third - 3 * mean * second + 2 * mean**3
    m4 = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
    return chi2_test(rounded(n * (4 * m3**2 * m2 + (m4 - 3 * m2**2) ** 2), 24 * m2**4), 2)


def _projected(totals: ResidualTotals, scores: Scores, forms: list[Form]) -> Exact:
    """The coordinates of some columns along the orthonormal ones of √w·X."""
    kept = [scores.problem.forms[j] for j in scores.solution.estimable]
    return totals.against.between(forms, kept) @ scores.solution.r_inverse * (1 / scores.residuals.weight)


def breusch_pagan(totals: ResidualTotals, scores: Scores) -> Test:
    """Breusch and Pagan's test of even variance, in Koenker's form as in lmtest: n·R² of r² on the terms."""
    problem, df = scores.problem, len(scores.solution.estimable) - 1
    mean = totals.moments[ONE, R2] / problem.n
    spread = totals.moments[R2, R2] - problem.n * mean**2
    if spread <= problem.n * mean**2 / 10**18 or (df < 1 and problem.design.intercept):
        return UNDEFINED
    along = _projected(totals, scores, [{E2: Fraction(1), E0: -mean}])
    return chi2_test(rounded(problem.n * (along @ along.T).at(0, 0), spread), max(df, 1))


def reset(totals: ResidualTotals, scores: Scores) -> Test:
    """Ramsey's RESET, as in lmtest: the F test for adding the square and the cube of the fitted value."""
    powers: list[Form] = [{F2: Fraction(1)}, {F3: Fraction(1)}]
    along, unit = _projected(totals, scores, powers), scores.residuals.weight**-2
    whole = totals.against.between(powers) * unit

    def is_rounding(relation: Exact, size: Fraction) -> bool:
        return 10**20 * size <= sum(v * v * whole.at(j, j) for j, v in enumerate(relation.fractions()))

    # The residuals are orthogonal to the terms, so they meet only what the terms leave of the powers.
    remainder = whole - along @ along.T
    root = orthogonalize(remainder, is_rounding).r_inverse
    gain = root.T @ totals.against.between(powers, [{E: unit}])
    explained, df = (gain.T @ gain).at(0, 0), root.shape[1]
    if not df or scores.df <= df:
        return UNDEFINED
    rest = max(totals.moments[R, R] - explained, Fraction(0))
    return f_test(rounded(explained * (scores.df - df), rest * df), df, scores.df - df)


def _pivotal(totals: ResidualTotals, scores: Scores) -> list[Message]:
    """A note on the row, if any, that lies so far out in one variable that the other rows cannot check it."""
    if not totals.edges or scores.problem.n < max(PIVOTAL_ROWS, 4 * len(scores.solution.estimable)):
        return []
    (name, _), row = min(totals.edges.items(), key=lambda item: (item[1].complement, item[0]))
    if row.complement > 1 - PIVOTAL_LEVERAGE:
        return []
    return [
        Message(
            "notes.pivotal",
            place=without_folder(row.place),
            column=quoted(name),
            leverage=f"{1 - row.complement:.3g}",
        )
    ]


def _findings(
    job: ResidualPass, sample: EstimationSample, totals: ResidualTotals, tests: Mapping[str, Test]
) -> tuple[Message | None, bool]:
    """Give a note on the first of these that holds: outliers, a curve, or uneven variance; and say if it is
    clear.

    They come in that order because an outlier fails both tests, and a curve makes the variance look uneven.
    """
    scores = job.scores
    assert scores
    n, curve, growing_p, is_growing = scores.problem.n, tests["RESET"], 1.0, False
    outliers = max(_outliers(totals, scores), key=len, default=[])
    doubtful = max(t for t, _ in outliers) < DOUBTFUL_DISTANCE if outliers else n <= FEW_ROWS
    if (
        doubtful
        and totals.fitted[1] - totals.fitted[0] > 1e-6
        and len(scores.solution.estimable) <= FEW_TERMS
    ):
        bar = min((abs(row.r) for _, row in outliers), default=math.inf) * (1 - 1e-6)
        opinion = second_opinion(job, sample, totals.fitted, bar)
        growing_p = opinion.uneven.p_value if opinion else 1.0
        if opinion and growing_p < (LIKELY_P if outliers else CLEAR_P):
            is_growing, curve = True, opinion.curved if not scores.problem.effects else curve
            outliers = outliers if _is_gross(opinion.distance, opinion.df, n) else []
    if outliers:
        return _outlying(outliers), True
    f, p, df, rest = curve
    if p < CLEAR_P and df and rest and f * df >= CURVED_SHARE / (1 - CURVED_SHARE) * rest:
        return Message("notes.curved", p=equals_probability(p)), True
    statistic, p, df, _ = tests["Breusch-Pagan"]
    p = p if df and statistic - df >= UNEVEN_SHARE * n else 1.0
    if is_growing or growing_p < min(p, LIKELY_P):
        return Message("notes.uneven_growing", p=equals_probability(growing_p)), is_growing or p < CLEAR_P
    return Message("notes.uneven", p=equals_probability(p)) if p < LIKELY_P else None, p < CLEAR_P


def _outlying(outliers: list[tuple[float, Extreme]]) -> Message:
    distance = min(t for t, _ in outliers)
    places = [without_folder(row.place) for _, row in outliers]
    if len(places) == 1:
        return Message("notes.outlier", place=places[0], distance=roughly(distance))
    first_places: tuple[Text, ...] = (*places[:5], "…") if len(places) > 5 else tuple(places)
    return Message("notes.outliers", count=len(places), distance=roughly(distance), places=first_places)


def _is_gross(distance: float, df: int, n: int) -> bool:
    """Whether a residual so many standard errors out would hardly occur among n rows by chance."""
    return bool(distance >= OUTLIER_DISTANCE and n * t_tail(distance, df) < CLEAR_P)


def _outliers(totals: ResidualTotals, scores: Scores) -> Iterator[list[tuple[float, Extreme]]]:
    """Each run of the largest residuals that stands far from the rest, with their distances.

    A run is judged by the spread of the other rows alone, so that two outliers cannot hide each other.
    """
    n, sse = scores.problem.n, float(totals.moments[R, R])
    sized = [(abs(row.r) / math.sqrt(row.complement), row) for row in totals.extremes if row.complement]
    sized.sort(key=lambda pair: -pair[0])
    for count in range(1, min(len(sized), max(n // 8, 1) + 1, scores.df - 3)):
        size, df = sized[count - 1][0], scores.df - count
        rest = sse - (size**2 if count == 1 else sum(row.r**2 for _, row in sized[:count]))
        sigma = math.sqrt(rest / df) if rest > 1e-12 * sse else 0.0
        distances = [(residual / sigma if sigma else math.inf, row) for residual, row in sized[:count]]
        if size >= OUTLIER_GAP * sized[count][0] and _is_gross(distances[-1][0], df, n):
            yield distances


def without_folder(place: Message) -> Message:
    """A row's place, with its file's name alone."""
    file = place.facts.get("file")
    return place.with_facts(file=PurePath(file).name) if isinstance(file, str) else place
