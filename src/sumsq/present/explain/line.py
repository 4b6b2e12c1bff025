"""A straight line, worked from the model to the last error measure with nothing but six sums."""

from collections.abc import Iterator
from dataclasses import dataclass

from sumsq.estimators.result import Result
from sumsq.estimators.working import Figure, Sheet, Unknown, root
from sumsq.messages import Catalogue, quoted
from sumsq.present import equation
from sumsq.present.explain import uncertainty
from sumsq.present.explain.document import Block, Chain, Matrix, prose, step
from sumsq.present.explain.errors import BINARY_NOISE, measures, variation
from sumsq.present.explain.rows import HandTable
from sumsq.present.explain.uncertainty import Coefficient
from sumsq.regression.line import Line

NORMAL_EQUATIONS = Chain("n·b₀ + b₁Σxᵢ", "Σyᵢ"), Chain("b₀Σxᵢ + b₁Σxᵢ²", "Σxᵢyᵢ")


@dataclass(frozen=True)
class Worked:
    """The figures that several steps share: n, Σx, Σy, Σx², Σxy and Σy², and what follows from them."""

    n: Figure
    x: Figure
    y: Figure
    xx: Figure
    xy: Figure
    yy: Figure
    mean_x: Figure
    mean_y: Figure
    sxx: Figure
    sxy: Figure
    syy: Figure
    b1: Figure
    b0: Figure
    sse: Figure
    twice: tuple[Figure, ...]  # the first five, doubled

    @classmethod
    def of(cls, sheet: Sheet, result: Result) -> "Worked":
        line = Line.of(result.problem)
        at = result.problem.gram.at
        figure = sheet.figure
        digits = equation.digits(result)
        product_noise = BINARY_NOISE * root(line.sxx * line.syy)
        height_noise = BINARY_NOISE * root(line.syy / line.weight)
        n, xx, yy = figure(at(0, 0)), figure(at(1, 1)), figure(at(2, 2))
        x = figure(at(0, 1), noise=BINARY_NOISE * root(line.sxx * line.weight))
        y, xy = figure(at(0, 2), noise=height_noise * line.weight), figure(at(1, 2), noise=product_noise)
        mean_x, mean_y = figure(x / n), figure(y / n)
        sxx, syy = figure(xx - x.squared() / n), figure(yy - y.squared() / n)
        sxy = figure(xy - x * y / n, noise=product_noise)
        b1 = figure(sxy / sxx, digits)
        b0 = figure(mean_y - b1 * mean_x, digits, height_noise)
        sse = figure(syy - b1 * sxy, noise=BINARY_NOISE**2 * line.syy)
        # A reader may solve the normal equations some other way, and must still arrive.
        twice = tuple(figure(figure(2) * total) for total in (n, x, y, xx, xy))
        for a, b, p, d, q in (n, x, y, xx, xy), twice:
            determinant = a * d - b.squared()
            sheet.check((a * q - b * p) / determinant, b1)
            sheet.check((d * p - b * q) / determinant, b0)
        return cls(n, x, y, xx, xy, yy, mean_x, mean_y, sxx, sxy, syy, b1, b0, sse, twice)


def derivation(
    say: Catalogue, sheet: Sheet, result: Result, worked: Worked, response: str, level: float
) -> Iterator[Block]:
    """Every step for an unweighted line, from the model to the standard errors."""
    table = HandTable.of(result)
    yield step(say, "model")
    yield prose(say, "line_model", x=quoted(result.problem.names[1]), y=response, n=result.n)
    yield Chain("yᵢ", "β₀ + β₁xᵢ + εᵢ")
    yield prose(say, "line_error")
    yield from _sums(say, worked, table)
    yield from _equations(say, sheet, worked)
    yield from _solution(say, sheet, worked)
    yield from _minimum(say, sheet, worked)
    yield step(say, "errors")
    if table:
        yield from table.residuals(say, worked.b0, worked.b1)
    yield prose(say, "short_sse")
    yield Chain("Syy", "Σyᵢ² − {(Σyᵢ)²}/{n}", worked.syy.working, worked.syy)
    yield Chain("SSE", "Syy − b₁·Sxy", worked.sse.working, worked.sse)
    yield from measures(say, sheet, result, worked.sse, by_hand=bool(table))
    ssr = sheet.figure(worked.b1 * worked.sxy)
    yield from variation(say, sheet, result, worked.sse, worked.syy, ssr, ("Σyᵢ² − {(Σyᵢ)²}/{n}", "b₁·Sxy"))
    one = sheet.figure(1)
    coefficients = {
        0: Coefficient(
            "b₀", worked.b0, "({1}/{n} + {x̄²}/{Sxx})", one / worked.n + worked.mean_x.squared() / worked.sxx
        ),
        1: Coefficient("b₁", worked.b1, "{1}/{Sxx}", one / worked.sxx),
    }
    yield from uncertainty.steps(say, sheet, result, worked.sse, coefficients, level)


def _sums(say: Catalogue, worked: Worked, table: HandTable | None) -> Iterator[Block]:
    yield step(say, "sums")
    if table:
        yield from table.products(say)
    yield prose(say, "six_sums")
    sums = worked.n, worked.x, worked.y, worked.xx, worked.xy, worked.yy
    for name, total in zip(("n", "Σxᵢ", "Σyᵢ", "Σxᵢ²", "Σxᵢyᵢ", "Σyᵢ²"), sums, strict=True):
        yield Chain(name, total, is_given=not table or name == "n")
    yield prose(say, "rules")
    yield from (prose(say, f"rule_{i}", item=True) for i in (1, 2, 3))


