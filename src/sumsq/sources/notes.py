"""Every sentence in which this stage tells of a guess. Each names the option that overrides it."""

from pathlib import PurePath

from sumsq.errors import Note

TEMPLATES = {
    "read.encoding": "{file} was read as {encoding} text (--encoding).",
    "read.separator": "{file} was split into cells at {separator} (--sep).",
    "read.spaces": "{file} was split into cells at spaces (--sep).",
    "read.sheet": "{file}: sheet {sheet} was read, and not {others} (--sheet).",
    "read.skipped": "{file}: the table starts at row {row}, and the text above it was skipped (--skip).",
    "read.no_header": "{file} has no header, so its columns are named col1, col2, … (--header).",
    "read.header_rows": "{file}: the column names are joined from {count} header rows (--header).",
    "read.header_numbers": "{file}: row {row} holds numbers, but was read as the column names (--header).",
    "read.header_comment": "{file}: the column names come from the comment in row {row} (--header).",
    "read.row_names": "{file}: the header is one name short, so the first column is named col1 (--header).",
    "read.units_row": "{file}: row {row} was skipped as a row of units (--header).",
    "read.comments": "{file}: comments and repeated headers among the data were skipped: {count} in all, "
    "the first in row {row}.",
    "read.short_rows": "{file}: rows with too few cells were read as missing their last ones: "
    "{count} in all, the first in row {row}.",
    "read.footnotes": "{file}: the text from row {row} on was skipped as footnotes (--footer).",
    "read.total": "{file}: row {row}, {label}, sums up the other rows and was left out (--totals keep).",
    "read.subtotals": "{file}: subtotals were left out: {count} in all, the first in row {row} "
    "(--totals keep).",
    "read.total_label": "{file}: row {row} is labelled {label} but is not the sum of the others, "
    "so it was kept (--totals drop).",
    "read.total_labels": "{file}: rows with a label such as {label}, the first in row {row}, "
    "were not found to be sums of others, so they were kept (--totals drop).",
    "read.total_sum": "{file}: row {row} is the sum of the others in {columns}, "
    "but is not labelled as a total, so it was kept (--totals drop).",
    "read.total_dropped": "{file}: totals were left out, as asked: {count} in all, the first in row {row}.",
    "read.decimal_comma": "{file}: a comma was read as the decimal mark in {columns} (--decimal).",
    "read.decimal_point": "{file}: the point in numbers such as 1.234 was read as the decimal mark "
    "in {columns} (--decimal).",
    "read.thousands": "{file}: {mark} was read as a thousands separator in {columns} (--decimal).",
    "read.unit": "{file}: {mark} was dropped from the numbers in {columns}, with no change of scale.",
    "read.flags": "{file}: letters after the numbers were dropped as Eurostat's flags in {columns}.",
    "read.brackets": "{file}: a number in brackets was read as negative in {columns}.",
    "read.missing": "{file}: {mark} was read as missing in {columns} (--missing).",
    "read.code": "{file}: {mark} looks like a code for missing, but was read as a number in {columns} "
    "(--missing).",
    "read.level": "{file}: {mark} was read as a level, and not as missing, in {columns} (--missing).",
    "read.day_first": "{file}: dates were read as day, month, year in {columns} (--dates).",
    "read.month_first": "{file}: dates were read as month, day, year in {columns} (--dates).",
    "read.year_first": "{file}: dates were read as year, month, day in {columns} (--dates).",
    "read.century": "{file}: years of two digits were read as 1969 to 2068 in {columns}.",
    "read.compact_dates": "{file}: numbers such as 20240131 or 2024.01 were read as dates in {columns} "
    "(--dates none).",
    "read.hours": "{file}: times such as 12:30 were read as hours and minutes in {columns}.",
    "read.value_labels": "{file}: the codes of {columns} were read as numbers; C(…) uses their labels.",
    "read.likewise": "Notes like those on {file} apply to more files; `sumsq columns FILE` shows them.",
}


def note(kind: str, file: str, **facts: str | int) -> Note:
    # Notes travel in reports and saved models, where a user's folders do not belong.
    return Note.of(f"read.{kind}", TEMPLATES[f"read.{kind}"], file=PurePath(file).name, **facts)
