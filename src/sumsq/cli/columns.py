"""`sumsq columns`: shows how a file is read."""

import argparse
from typing import TYPE_CHECKING, Any

from sumsq.cli import arguments, output, reading, targets
from sumsq.messages import Text, catalogue, printable, width

if TYPE_CHECKING:
    from sumsq.api.frames import Table
    from sumsq.sources.survey import Survey

HEADER = ("column", "type", "missing", "values")


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("columns")
    arguments.add_files(parser)
    output.add_output(parser)
    reading.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from sumsq.sources.survey import survey

    targets.check(args)
    profile = survey(reading.source_from(args))
    output.show(args, table=lambda: table(profile), text=lambda: text(profile), notes=lambda: notes(profile))


def notes(survey: "Survey") -> list[Text]:
    return [*survey.notes, *(column.fault for column in survey.columns if column.fault)]


def table(survey: "Survey") -> "Table":
    from sumsq.api.tables import table

    rows = [(column.name, column.kind, column.missing, str(column.values)) for column in survey.columns]
    return table("columns", {name: [row[j] for row in rows] for j, name in enumerate(HEADER)})


def text(survey: "Survey") -> str:
    """Lay the survey out for a terminal."""
    say = catalogue("cli")
    kinds = say.table("columns.kind")
    rows = [[catalogue("tables")(f"columns.{name}") for name in HEADER]]
    for column in survey.columns:
        missing = "" if column.missing is None else f"{column.missing:,}"
        rows.append(
            [printable(column.name), kinds.get(column.kind, column.kind), missing, str(column.values)]
        )
    widths = [min(max(width(row[at]) for row in rows), 50) for at in range(3)]
    lines = [say("columns.size", rows=survey.rows, columns=len(survey.columns)), ""]
    for name, kind, count, values in rows:
        gaps = [" " * (room - width(cell)) for room, cell in zip(widths, (name, kind, count), strict=True)]
        lines.append(f"{name}{gaps[0]}  {kind}{gaps[1]}  {gaps[2]}{count}  {values}".rstrip())
    if remarks := notes(survey):
        lines += ["", *(f"- {remark}" for remark in remarks)]
    return "\n".join(lines)
