"""What every table offers: its text in each format, and the files that it is saved to."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from sumsq import writing
from sumsq.messages import Message, SumsqError, listed, printable
from sumsq.present.escaping import BOM
from sumsq.present.tables.office import TABLE_FILE

if TYPE_CHECKING:
    from sumsq.present.tables.layout import TableLayout

Medium: TypeAlias = Literal["screen", "terminal", "document"]  # a screen may cut a long table short

# The first line of each kind of text file, by which it is known again.
MARKS = {
    ".tex": "% A table from sumsq, for \\usepackage{booktabs}\n",
    ".html": "<!doctype html><!-- A table from sumsq -->\n",
    ".md": "<!-- A table from sumsq -->\n\n",
}
MARKED_FILE = writing.FileKind(
    Message("writing.kind.table"), re.compile(rb"(%|(<!doctype html>)?<!--) A \w+ from sumsq").match
)
KINDS = {".docx": TABLE_FILE, ".xlsx": TABLE_FILE, **dict.fromkeys(MARKS, MARKED_FILE), ".csv": writing.TABLE}
MAX_ROWS = {".docx": 2_000, ".xlsx": 100_000, **dict.fromkeys(MARKS, 20_000)}  # which take some seconds


def kind_of(path: Path) -> writing.FileKind:
    """The kind of file that a table under this name may replace."""
    if (ending := path.suffix.lower()) not in KINDS:
        raise SumsqError.of("tables.error.ending", path=printable(str(path)), endings=listed(KINDS))
    return KINDS[ending]


def check_length(path: Path, rows: int) -> None:
    """Refuse more rows than a format takes."""
    if rows > (most := MAX_ROWS.get(path.suffix.lower(), rows)):
        raise SumsqError.of("tables.error.long", ending=path.suffix.lower(), most=most)


class Printable:
    """A table that prints as text, shows in a notebook as HTML, and saves in every format."""

    def _layout(self, medium: Medium) -> "TableLayout":
        raise NotImplementedError

    def csv(self) -> str:
        raise NotImplementedError

    def text(self) -> str:
        """The whole table for a terminal, with its figures lined up on their points."""
        from sumsq.present.tables.markup import text

        return text(self._layout("terminal"))

    def markdown(self) -> str:
        """The table in GitHub's Markdown, with the notes below it."""
        from sumsq.present.tables.markup import markdown

        return markdown(self._layout("document"))

    def latex(self) -> str:
        """A tabular and its notes. It has the rules of booktabs, or plain ones where that is not loaded."""
        from sumsq.present.tables.latex import latex

        return latex(self._layout("document"))

    def html(self) -> str:
        """The table and its notes, as a part of a page."""
        from sumsq.present.tables.markup import html

        return html(self._layout("document"))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the table to a .docx, .xlsx, .tex, .html, .md or .csv file, and return its path."""
        target = Path(path)
        kind, content = kind_of(target), self._content(target.suffix.lower())
        with writing.replacing(
            target, writing.table_like(content) if kind is writing.TABLE else kind
        ) as file:
            file.write(content)
        return target

    def _content(self, ending: str) -> bytes:
        if ending == ".csv":
            return BOM + f"{self.csv()}\n".encode()
        if ending == ".docx":
            from sumsq.present.tables.word import document

            return document(self._layout("document"))
        if ending == ".xlsx":
            from sumsq.present.tables.excel import workbook

            return workbook(self._layout("document"))
        from sumsq.present.tables import latex, markup

        written = {".tex": latex.latex, ".html": markup.page, ".md": markup.markdown}[ending]
        return f"{MARKS[ending]}{written(self._layout('document'))}\n".encode()

    def __repr__(self) -> str:
        from sumsq.present.tables.markup import text

        return text(self._layout("screen"))

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from sumsq.present.tables.markup import html

        return html(self._layout("screen"))
