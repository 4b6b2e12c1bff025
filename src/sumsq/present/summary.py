"""The summary of a model: its equation, its terms, its error measures and its notes. As text, or as HTML."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from sumsq.estimators.result import NO_EXTRAS, Extras, Result
from sumsq.formula import Design
from sumsq.formula.steps import TimeStep
from sumsq.inference.vcov import KINDS
from sumsq.inference.vcov.covariance import Choice, Covariance
from sumsq.messages import (
    UNDEFINED,
    Text,
    Unavailable,
    available,
    catalogue,
    figure,
    language,
    listed,
    printable,
    probability,
    speaking,
    width,
)
from sumsq.present import equation, escaping
from sumsq.present.fit_measures import brief, glossed, is_small
from sumsq.present.numbers import COLUMNS, hang, on_the_point, padded, statistic, to_error, to_place, wrapped

EXTRA_COLUMNS = 8  # of a terminal, that β and VIF may each add
MEASURES_GAP = "   "
MAX_LEVELS, FIRST_LEVELS = 20, 5  # a term with more coefficients than the one shows only the other


def covariance_name(covariance: Covariance, clusters: Sequence[str], brief: bool = False) -> str:
    """What a reader calls a covariance. `clusters` are the names of any ways of clustering."""
    say, kind = catalogue("summary"), covariance.kind
    if not brief:
        choice = Choice(kind, covariance.lags)
        name = errors_name(choice, clusters, covariance.clusters, covariance.step, covariance.within)
        return name + (say("corrected") if covariance.is_corrected else "")
    if KINDS[kind].is_clustered:
        return say("brief_clustered", kind="" if kind == "cluster" else kind, columns=tuple(clusters)).strip()
    return say(kind) if kind in ("classical", "known") else kind


class SummaryOptions(NamedTuple):
    level: float = 0.95
    fold: bool = True  # whether many levels, and the terms that a lasso has dropped, take one line
    extras: Extras = NO_EXTRAS
    has_notes: bool = True  # in HTML, where a page may show them itself


def errors_name(
    choice: Choice,
    clusters: Sequence[str],
    counts: Sequence[int] = (),
    step: TimeStep | None = None,
    within: tuple[str, ...] = (),
) -> str:
    """The full name of some errors, with what is known of their clusters' `counts` and of their lags."""
    say, (kind, lags, _) = catalogue("summary"), choice
    if KINDS[kind].is_clustered:
        counted = [say("clusters", count=count) for count in counts] or [""] * len(clusters)
        columns = say("and").join(map(str.__add__, clusters, counted))
        return say("clustered", columns=columns) + ("" if kind == "cluster" else f", {kind}")
    if not KINDS[kind].follows_time:
        return say(kind) if kind in ("classical", "known") else say("robust", kind=kind)
    text = say(kind.lower())
    if lags is not None:
        text += (
            say("lags_of", lags=lags, step=step.name)
            if step and step != TimeStep()
            else say("lags", lags=lags)
        )
    return text + (say("lags_within", columns=within) if within else "")


def has_named_errors(result: Result) -> bool:
    """Whether a fit has a covariance that a user could ask for by name. A note explains any other."""
    return not isinstance(result.covariance, Unavailable) and result.covariance.kind in KINDS


def instrumentation(design: Design) -> dict[str, tuple[str, ...]]:
    """The names of the endogenous `terms` and of their `instruments`, as they are written."""
    sides = {"terms": design.endogenous, "instruments": design.instruments}
    return {side: tuple(dict.fromkeys(term.whole.name for term in terms)) for side, terms in sides.items()}


def heading(result: Result) -> str:
    """The sentence that names the estimator, counts the rows and gives the kind of errors."""
    say, roles, absorbed = catalogue("summary"), result.design.roles, result.problem.effects
    parts = [say("one_row" if result.n == 1 else "rows", method=result.method, n=result.n)]
    weights = result.weights_shown
    parts += [
        say(role, name=name)
        for role, name in (("subset", roles.subset), ("weights", weights), ("freq", roles.freq))
        if name
    ]
    parts += [say("absorbed", count=count, name=name) for name, count in absorbed.counts.items()]
    if result.design.endogenous:
        parts.append(say("instrumented", **instrumentation(result.design)))
    if not has_named_errors(result):
        return f"{', '.join(parts)}."
    errors = covariance_name(available(result.covariance), roles.cluster_names)
    return f"{', '.join(parts)}. {say('errors', kind=errors)}"


