"""The steps from SSE: to MSE, RMSE and MAE, and through SST = SSR + SSE to R²."""

import math
from collections.abc import Iterator
from fractions import Fraction

from sumsq.estimators.result import Result
from sumsq.estimators.working import DIGITS, Figure, Sheet
from sumsq.messages import Catalogue, Unavailable
from sumsq.present.explain.document import Block, Chain, prose, step
from sumsq.present.numbers import resolving

# Of the data's spread: less than this comes from storing decimals in binary.
BINARY_NOISE = Fraction(1, 10**12)


def weighted(result: Result, key: str) -> str:
    """The key of a sentence, or of its twin for a fit that has weights."""
    return key if result.design.roles.weights is None else f"{key}_weighted"


def measures(
    say: Catalogue, sheet: Sheet, result: Result, sse: Figure, by_hand: bool = False
) -> Iterator[Block]:
    """The steps from SSE to MSE, RMSE and MAE. `by_hand` says that a table has the residuals to add up."""
    plain = result.design.roles.weights is None
    n = sheet.figure(result.problem.weight)
    mse = sheet.figure(sse / n)
    rmse = sheet.figure(mse.root())
    yield prose(say, weighted(result, "mse"))
    yield Chain("MSE", "{SSE}/{n}" if plain else "{SSE}/{Σwᵢ}", mse.working, mse)
    yield Chain("RMSE", "√{MSE}", rmse.working, rmse)
    key, count = weighted(result, "mae"), n
    top, bottom = ("Σ|eᵢ|", "n") if plain else ("Σwᵢ·|eᵢ|", "Σwᵢ")
    if not isinstance(result.checks, Unavailable) and result.checks.scaled_mae:
        key, top, bottom, count = "mae_scaled", "Σ√{wᵢ}·|eᵢ|", "n", sheet.figure(result.n)
    formula = f"{{{top}}}/{{{bottom}}}"
    if math.isfinite(result.mae):
        total = sheet.figure(Fraction(result.mae) * count.exact if sse.exact else 0)
        mae = sheet.figure(total / count)
        yield prose(say, key)
        yield Chain(top, total, is_given=not by_hand)
        yield Chain("MAE", formula, mae.working, mae)
    else:
        yield prose(say, "no_mae")
        yield Chain("MAE", formula)


def variation(
    say: Catalogue, sheet: Sheet, result: Result, sse: Figure, sst: Figure, ssr: Figure, how: tuple[str, str]
) -> Iterator[Block]:
    """SST = SSR + SSE, which holds for least squares. `how` has the shortcuts that give SST and SSR."""
    w, centred = "" if result.design.roles.weights is None else "wᵢ", result.design.centred
    about = [f"Σ{w}({symbol} − ȳ)²" if centred else f"Σ{w}{symbol}²" for symbol in ("yᵢ", "ŷᵢ")]
    yield step(say, "variation")
    yield prose(say, "splits" if centred else "splits_uncentred")
    if w:
        yield prose(say, "squares_weighted")
    if result.problem.effects:
        yield prose(say, "splits_absorbed")
    for name, definition, shortcut, figure in zip(("SST", "SSR"), about, how, (sst, ssr), strict=True):
        yield Chain(name, definition, *filter(None, [shortcut, figure.source]), figure)
    # It has digits of its own, or each of the three would ask more of the others.
    total = sheet.figure(ssr + sse)
    yield Chain("SSR + SSE", total.working, total)
    yield from determination(say, sheet, result, sse, sst, "r2_step")


def determination(
    say: Catalogue, sheet: Sheet, result: Result, sse: Figure, sst: Figure, key: str
) -> Iterator[Block]:
    """The step from SSE and SST to R², if the fit has one. `key` names its sentence."""
    if sst.exact and "r2" in result.measures():
        digits = resolving(result.r2, 1 - result.r2 if sse.exact else 0, DIGITS)
        r2 = sheet.figure(sheet.figure(1) - sse / sst, digits, BINARY_NOISE**2)
        yield prose(say, key)
        yield Chain("R²", "1 − {SSE}/{SST}", r2.working, r2)
