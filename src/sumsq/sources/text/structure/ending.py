"""Finds where a table ends: at a new title or table, at workings, or at remarks."""

import re
from dataclasses import dataclass, field

from sumsq.sources.text.grids.grid import Row, filled, is_blank
from sumsq.sources.text.notation.spelling import is_mark, is_value
from sumsq.sources.text.structure.layout import Layout
from sumsq.sources.text.totalling.totals import is_label

LOOK_AHEAD_ROWS = 30  # rows in which a table must go on after a gap
FOOTNOTE = re.compile(
    r"[*※†‡©]+ ?\w|\(?\d\) ?\w|[(\[]\d+ rows?|(주|자료|출처|비고|참고|단위) ?\d?[:：)]"
    r"|(data )?(sources?|notes?|footnotes?|remarks?|quelle|fuente|fonte) ?\d?[:：]",
    re.IGNORECASE,
)
PAGE = re.compile(r"\bpage\b|\bcont(inued|'d|\.)|계속|쪽|페이지|^\W*$")
STATISTIC = re.compile(
    r"s\.?d\.?|st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?)\.?|stdev(\.[sp])?|variance|median|slope|intercept"
    r"|correl(ation)?|r\^2|r²|r.squared?|표준 ?편차|분산|중앙값|최[소대솟댓]값|기울기|절편|상관 ?계수"
)
MAYBE_STATISTIC = re.compile(r"min(imum)?|max(imum)?|count|n|range|mode|var|최[소대]|개수")


@dataclass(slots=True)
class Ending:
    """Follows the rows that stand between rows of data."""

    layout: Layout
    gap: bool = False  # there has been a blank row since the last row of data
    crossed: bool = False  # the table has gone on after a gap before
    titles: list[tuple[int, Row]] = field(default_factory=list)  # and these rows of words, with their lines

    def count(self, row: Row) -> tuple[int, int]:
        """How many of a row's cells in the columns of values are such values, and how many are not."""
        return self.layout.profile.count(row) if self.layout.profile else (0, 0)

    def is_page_break(self, row: Row) -> bool:
        """Whether words belong to a page break: its number, or the table's own title again."""
        words, *titles = (
            re.sub(r"[\d\s]+", " ", " ".join(cells)).strip().lower()
            for cells in (row, *self.layout.above[:20])
        )
        return not self.count(row)[0] and bool(PAGE.search(words) or words in titles)

    def is_remark(self, row: Row) -> bool:
        """Whether a row is prose, and not a case with missing or spoilt values."""
        places, (values, texts) = filled(row), self.count(row)
        text, ragged = row[places[0]].strip(), len(row) != self.layout.width
        if is_value(text) or is_mark(text) or self.layout.width == 1:
            return False
        if FOOTNOTE.match(" ".join(row).strip()):
            return values < len(self.layout.kinds) or ragged or ":" in text
        misplaced = places[0] in self.layout.kinds and not any(map(str.isdigit, text))
        if values:
            return ragged and (text.endswith(":") or misplaced or len(text.split()) > 3)
        sentence = ":" in text or len(" ".join(row).split()) > 3
        if len(places) == 1 or ragged:
            return sentence or (places[0] in self.layout.kinds and (self.gap or ragged or " " in text))
        return any(len(row[at].split()) > 2 for at in self.layout.kinds if at < len(row)) and texts > 0

    def is_title(self, row: Row) -> bool:
        """Whether a row has only words. A lone name straight after data is a case that lacks its values."""
        lone, places = len(filled(row)) == 1, filled(row)
        is_case = lone and len(row) == self.layout.width and places[0] not in self.layout.kinds
        if self.count(row)[0] or (is_case and not self.gap):
            return False
        return self.is_remark(row) or (
            lone and (self.gap or len(row) != self.layout.width) and not is_mark(row[places[0]])
        )

    def recall(self, line: int, row: Row) -> None:
        """Words that stand alone straight over a row of names are its title."""
        if len(filled(row)) == 1 and " " in "".join(row).strip() and not any(map(is_value, row)):
            self.titles = self.titles or ([] if self.is_page_break(row) else [(line, row)])

    def ends_at(self, line: int, row: Row, following: list[Row]) -> int | None:
        """The line of the first row past the table, if this row shows that the table is over."""
        layout, (values, texts) = self.layout, self.count(row)
        since, parted = self.titles[0][0] if self.titles else line, self.gap and not layout.spaced
        if row in layout.header:
            return since if self.titles else None
        series = values > 1 and layout.profile is not None and layout.profile.is_series(row)
        names = len(set(row) - {""}) > 1 and (
            series or (texts > 0 and not values and not self.is_remark(row))
        )
        if names and (self.titles or (parted and (series or texts > 1))):
            return since
        if not values and not any(map(is_value, row)):
            return None
        titled = any(self.is_remark(title) for _, title in self.titles)
        fitting = [candidate for candidate in (row, *following) if self._fits(candidate)]
        # Workings fill fewer cells than cases do, and are soon over.
        usual = min(layout.profile.usual if layout.profile else 0, len(layout.columns) - len(layout.beside))
        lasting = self.crossed or len(following) == LOOK_AHEAD_ROWS
        goes_on = any(lasting or len(filled(candidate)) >= usual for candidate in fitting)
        self.crossed |= self.gap and goes_on
        label = row[filled(row)[0]].strip(" :=").casefold()
        return since if parted and (titled or not (goes_on or is_label(label))) else None

    def _fits(self, row: Row) -> bool:
        """Whether a row could be data: it has values, no word among them, and nothing past the table."""
        values, texts = self.count(row)
        return values > 0 and not texts and is_blank(row[self.layout.width :])

    def trailing(self, rows: list[Row]) -> int:
        """How many of the last rows are remarks, or figures such as SD worked out from the others."""
        cut, labels = len(rows), list[str]()
        for at in reversed(range(len(rows))):
            row = rows[at]
            if is_blank(row):
                continue
            label, (values, texts) = row[filled(row)[0]].strip(" :=").casefold(), self.count(row)
            self.gap = True
            sparse = at > 0 and is_blank(rows[at - 1]) and len(filled(row)) < max(self.layout.width - 1, 2)
            worded = not values and (
                sparse
                or (
                    texts > 1
                    and len(set(row)) > 2 - (0 in self.layout.kinds)
                    and not any(map(str.isdigit, "".join(row)))
                )
            )
            if not labels and (worded or self.is_remark(row)):
                cut = at
            elif STATISTIC.fullmatch(label) or MAYBE_STATISTIC.fullmatch(label) or is_label(label):
                labels.append(label)
                earlier = (above[filled(row)[0] :][:1] for above in rows[max(at - 50, 0) : at])
                if at < 2 or [row[filled(row)[0]]] in earlier:
                    return 0 if at < 2 else len(rows) - cut  # a table of such figures
                if any(map(STATISTIC.fullmatch, labels)) and (labels[1:] or not rows[at - 1]):
                    cut = at  # one such label alone may be a name: SD is a state
            elif values or labels:
                break
        return len(rows) - cut