def cells(result: Result, options: SummaryOptions, digits: int = 15) -> dict[str, list[str]]:
    """The table of terms, under its headings. A row has the precision of its error, up to `digits` digits."""
    say, estimates, level = catalogue("summary"), result.shown, options.level
    columns: Mapping[str, Any] = result.term_columns(level, options.extras)
    errors = np.asarray(columns.get("std_error", estimates * math.nan))
    if result.noiseless:  # the errors are only rounding
        errors = errors * 0
        columns = {**columns, "conf_low": estimates + errors, "conf_high": estimates + errors}

    def suited(values: Iterable[float]) -> list[str]:
        return [to_error(value, error, most=digits) for value, error in zip(values, errors, strict=True)]

    table = {
        say("term"): equation.term_names(result),
        say("estimate"): [
            say("aliased") if j in result.aliases else b for j, b in enumerate(suited(estimates))
        ],
    }
    if "std_error" in columns:
        table[say("std_error")] = suited(errors)
        if result.has_known_errors:
            pairs = zip(table.pop(say("estimate")), table.pop(say("std_error")), strict=True)
            table[say("measured")] = [b if error == UNDEFINED else f"{b} ± {error}" for b, error in pairs]
        table[result.choice.statistic_name] = list(map(statistic, columns["statistic"]))
        if "df" in columns:
            table[say("df")] = [figure(df, 3) for df in columns["df"]]
        table["p"] = list(map(probability, columns["p_value"]))
        for side in "low", "high":
            table[say(side, share=f"{100 * level:g}%")] = suited(columns[f"conf_{side}"])
    for name, title, decimals in ("std_coef", "β", 3), ("vif", "VIF", 2):
        if name in columns:
            table[title] = [
                "" if math.isnan(value) else to_place(value, -decimals) for value in columns[name]
            ]
    return table


def outline(result: Result, fold: bool, most_levels: float = MAX_LEVELS) -> Iterator[int | str]:
    """The rows of the table of terms: a coefficient's index, or a line that stands for many."""
    say, problem = catalogue("summary"), result.problem
    dropped = [j for j in problem.reported if j in result.dropped] if fold else []
    kept = (j for j in problem.reported if not (fold and j in result.dropped))
    for name, group in groupby(kept, lambda j: problem.columns[j].term.name):
        places = list(group)
        if fold and len(places) > most_levels and not dropped:
            yield from places[:FIRST_LEVELS]
            yield say("folded", count=len(places) - FIRST_LEVELS, name=name)
        else:
            yield from places
    if dropped:
        yield say("dropped", terms=listed(problem.names[j] for j in dropped))


def table_lines(result: Result, options: SummaryOptions) -> list[str]:
    """The table of terms in the fullest layout that fits. Last of all, a long name gets a line to itself."""
    order = list(outline(result, options.fold))
    shown = [j for j in order if isinstance(j, int)]
    # Each layout has its most digits, and how many columns line up on the point: all, two or none.
    layouts = (15, None), (15, 2), (15, 0), (7, 0), (5, 0), (3, 0)
    widest = COLUMNS + EXTRA_COLUMNS * sum(options.extras)
    for digits, aligned in layouts:
        names, *columns = (
            [title, *(column[j] for j in shown)] for title, column in cells(result, options, digits).items()
        )
        for column in columns[:aligned]:
            if column[0] != "p":
                column[1:] = on_the_point(column[1:])
        widths = [max(map(width, column)) for column in columns]
        rows = [
            "".join(f"  {padded(cell, w, right=True)}" for cell, w in zip(row, widths, strict=True))
            for row in zip(*columns, strict=True)
        ]
        room, names = widest - width(rows[0]), list(map(printable, names))
        needed = max(map(width, names))
        if needed <= room or (aligned == 0 and room >= (9 if needed > 30 or digits < 7 else needed)):
            break
    room, lines, named = min(room, needed), [], zip(names, rows, strict=True)
    for place_or_line in [-1, *order]:  # the headings come first
        if isinstance(place_or_line, str):
            lines += wrapped(place_or_line.split(), COLUMNS, indent="  ")
            continue
        name, row = next(named)
        if width(name) > room:
            lines += wrapped([name], COLUMNS)
        lines.append((padded(name if width(name) <= room else "", room) + row).rstrip())
    return lines


