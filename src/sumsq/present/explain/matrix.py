"""Any least-squares fit, worked in matrices."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce

from sumsq.estimators.result import Result
from sumsq.estimators.working import Figure, Sheet, Side, Working, root
from sumsq.exact import Exact
from sumsq.inference.scores import Scores
from sumsq.messages import Catalogue, listed
from sumsq.present import equation
from sumsq.present.explain import uncertainty
from sumsq.present.explain.document import Block, Chain, Matrix, prose, step
from sumsq.present.explain.errors import BINARY_NOISE, measures, variation, weighted
from sumsq.present.explain.rows import HandTable
from sumsq.present.explain.uncertainty import Coefficient
from sumsq.regression.line import is_line
from sumsq.solve.normal.rational import exactly

MAX_PRINTED_COLUMNS = 7  # columns up to which a matrix is printed whole
CORNER_COLUMNS = 3  # and beyond that, those that are printed before the last
MAX_INVERTED_BY_HAND = 3  # columns, on a worksheet

Table = list[list[Figure]]


def derivation(
    say: Catalogue, sheet: Sheet, fit: Result, scores: Scores, response: str, level: float
) -> Iterator[Block]:
    """Every step for a least-squares fit, from the model to the standard errors."""
    problem, kept = fit.problem, scores.solution.estimable
    k, w = len(kept), "" if fit.design.roles.weights is None else "W"
    xx, xy, yy = f"X'{w}X", f"X'{w}y", f"y'{w}y"
    names = listed([name for j, name in enumerate(equation.term_names(fit)) if j in kept], 12)
    yield step(say, "model")
    yield prose(say, "matrix_model", n=fit.n, k=k)
    yield Chain("y", "Xβ + ε")
    yield prose(say, "shape_y", item=True, n=fit.n, y=response)
    yield prose(say, "shape_x", item=True, n=fit.n, k=k, names=names)
    yield prose(say, "shape_beta", item=True, k=k)
    yield prose(say, "shape_error", item=True, n=fit.n)
    yield step(say, weighted(fit, "sse"))
    yield prose(say, weighted(fit, "matrix_surface"))
    yield Chain("SSE(b)", f"(y − Xb)'{w}(y − Xb)", f"{yy} − 2b'{xy} + b'{xx}b")
    yield step(say, "normal")
    yield prose(say, "gradient")
    yield Chain("∇SSE", f"−2{xy} + 2{xx}b", "0")
    yield Chain(f"{xx}b", xy)

    shown = list(range(k)) if k <= MAX_PRINTED_COLUMNS else [*range(CORNER_COLUMNS), k - 1]
    gram = problem.gram.among([*(kept[j] for j in shown), -1])
    solved = scores.solution.beta
    least = fit.sse
    if k <= MAX_PRINTED_COLUMNS:
        gram, solved, least = _in_decimals(gram, solved, least)
        inverse = _table(sheet, gram[:-1, :-1].inverted())
    else:
        inverse = _table(sheet, scores.solution.r_inverse[shown] @ scores.solution.r_inverse[shown].T)
    sums = _table(sheet, gram)
    square, right = [row[:-1] for row in sums[:-1]], sums[-1][:-1]
    beta = [
        sheet.figure(
            solved.at(j), equation.digits(fit), BINARY_NOISE * root(problem.baseline / gram.at(i, i))
        )
        for i, j in enumerate(shown)
    ]
    explained = sheet.figure(sums[-1][-1].exact - least, noise=BINARY_NOISE**2 * problem.baseline)
    sse = sheet.figure(sums[-1][-1] - explained, noise=BINARY_NOISE**2 * problem.baseline)
    table = HandTable.of(fit) if is_line(fit.design) and not fit.aliases else None
    residuals = list(table.residuals(say, *beta)) if table else []
    coefficients = {kept[j]: Coefficient("bⱼ", beta[i], "cⱼⱼ", inverse[i][i]) for i, j in enumerate(shown)}
    later = [
        *measures(say, sheet, fit, sse, by_hand=bool(table)),
        *_variation(say, sheet, fit, sums[-1][-1], explained, sse),
        *uncertainty.steps(say, sheet, fit, sse, coefficients, level),
    ]
    if k <= MAX_PRINTED_COLUMNS:
        for row, b in zip(inverse, beta, strict=True):
            sheet.check(_dot(row, right), b)
        sheet.check(_dot(beta, right), explained)
        sheet.settle()
        _sharpen(square, inverse)

    if table:
        yield from table.products(say)
    yield prose(say, weighted(fit, "matrix_sums"))
    if k > MAX_PRINTED_COLUMNS:
        yield prose(say, "matrix_elided", k=k, first=CORNER_COLUMNS)
    matrices = [
        Matrix(xx, _elided(square, k), is_given=not table),
        Matrix(xy, _elided([[entry] for entry in right], k), is_given=not table),
    ]
    yield from matrices
    yield step(say, "solution", normal=[prose(say, "given_normal"), Chain(f"{xx}b", xy), *matrices])
    yield prose(say, "matrix_solution", xx=xx)
    yield Matrix(f"({xx})⁻¹", _elided(inverse, k), is_given=k > MAX_INVERTED_BY_HAND)
    yield Matrix(f"b = ({xx})⁻¹{xy}", _elided([[b] for b in beta], k), is_given=k > MAX_PRINTED_COLUMNS)
    yield step(say, "minimum")
    yield prose(say, weighted(fit, "matrix_convex"), xx=xx)
    yield step(say, "errors")
    yield from residuals
    yield prose(say, "short_sse")
    yield Chain("SSE", f"{yy} − b'{xy}", sse.working, sse)
    yield from later


def _variation(
    say: Catalogue, sheet: Sheet, fit: Result, squares: Figure, explained: Figure, sse: Figure
) -> Iterator[Block]:
    """SST and SSR, from y'y and b'X'y."""
    problem, plain = fit.problem, fit.design.roles.weights is None
    yy, bxy = ("y'y", "b'X'y") if plain else ("y'Wy", "b'X'Wy")
    noise = BINARY_NOISE**2 * problem.tss
    if problem.effects:
        sst = sheet.figure(problem.tss)
        ssr, how = sheet.figure(sst - squares + explained, noise=noise), ("", f"SST − {yy} + {bxy}")
    elif fit.design.centred:
        # Taken from y'y, so that it agrees with sums that were tidied into decimals.
        mean = sheet.figure(squares.exact - problem.tss, noise=BINARY_NOISE * problem.tss)
        sst = sheet.figure(squares - mean)
        ssr = sheet.figure(explained - mean, noise=BINARY_NOISE * problem.tss)
        level = "n·ȳ²" if plain else "ȳ²·Σwᵢ"
        how = f"{yy} − {level}", f"{bxy} − {level}"
    else:
        sst, ssr, how = squares, explained, (yy, bxy)
    return variation(say, sheet, fit, sse, sst, ssr, how)


