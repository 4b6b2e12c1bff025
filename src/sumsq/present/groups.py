"""The fits of `by_group` and `rolling`, as text and as JSON."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from sumsq.estimators.records import plain
from sumsq.estimators.subsets.statuses import OK
from sumsq.estimators.subsets.tables import FitTable
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, catalogue, figure, printable, probability, width
from sumsq.present.numbers import COLUMNS, padded, wrapped
from sumsq.present.summary import errors_name, note_lines
from sumsq.present.tables.captions import About, worded
from sumsq.sources.cells.values import label

OF_A_TERM = ("term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
OF_A_GROUP = ("n", "sse", "sigma", "r2", "status")

Row = Mapping[str, Any]


def each_group(groups: FitTable) -> Iterator[list[Row]]:
    """The table's rows, a group at a time."""
    return (list(rows) for _, rows in groupby(groups.table.iter_rows(named=True), itemgetter(*groups.keys)))


def document(groups: FitTable) -> dict[str, Any]:
    """What `--json` prints. An undefined value is None, and a date is ISO text."""

    def key(value: Any) -> Any:
        return value if isinstance(value, int | float) and math.isfinite(value) else label(value)

    entries = [
        {
            "group": {name: key(rows[0][name]) for name in groups.keys},
            **{name: plain(rows[0][name]) for name in OF_A_GROUP},
            "terms": [
                {name: plain(row[name]) for name in (*OF_A_TERM, "df") if name in row}
                for row in rows
                if row["term"]
            ],
        }
        for rows in each_group(groups)
    ]
    notes = list(map(str, groups.notes))
    design = groups.design
    errors = {"vcov": groups.choice.kind, "cluster": list(design.roles.cluster_names)}
    return {"formula": design.formula, "by": list(groups.keys), **errors, "groups": entries, "notes": notes}


def text(groups: FitTable) -> str:
    """The fits as a table with a line for each term.

    A group's own figures stand on its first line, and a status that is not ok stands below its last.
    """
    say = catalogue("summary")
    wording = say.table("measures")
    sigma, r2 = wording["sigma"][0], wording["r2" if groups.design.centred else "uncentred"][0]
    of_a_term = say("term"), say("estimate"), say("std_error"), groups.choice.statistic_name, "p"
    table = [[*groups.keys, *of_a_term, "n", sigma, r2]]
    shown = {"Intercept": say("intercept")} if groups.design.intercept else {}
    remarks, count = {}, groups.table.n_unique(groups.by)
    for rows in each_group(groups):
        for row in rows:
            value = {name: math.nan if cell is None else cell for name, cell in row.items()}
            term = [
                figure(value[name], digits) for name, digits in zip(OF_A_TERM[1:], (7, 4, 3), strict=False)
            ]
            key = [str(label(row[name])) for name in groups.keys]
            whole = [f"{row['n']:,}", figure(value["sigma"], 4), figure(value["r2"], 4)]
            if row is not rows[0]:
                key, whole = [""] * len(key), [""] * len(whole)
            table.append(
                [
                    *key,
                    shown.get(row["term"], row["term"] or ""),
                    *term,
                    probability(value["p_value"]),
                    *whole,
                ]
            )
        if rows[0]["status"] != OK:
            remarks[len(table) - 1] = printable(worded(rows[0]["status"], "status", About("groups")))

    table = [list(map(printable, cells)) for cells in table]
    widths, left = [max(map(width, column)) for column in zip(*table, strict=True)], len(groups.keys)
    method = say("by_two_stages" if groups.design.endogenous else "by_least_squares")
    facts: dict[str, Any] = {"formula": groups.design.formula, "count": count, "method": method}
    heading = str(Message("subsets.windows", **facts)) if groups.are_windows else say("groups", **facts)
    if constraints := groups.objective.constraints:
        heading += " " + say("groups_constrained", constraints=printable(", ".join(constraints)))
    if groups.choice != Choice() and groups.table["std_error"].is_finite().any():
        clusters = list(map(printable, groups.design.roles.cluster_names))
        heading += " " + say("errors", kind=errors_name(groups.choice, clusters))
    lines = [*wrapped(heading.split(), COLUMNS), ""]
    for at, cells in enumerate(table):
        lines.append("  ".join(padded(cell, widths[j], j > left) for j, cell in enumerate(cells)).rstrip())
        if at in remarks:
            lines.append(f"{' ' * (sum(widths[:left]) + 2 * left)}({remarks[at]})")
    if groups.notes:
        lines += ["", *note_lines(groups.notes)]
    return "\n".join(lines)