def note_lines(notes: Sequence[Text]) -> list[str]:
    """Some notes as a list under its heading, or no lines if there are none."""
    lines = [line for note in notes for line in wrapped(str(note).split(), COLUMNS, "- ", "  ")]
    return [catalogue("summary")("notes"), *lines] if lines else []


def measure_lines(result: Result) -> list[str]:
    if not is_small(result):
        return wrapped(list(brief(result)), COLUMNS, joint=MEASURES_GAP)
    measures = list(glossed(result))
    labels, values = (max(width(measure[side]) for measure in measures) for side in (0, 1))
    return [
        line
        for label, value, meaning in measures
        for line in wrapped(
            meaning.split(),
            COLUMNS,
            f"{padded(label, labels)}  {padded(value, values, right=True)}  ",
            " " * (labels + values + 4),
        )
    ]


def text(result: Result, options: SummaryOptions) -> str:
    """A fit's summary for a terminal."""
    blocks = [
        wrapped(equation.pieces(result), COLUMNS, indent="    "),
        wrapped(heading(result).split(" "), COLUMNS),
        table_lines(result, options) if result.problem.reported else [],
        measure_lines(result),
        note_lines(result.notes),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def answer_text(formula: str, table: str, notes: Sequence[Text]) -> str:
    """A table that stands in place of a summary, under its model's formula."""
    lines = [*wrapped(formula.split(), COLUMNS, indent="    "), table]
    return "\n".join([*lines, "", *note_lines(notes)] if notes else lines)


def html(result: Result, options: SummaryOptions) -> str:
    """A fit's summary for a notebook."""

    def row(items: Sequence[str], tag: str = "td", left: Sequence[int] = (0,)) -> str:
        sides = ["left" if i in left else "right" for i in range(len(items))]
        inner = (
            f'<{tag} style="text-align:{s};padding:0.1em 1ch">{escaping.html(item)}</{tag}>'
            for item, s in zip(items, sides, strict=True)
        )
        return f"<tr>{''.join(inner)}</tr>"

    def cell(text: str, most: float) -> str:
        room = 1 + max(most - hang(text), 0)
        return f'<td style="{escaping.FIGURES};padding:0.1em {room:g}ch 0.1em 1ch">{escaping.html(text)}</td>'

    def term(place_or_line: int | str) -> str:
        left = 'style="text-align:left;padding:0.1em 1ch"'
        if isinstance(place_or_line, str):
            return f'<tr><td colspan="{len(table)}" {left}>{escaping.html(place_or_line)}</td></tr>'
        figures = map(cell, (column[place_or_line] for column in columns), hangs)
        return f"<tr><td {left}>{escaping.html(names[place_or_line])}</td>{''.join(figures)}</tr>"

    table, order = cells(result, options), list(outline(result, options.fold))
    names, *columns = table.values()
    hangs = [max((hang(column[j]) for j in order if isinstance(j, int)), default=0) for column in columns]
    if "p" in table:  # which is set flush right, as its figures have no common form
        hangs[list(table).index("p") - 1] = 0
    body = "".join(map(term, order))
    if is_small(result):
        measures = f"<table><tbody>{''.join(row(m, left=(0, 2)) for m in glossed(result))}</tbody></table>"
    else:
        spans = (f'<span style="white-space:nowrap">{escaping.html(item)}</span>' for item in brief(result))
        measures = f"<p>{'&emsp; '.join(spans)}</p>"
    notes = "".join(f"<li>{escaping.html(str(note))}</li>" for note in result.notes if options.has_notes)
    return (
        f"{escaping.OPENING}"
        f"<p><strong>{escaping.html(equation.equation(result))}</strong></p><p>{escaping.html(heading(result))}</p>"
        f"<table><thead>{row(list(table), 'th')}</thead><tbody>{body}</tbody></table>"
        f"{measures}{f'<ul>{notes}</ul>' if notes else ''}</div>"
    )


def html_of_each(results: Sequence[Result], options: SummaryOptions) -> str:
    return "<hr>".join(html(result, options) for result in results)


class Summary(str):
    """Text that shows as itself in a shell, and as the fit does in a notebook."""

    _html: Callable[[], str]

    @classmethod
    def of(cls, results: Sequence[Result], options: SummaryOptions) -> Self:
        """The summary of each of some fits in turn, in the language in use."""

        def as_html(lang: str = language()) -> str:
            with speaking(lang):
                return html_of_each(results, options)

        summary = cls(f"\n\n{'-' * COLUMNS}\n\n".join(text(result, options) for result in results))
        summary._html = as_html
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html()

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)