def _table(sheet: Sheet, matrix: Exact) -> Table:
    """A symmetric matrix, whose two halves share their figures."""
    size = matrix.shape[0]
    lower = [
        [
            sheet.figure(matrix.at(i, j), noise=BINARY_NOISE * root(matrix.at(i, i) * matrix.at(j, j)))
            for j in range(i + 1)
        ]
        for i in range(size)
    ]
    return [[lower[max(i, j)][min(i, j)] for j in range(size)] for i in range(size)]


def _dot(a: Sequence[Figure], b: Sequence[Figure]) -> Working:
    return reduce(Working.__add__, map(Working.__mul__, a, b))


def _sharpen(square: Table, inverse: Table) -> None:
    """Add digits to a matrix until inverting it gives the printed inverse, to the last place."""
    figures = {figure for row in square for figure in row}
    while not _inverts(square, inverse) and max(figure.digits for figure in figures) < 200:
        fewest = min(figure.digits for figure in figures)
        for figure in figures:
            figure.digits = max(figure.digits, fewest + 1)


def _inverts(square: Table, inverse: Table) -> bool:
    """Whether the printed matrix, inverted, gives the printed inverse to its last place."""
    try:
        inverted = Exact.of([[entry.printed for entry in row] for row in square]).inverted().fractions()
    except ZeroDivisionError:
        return False
    wanted = (entry for row in inverse for entry in row)
    return all(abs(a - b.printed) <= b.last_place for a, b in zip(inverted, wanted, strict=True) if b.exact)


def _in_decimals(gram: Exact, beta: Exact, sse: Fraction) -> tuple[Exact, Exact, Fraction]:
    """The sums of the decimals as they were written, with their β and SSE, unless that changes the answer.

    An inverse needs so many digits that a sum such as 1626.9 would else be printed with its binary noise.
    """
    in_decimals = Exact.of([Figure(entry, 15).printed for entry in gram.fractions()])
    in_decimals = Exact(in_decimals.numerators.reshape(gram.shape), in_decimals.denominator)
    if answer := exactly(in_decimals):
        pairs = zip([*answer.beta.fractions(), answer.sse], [*beta.fractions(), sse], strict=True)
        if all(abs(ours - true) <= BINARY_NOISE * abs(true) for ours, true in pairs):
            return in_decimals, answer.beta, answer.sse
    return gram, beta, sse


def _elided(rows: Table, size: int) -> Sequence[Sequence[Side]]:
    """A large matrix's printed rows, with dots for those that are left out."""
    if size <= MAX_PRINTED_COLUMNS:
        return rows
    cells: list[list[Side]] = [[*row[:-1], *["⋯"] * (len(row) > 1), row[-1]] for row in rows]
    return [*cells[:-1], ["⋱" if cell == "⋯" else "⋮" for cell in cells[0]], cells[-1]]
