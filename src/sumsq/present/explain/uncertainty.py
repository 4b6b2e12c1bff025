"""Where a coefficient's standard error, t and confidence interval come from."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from sumsq.estimators.result import Result
from sumsq.estimators.working import Figure, Sheet, Working, root
from sumsq.inference.distributions import t_critical
from sumsq.messages import Catalogue, Unavailable, available, equals_probability, figure, quoted
from sumsq.present import equation
from sumsq.present.explain.document import Block, Chain, FigureTable, prose, step
from sumsq.present.explain.errors import BINARY_NOISE, weighted
from sumsq.present.numbers import resolving
from sumsq.present.summary import covariance_name, has_named_errors

MAX_COEFFICIENTS = 7  # in the table
TEST_DIGITS = 4  # as in a table of t. Every digit here asks more of all the steps before.


class Coefficient(NamedTuple):
    """A coefficient on the sheet, and the entry of (X'X)⁻¹ that its variance is a multiple of."""

    symbol: str
    estimate: Figure
    formula: str = ""
    entry: Working | None = None


class CoefficientTest(NamedTuple):
    error: Figure
    t: Figure
    critical: Figure
    low: Figure
    high: Figure


def unworked(sheet: Sheet, result: Result) -> dict[int, Coefficient]:
    """The first coefficients of a fit that no steps lead to."""
    kept = [j for j in result.problem.reported if j not in result.aliases][:MAX_COEFFICIENTS]
    return {j: Coefficient("bⱼ", sheet.figure(result.beta.at(j), equation.digits(result))) for j in kept}


def steps(
    say: Catalogue, sheet: Sheet, result: Result, sse: Figure, worked: Mapping[int, Coefficient], level: float
) -> Iterator[Block]:
    """The steps from SSE to the standard errors, t and intervals of the coefficients in `worked`."""
    covariance = result.covariance
    if isinstance(covariance, Unavailable) or result.noiseless:
        return
    worked = {
        j: coefficient for j, coefficient in worked.items() if 0 < result.coefficients.errors[j] < math.inf
    }
    if not worked:
        return
    yield step(say, "sureness")
    variance = None
    if result.ols_scores and not covariance.is_unscaled:
        variance = sheet.figure(sse / (df := _freedom(sheet, result, result.ols_scores.df)), TEST_DIGITS)
        yield prose(say, weighted(result, "variance"), k=len(result.ols_scores.solution.estimable))
        if result.problem.effects:
            yield prose(say, "variance_absorbed", m=result.n - result.problem.df_total)
        yield Chain("df", "n − k − m" if result.problem.effects else "n − k", df.working, df)
        yield Chain("s²", "{SSE}/{df}", variance.working, variance)
    yield _origin(say, result, next(iter(worked.values())))
    degrees = {j: covariance.degrees_of_term(j) for j in worked}
    critical = {df: sheet.figure(float(t_critical(level, df)), TEST_DIGITS) for df in degrees.values()}
    tested = {
        j: _tested(sheet, result, j, coefficient, variance, critical[degrees[j]])
        for j, coefficient in worked.items()
    }
    first = next((j for j in equation.by_interest(result) if j in worked), next(iter(worked)))
    yield from _one(say, result, first, worked, tested, level)
    if len(worked) > 1:
        yield prose(say, "likewise")
        yield _table(say, result, list(worked.values()), tested)


def _freedom(sheet: Sheet, result: Result, df: int) -> Figure:
    """The residual degrees of freedom, worked as n less the terms and any absorbed levels."""
    total = result.problem.df_total
    left = sheet.figure(result.n) - sheet.figure(total - df)
    return sheet.figure(left - sheet.figure(result.n - total) if result.problem.effects else left)


def _origin(say: Catalogue, result: Result, worked: Coefficient) -> Block:
    """The sentence on how the standard errors in use are made."""
    covariance = available(result.covariance)
    name = covariance_name(covariance, result.design.roles.cluster_names) if has_named_errors(result) else ""
    if result.ols_scores is None:
        return prose(say, "se_other_named", name=name) if name else prose(say, "se_other")
    if covariance.is_unscaled:
        return prose(say, "se_known")
    if covariance.is_classical:
        return prose(say, "se_matrix" if worked.symbol == "bⱼ" else "se_line")
    kind = "se_clustered" if covariance.clusters else "se_robust" if covariance.lags is None else "se_serial"
    return prose(say, kind, name=name)


def _tested(
    sheet: Sheet, result: Result, j: int, of: Coefficient, variance: Figure | None, critical: Figure
) -> CoefficientTest:
    """One coefficient's standard error, t and interval, each worked from the one before."""
    covariance, b = available(result.covariance), of.estimate
    if of.entry and covariance.is_unscaled:
        error = sheet.figure(of.entry.root(), TEST_DIGITS)
    elif of.entry and variance and covariance.is_classical:
        error = sheet.figure((variance * of.entry).root(), TEST_DIGITS)
    else:
        error = sheet.figure(root(Fraction(*covariance.variances[j])), TEST_DIGITS)
    digits = resolving(float(result.estimates[j]), float(result.coefficients.errors[j]), TEST_DIGITS)
    low, high = (
        sheet.figure(end, digits, BINARY_NOISE * error.exact)
        for end in (b - critical * error, b + critical * error)
    )
    return CoefficientTest(error, sheet.figure(b / error, TEST_DIGITS), critical, low, high)


def _one(
    say: Catalogue,
    result: Result,
    j: int,
    worked: Mapping[int, Coefficient],
    tested: Mapping[int, CoefficientTest],
    level: float,
) -> Iterator[Block]:
    """The steps for one coefficient. In a line, the intercept's standard error has a formula of its own."""
    b, test, df = worked[j].symbol, tested[j], available(result.covariance).degrees_of_term(j)
    name, t = quoted(equation.term_names(result)[j]), result.choice.statistic_name
    if b == "bⱼ":
        yield prose(say, "for_term", name=name)
    for i in [j] if b == "bⱼ" else sorted(worked, reverse=True):
        (symbol, _, formula, _), error = worked[i], tested[i].error
        formula = formula if available(result.covariance).is_unscaled else f"s² × {formula}"
        name = f"SE({symbol})"
        yield Chain(name, f"√{{{formula}}}", error.source, error) if error.source else Chain(name, error)
    yield prose(say, "t_step", t=t, b=b)
    yield Chain(t, f"{{{b}}}/{{SE({b})}}", test.t.working, test.t)
    p, share = equals_probability(result.coefficients.p[j]), f"{100 * level:g}"
    yield prose(say, f"{t}_law", answers=["p"], df=figure(df), p=p, level=share)
    yield Chain(f"{t}*", test.critical)
    yield prose(say, "interval_step", t=t, level=share)
    for sign, end in ("−", test.low), ("+", test.high):
        yield Chain(f"{b} {sign} {t}*·SE({b})", end.working, end)


def _table(
    say: Catalogue, result: Result, worked: Sequence[Coefficient], tested: Mapping[int, CoefficientTest]
) -> FigureTable:
    covariance, names = available(result.covariance), equation.term_names(result)
    t = covariance.choice.statistic_name
    titles = ("SE", t, f"{t}*", f"b − {t}*·SE", f"b + {t}*·SE")
    columns = {"b": tuple(coefficient.estimate for coefficient in worked)}
    columns |= dict(zip(titles, zip(*tested.values(), strict=True), strict=True))
    if not covariance.term_df:  # every row would have the same
        del columns[f"{t}*"]
    return FigureTable(say("term"), [names[j] for j in tested], columns)
