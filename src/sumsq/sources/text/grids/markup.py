"""A table in HTML or in Excel's XML of 2003 as a grid. Public portals hand out both under the name .xls."""

from collections.abc import Mapping
from html.parser import HTMLParser

from sumsq.messages import SumsqError
from sumsq.sources.options import LARGEST_WORKBOOK, MAX_CELLS, MAX_COLUMNS
from sumsq.sources.text.grids.decoding import Text
from sumsq.sources.text.grids.grid import Typed
from sumsq.sources.text.grids.looks import in_percent, is_percent
from sumsq.sources.text.grids.pages import Page, Worksheet, chosen
from sumsq.sources.text.notation.spelling import BARE

CELL_TAGS = {"td", "th", "cell"}
ASIDE_TAGS = {"script", "style", "comment"}


def table_of(text: Text, wanted: str | int | None) -> Page:
    """The wanted table of a page, or else its first that holds values."""
    name, tables = text.origin.name, Tables(text.origin.name)
    if text.origin.size > LARGEST_WORKBOOK:
        raise SumsqError.of("text.large_page", file=name, limit=LARGEST_WORKBOOK >> 20)
    for block, _ in text.blocks():
        tables.feed(block.decode())
    if tables.open:
        raise SumsqError.of("text.cut_page", file=name)
    return chosen(name, list(tables.sheets), wanted, tables.sheets.__getitem__)


class Tables(HTMLParser):
    """Collects each table's rows. A cell stands in each row that it spans, but only in its first column."""

    def __init__(self, file: str) -> None:
        super().__init__()
        self.sheets: dict[str, Worksheet] = {}
        self.open: list[dict[tuple[int, int], str]] = []  # the cells by row and column; tables may nest
        self._file, self._sheet, self._room = file, "", MAX_CELLS
        self._row = self._column = 0
        self._span = (1, 1)
        self._words: list[str] | None = None  # of the cell that is being read
        self._typed = self._aside = False
        self._hidden: list[int] = []
        self._is_percent: dict[str, bool] = {}  # by style
        self._style = self._row_style = ""  # the first is that of the cell, or the one that is being defined
        self._column_styles: dict[int, str] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag, given = tag.removeprefix("ss:"), {key.removeprefix("ss:"): value or "" for key, value in attrs}
        if tag in {"table", "tr", "row", *CELL_TAGS}:
            self._end_cell()  # HTML need not close them
        if tag == "worksheet":
            self._sheet = given.get("name", "")
        elif tag == "workbook":  # whose Style is no style sheet, but has elements
            self.CDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc]
        elif tag == "table":
            self.open.append({})
            self._row, self._column, self._hidden, self._column_styles = 0, 0, [], {}
        elif tag == "style":
            self._style = given.get("id", "")
            self._is_percent[self._style] = self._is_percent.get(given.get("parent", ""), False)
        elif tag == "numberformat":
            self._is_percent[self._style] = is_percent(given.get("format", "").replace("Percent", "%"))
        elif tag == "column":
            first = _count(given, "index") or self._column + 1
            self._column = first + min(_count(given, "span"), MAX_COLUMNS)
            self._column_styles |= dict.fromkeys(range(first, self._column + 1), given.get("styleid", ""))
        elif tag in {"tr", "row"}:
            self._row, self._column = _count(given, "index") or self._row + 1, 1
            self._row_style = given.get("styleid", "")
            self._hidden += [self._row] if given.get("hidden") == "1" else []
        elif tag in CELL_TAGS and self.open:
            self._start_cell(given)
        elif tag == "data":
            self._typed = given.get("type") == "Number"
        elif tag == "br":
            self.handle_data(" ")
        self._aside |= tag in ASIDE_TAGS

    def handle_data(self, data: str) -> None:
        if self._words is not None and not self._aside:
            self._words.append(data)

    def handle_endtag(self, tag: str) -> None:
        tag = tag.removeprefix("ss:")
        self._aside &= tag not in ASIDE_TAGS
        if tag in {"table", *CELL_TAGS}:
            self._end_cell()
        if tag == "table" and self.open and (cells := self.open.pop()):
            height, width = (max(place[side] for place in cells) for side in (0, 1))
            self._spend(height * width - len(cells))
            rows = [[cells.get((row + 1, at + 1), "") for at in range(width)] for row in range(height)]
            self.sheets[self._sheet or str(len(self.sheets) + 1)] = Worksheet(
                rows, self._hidden, percents_since=3
            )

    def _start_cell(self, given: Mapping[str, str]) -> None:
        self._column = _count(given, "index") or self._column
        while (self._row, self._column) in self.open[-1]:
            self._column += 1
        down = _count(given, "rowspan") or _count(given, "mergedown") + 1
        across = _count(given, "colspan") or _count(given, "mergeacross") + 1
        self._spend(down * across)
        self._style = given.get("styleid") or self._row_style or self._column_styles.get(self._column, "")
        self._span, self._words, self._typed = (down, across), [], False

    def _end_cell(self) -> None:
        if self._words is None:
            return
        text, self._words = " ".join("".join(self._words).split()), None
        down, across = self._span
        if self._typed and BARE.fullmatch(text):
            text = in_percent(Typed(text)) if self._is_percent.get(self._style) else Typed(text)
        for row in range(self._row, self._row + down):
            self.open[-1].update({(row, self._column + at): "" for at in range(across)})
            self.open[-1][row, self._column] = text

    def _spend(self, cells: int) -> None:
        """Count some more cells, and refuse a page that has too many."""
        self._room -= cells
        if self._room < 0:
            raise SumsqError.of("text.many_cells", file=self._file, limit=MAX_CELLS)


def _count(given: Mapping[str, str], key: str) -> int:
    """An attribute as a whole number, or 0 if it is none."""
    text = given.get(key, "").strip()
    return int(text[:12]) if text.isascii() and text.isdigit() else 0
