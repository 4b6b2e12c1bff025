"""What Word and Excel files share: the marks by which sumsq knows its own, and safe cells."""

import io
import math
from datetime import UTC, datetime
from typing import Any

from sumsq.messages import Message, figure
from sumsq.present import escaping
from sumsq.writing import office_kind

TABLE, REPORT = "sumsq table", "sumsq report"  # the category among a file's properties
TABLE_FILE = office_kind(Message("writing.kind.document"), "sumsq (table|comparison)")
REPORT_FILE = office_kind(Message("writing.kind.workbook"), REPORT)


def today() -> datetime:
    """The start of the day, as a file's time of making. Any later saving has another time."""
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


class Spreadsheet:
    """An Excel workbook, made in memory."""

    def __init__(self, category: str) -> None:
        import xlsxwriter

        self._file, self._formats = io.BytesIO(), dict[Any, Any]()
        self.book = xlsxwriter.Workbook(self._file, {"in_memory": True})
        self.book.set_properties({"category": category, "created": today()})

    def format(self, **style: Any) -> Any:
        if (key := frozenset(style.items())) not in self._formats:
            self._formats[key] = self.book.add_format(style)
        return self._formats[key]

    def put(self, sheet: Any, row: int, column: int, value: str | float | None, **style: Any) -> None:
        """Write a number as a number and text as text, never as a formula or a link."""
        if not (value is None or isinstance(value, str) or math.isfinite(value)):
            value, style = figure(value), {"align": "right", **style}
        if value is None or value == "":
            sheet.write_blank(row, column, None, self.format(**style))
        elif not isinstance(value, str):
            sheet.write_number(row, column, value, self.format(**style))
        elif (text := escaping.xml(value)).startswith("<r>"):
            # XlsxWriter would take this for its own markup.
            sheet.write_rich_string(row, column, *text.partition("r"), self.format(**style))
        else:
            sheet.write_string(row, column, text, self.format(**style))

    def finished(self) -> bytes:
        self.book.close()
        return self._file.getvalue()
