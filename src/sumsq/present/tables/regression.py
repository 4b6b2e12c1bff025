"""One model as a workbook, laid out cell for cell like the output of Excel's regression tool."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from sumsq.columns import Floats
from sumsq.estimators.result import Extras, Result
from sumsq.estimators.several import Results, fits_in
from sumsq.exact import Exact, rounded
from sumsq.formula import ModelFrame
from sumsq.messages import Message, Text, Unavailable, catalogue, width
from sumsq.present import equation, summary
from sumsq.present.tables.captions import heading
from sumsq.present.tables.office import REPORT, REPORT_FILE, Spreadsheet
from sumsq.regression.line import is_line
from sumsq.regression.problem import residual
from sumsq.writing import replacing

Cells: TypeAlias = Sequence[str | float | None]

MAX_ROWS = 100_000  # whose residuals are listed
MAX_POINTS = 10_000  # in a chart
BLUE, RED = "#0072B2", "#D55E00"
BESIDE = 3  # the column of the words that stand to the right of the statistics


def write(result: Result | Results, level: float, extras: Extras, path: Path) -> Path:
    """A workbook with the sheets of each fit. Those of several are numbered."""
    book = Spreadsheet(REPORT)
    with replacing(path, REPORT_FILE) as file:
        for place, fit in enumerate(fits_in(result), 1):
            _sheets(book, fit, level, extras, f" {place}" if isinstance(result, Results) else "")
        file.write(book.finished())
    return path


def _sheets(book: Spreadsheet, result: Result, level: float, extras: Extras, number: str) -> None:
    """Add one fit's sheets: its summary, its residuals, and any notes."""
    notes: list[Text] = [*result.notes]
    _summary(book, result, level, extras, number)
    if result.problem.whole.read > MAX_ROWS:
        notes.append(Message("workbook.many_rows", most=MAX_ROWS))
    elif isinstance(result.data, Unavailable):
        notes.append(Message("workbook.no_rows", reason=result.data.why))
    else:
        _residuals(book, result, number)
    if notes:
        sheet = book.book.add_worksheet(catalogue("workbook")("sheet.notes") + number)
        sheet.set_column(0, 0, 100)
        for row, note in enumerate(notes):
            book.put(sheet, row, 0, str(note), text_wrap=True, valign="top")


def _summary(book: Spreadsheet, result: Result, level: float, extras: Extras, number: str) -> None:
    """Add the sheet that has the statistics, the analysis of variance and the coefficients."""
    say, names = catalogue("workbook"), equation.term_names(result)
    sheet = book.book.add_worksheet(say("sheet.summary") + number)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_column(0, 0, min(max([20, *map(width, names)]), 60) + 2)
    sheet.set_column(1, 10, 15)
    book.put(sheet, 0, 0, say("title"))
    row = _ruled(book, sheet, 2, [say("statistics"), None], list(_statistics(result)), "center_across")
    for at, words in enumerate(_remarks(result, number), 2):
        book.put(sheet, at, BESIDE, words)
    if variance := list(_variance(result)):
        book.put(sheet, row + 1, 0, say("anova"))
        heads = [None, *(say(f"variance.{key}") for key in ("df", "ss", "ms", "f", "p"))]
        row = _ruled(book, sheet, row + 2, heads, variance)
    _ruled(book, sheet, row + 1, *_coefficients(result, level, extras))


def _ruled(
    book: Spreadsheet, sheet: Any, top: int, heads: Cells, lines: Sequence[Cells], align: str = "center"
) -> int:
    """Write a table with italic headings and three rules, and return the row below it."""
    for column, head in enumerate(heads):
        book.put(sheet, top, column, head, italic=True, align=align, top=2, bottom=1)
    for row, line in enumerate(lines, top + 1):
        rule = {"bottom": 2} if row == top + len(lines) else {}
        for column in range(len(heads)):
            book.put(sheet, row, column, line[column] if column < len(line) else None, **rule)
    return top + 1 + len(lines)


def _is_least_squares(result: Result) -> bool:
    """Whether the total sum of squares splits into what the terms explain and what they leave."""
    return result.ols_scores is not None


def _statistics(result: Result) -> Iterator[Cells]:
    say, values = catalogue("workbook"), result.measures()
    if _is_least_squares(result):
        yield say("multiple_r"), math.sqrt(values["r2"]) if values["r2"] >= 0 else math.nan
        yield from ((say(name), values[name]) for name in ("r2", "adj_r2", "sigma"))
    else:
        for name, (label, _) in catalogue("summary").table("measures").items():
            if not math.isnan(values.get(name, math.nan)):
                yield say("r2") if name == "r2" else label, values[name]
    yield say("n"), result.n


def _remarks(result: Result, number: str) -> Iterator[str]:
    """What a reader must know, since Excel's tool fits only ordinary least squares."""
    say, covariance = catalogue("workbook"), result.covariance
    yield equation.equation(result)
    yield summary.heading(result)
    if _is_least_squares(result) and not isinstance(covariance, Unavailable) and not covariance.is_classical:
        yield say("robust_f")
    if not result.design.centred:
        yield ": ".join(catalogue("summary").table("measures")["uncentred"])
    if result.notes:
        yield say("see_notes", count=len(result.notes), sheet=say("sheet.notes") + number)