def _equations(say: Catalogue, sheet: Sheet, worked: Worked) -> Iterator[Block]:
    """The steps from SSE, through its two derivatives, to the normal equations."""
    b0, b1, (n2, x2, y2, xx2, xy2) = Unknown("b₀", worked.b0), Unknown("b₁", worked.b1), worked.twice
    surface = (
        worked.yy - y2 * b0 - xy2 * b1 + worked.n * b0.squared() + x2 * b0 * b1 + worked.xx * b1.squared()
    )
    yield step(say, "sse")
    yield prose(say, "line_surface")
    yield Chain(
        "SSE(b₀, b₁)",
        "Σ(yᵢ − b₀ − b₁xᵢ)²",
        "Σyᵢ² − 2b₀Σyᵢ − 2b₁Σxᵢyᵢ + n·b₀² + 2b₀b₁Σxᵢ + b₁²Σxᵢ²",
        sheet.check(surface, worked.sse),
    )
    yield step(say, "derivatives")
    yield prose(say, "line_derivatives")
    derivatives = {"{∂SSE}/{∂b₀}": "−2Σ(yᵢ − b₀ − b₁xᵢ)", "{∂SSE}/{∂b₁}": "−2Σxᵢ(yᵢ − b₀ − b₁xᵢ)"}
    in_numbers = n2 * b0 + x2 * b1 - y2, x2 * b0 + xx2 * b1 - xy2
    yield from (
        Chain(*sides, numbers, "0") for sides, numbers in zip(derivatives.items(), in_numbers, strict=True)
    )
    yield step(say, "normal", derivatives=[Chain(*sides, "0") for sides in derivatives.items()])
    yield prose(say, "split")
    yield Chain("Σyᵢ − Σb₀ − Σb₁xᵢ", "0")
    yield Chain("Σxᵢyᵢ − Σb₀xᵢ − Σb₁xᵢ²", "0")
    yield prose(say, "gather")
    yield from NORMAL_EQUATIONS
    yield prose(say, "with_numbers")
    yield Chain(worked.n * b0 + worked.x * b1, worked.y)
    yield Chain(worked.x * b0 + worked.xx * b1, worked.xy)


def _solution(say: Catalogue, sheet: Sheet, worked: Worked) -> Iterator[Block]:
    """The slope and the intercept, from the centred sums and again from means."""
    mean_xy, mean_xx = sheet.figure(worked.xy / worked.n), sheet.figure(worked.xx / worked.n)
    variance = sheet.figure(mean_xx - worked.mean_x.squared())
    by_means = sheet.check((mean_xy - worked.mean_x * worked.mean_y) / variance, worked.b1)
    yield step(say, "solution", normal=[prose(say, "given_normal"), *NORMAL_EQUATIONS])
    yield prose(say, "eliminate")
    yield Chain("Sxx", "Σxᵢ² − {(Σxᵢ)²}/{n}", worked.sxx.working, worked.sxx)
    yield Chain("Sxy", "Σxᵢyᵢ − {(Σxᵢ)(Σyᵢ)}/{n}", worked.sxy.working, worked.sxy)
    yield Chain("b₁", "{Sxy}/{Sxx}", worked.b1.working, worked.b1)
    yield prose(say, "by_means")
    yield Chain("E[X]", "{Σxᵢ}/{n}", worked.mean_x.working, worked.mean_x)
    yield Chain("E[Y]", "{Σyᵢ}/{n}", worked.mean_y.working, worked.mean_y)
    yield Chain("E[XY]", "{Σxᵢyᵢ}/{n}", mean_xy.working, mean_xy)
    yield Chain("E[X²]", "{Σxᵢ²}/{n}", mean_xx.working, mean_xx)
    yield Chain("V(X)", "E[X²] − E[X]²", variance.working, variance)
    yield Chain("b₁", "{E[XY] − E[X]E[Y]}/{V(X)}", by_means, worked.b1)
    yield prose(say, "intercept_step")
    yield Chain("b₀", "E[Y] − b₁·E[X]", worked.b0.working, worked.b0)


def _minimum(say: Catalogue, sheet: Sheet, worked: Worked) -> Iterator[Block]:
    """The Hessian, which shows that the solution is a minimum."""
    n2, x2, _, xx2, _ = worked.twice
    determinant = sheet.figure(sheet.figure(4) * worked.n * worked.sxx)
    sheet.check(n2 * xx2 - x2.squared(), determinant)
    yield step(say, "minimum")
    yield prose(say, "hessian")
    yield Matrix("H", [[n2, x2], [x2, xx2]])
    yield Chain("det(H)", "4n·Σxᵢ² − 4(Σxᵢ)²", "4n·Sxx", determinant.working, determinant)
    yield prose(say, "convex")


def correlation(say: Catalogue, sheet: Sheet, worked: Worked) -> Iterator[Block]:
    """Pearson's r and the two standard deviations, and how they give the slope."""
    r = sheet.figure(worked.sxy / (worked.sxx * worked.syy).root())
    sx, sy = (sheet.figure((squares / worked.n).root()) for squares in (worked.sxx, worked.syy))
    yield prose(say, "correlation")
    yield Chain("r", "{Sxy}/{√{Sxx × Syy}}", r.working, r)
    yield Chain("sx", "√{{Sxx}/{n}}", sx.working, sx)
    yield Chain("sy", "√{{Syy}/{n}}", sy.working, sy)
    step = sheet.figure(r * sy)
    yield Chain("b₁·sx", "r·sy", step.working, step)