def _variance(result: Result) -> Iterator[Cells]:
    """The analysis of variance. Absorbed fixed effects get a line above the terms'."""

    def line(key: str, df: int, squares: Fraction) -> Cells:
        return say(f"variance.{key}"), df, rounded(squares), rounded(squares, df) if df else math.nan

    if not (_is_least_squares(result) and result.ols_scores and result.f_test):
        return
    say, problem, left = catalogue("workbook"), result.problem, result.ols_scores.df
    total = result.n - result.design.centred
    absorbed = problem.effects.df - 1 if problem.effects else 0
    if problem.effects:
        yield line("effects", absorbed, problem.tss - problem.baseline)
    explained = line("regression", total - absorbed - left, problem.baseline - result.sse)
    yield *explained, result.f_test.statistic, result.f_test.p_value
    yield line("residual", left, result.sse)
    yield line("total", total, problem.tss)[:3]


def _coefficients(result: Result, level: float, extras: Extras) -> tuple[Cells, Sequence[Cells]]:
    """The headings and lines of the table of terms. As in Excel, 95% limits precede the chosen level's."""
    say, usual = catalogue("workbook"), result.term_columns(extras=extras)
    names: list[Any] = equation.term_names(result)
    if result.design.intercept:
        names[0] = say("intercept")
    aliased = catalogue("summary")("aliased")
    heads = [None, say("estimate")]
    columns = [names, [aliased if j in result.aliases else b for j, b in enumerate(usual["estimate"])]]
    if "std_error" in usual:
        heads += say("std_error"), say("statistic", statistic=result.choice.statistic_name), say("p_value")
        columns += [usual["std_error"], usual["statistic"], usual["p_value"]]
        for share, limits in ("95", usual), (repr(round(100.0 * level, 10)), result.term_columns(level)):
            heads += say("low", share=share), say("high", share=share)
            columns += limits["conf_low"], limits["conf_high"]
    for name in ("std_coef", "vif"):
        if name in usual:
            heads.append(heading(name))
            columns.append([None if math.isnan(value) else value for value in usual[name]])
    return heads, list(zip(*columns, strict=True))[result.n_dummies :]


def _per_row(result: Result) -> Floats:
    """Each input row's prediction and residual, and for a line its x and y; NaN if it was left out."""
    problem, typical = result.problem, result.measures()["rmse"]
    products = [problem.product(residual(result.beta) * (1 if result.sse else 0))]
    if is_line(result.design) and not result.design.offsets:
        products.append(problem.product(Exact.of([[0, 0], [1, 0], [0, 1]])))

    def job(frame: ModelFrame) -> Floats:
        columns = [values for product in products for values in product.nearest(frame.rows, typical)]
        return np.column_stack(list(map(frame.spread, [result.predictor.values(frame.rows), *columns])))

    return np.vstack(list(result.sample.scan(job)))


def _residuals(book: Spreadsheet, result: Result, number: str) -> None:
    """The sheet of residuals, with a chart of them, and for a line a chart of the fit."""
    say, values, response = catalogue("workbook"), _per_row(result), result.design.response_name
    used = np.flatnonzero(~np.isnan(values[:, 0]))
    lines = [[at + 1, *line] for at, line in zip(used.tolist(), values[used].tolist(), strict=True)]
    heads = [say("observation"), say("predicted", name=response), say("residuals")]
    if values.shape[1] > 2:
        heads += result.problem.names[1], response
    sheet = book.book.add_worksheet(say("sheet.residuals") + number)
    for column, head in enumerate(heads):
        sheet.set_column(column, column, min(max(width(head), 12), 40) + 2)
    sheet.fit_to_pages(1, 0)
    sheet.freeze_panes(3, 0)
    book.put(sheet, 0, 0, say("residual_title"))
    end = _ruled(book, sheet, 2, heads, lines)
    if len(lines) > MAX_POINTS:
        return

    def chart(title: str, x: int, *ys: int) -> Any:
        """Names are given as cells, since XlsxWriter would take some text for a formula."""
        drawn = book.book.add_chart({"type": "scatter"})
        for y in ys:
            across, up = ([sheet.name, 3, column, end - 1, column] for column in (x, y))
            series = {"name": [sheet.name, 2, y], "categories": across, "values": up}
            points = {
                "marker": {"type": "circle", "size": 4, "fill": {"color": BLUE}, "border": {"none": True}}
            }
            line = {"marker": {"type": "none"}, "line": {"width": 1.5, "color": RED}}
            drawn.add_series(series | (points if y == ys[0] else line))
        drawn.set_title({"name": title, "name_font": {"size": 12}})
        drawn.set_x_axis({"name": [sheet.name, 2, x], "label_position": "low"})
        drawn.set_y_axis({"name": [sheet.name, 2, ys[0]], "label_position": "low"})
        drawn.set_legend({"none": True})
        return drawn

    sheet.insert_chart(3, len(heads) + 1, chart(say("residual_plot"), 1, 2))
    if values.shape[1] > 2:
        sheet.insert_chart(19, len(heads) + 1, chart(say("line_plot"), 3, 4, 1))
