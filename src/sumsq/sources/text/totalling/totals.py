"""Decides which rows only sum up others, from their sums and their labels, and says so."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask
from sumsq.messages import Message, SumsqError, quoted
from sumsq.sources.notes import note
from sumsq.sources.text.totalling.breakdowns import breakdowns
from sumsq.sources.text.totalling.summing import EDGE_ROWS, MARKED_RUN, Amounts, SummedRows, totals_among

TOTAL = re.compile(
    r"(grand|sub|overall)?-?totals?|totaux|totale|totaal|summe|suma|soma|(ins)?gesamt(summe)?"
    r"|[총합소누]?계|총합계?|전체(합계)?|전국|[合総總总小][計计]|計|итого|всего"
)
# Asia total, but also Total Recall
PARTLY = re.compile(r"^(sub-?)?totals?\b|\b(sub)?total$|(합계|소계|총계)$")
MEAN = re.compile(r"average|avg|mean|평균")
LOOSE = re.compile(rf"sum|all|overall|world|{MEAN.pattern}")  # as often an ordinary level
SUBTOTAL = re.compile(r"sub|소계|누계|小")
MAX_ROWS_AFTER_TOTAL = 10  # rows after a grand total
MAX_HELD_ROWS = 500_000  # rows among which subtotals are looked for


def _plain(cell: str) -> str:
    """Without spaces, ornaments, and a code or a translation in brackets after it."""
    return re.sub(r"(?<=.)\(.*\)$", "", "".join(cell[:80].split())).casefold().strip(":：()[]<>*.")


def _is_total(cell: str) -> bool:
    return TOTAL.fullmatch(_plain(cell)) is not None


def _has_total(cell: str) -> bool:
    return _is_total(cell) or PARTLY.search(cell[:80].strip(" :").casefold()) is not None


def is_label(cell: str) -> bool:
    """Whether a cell might name a total or a mean."""
    return _has_total(cell) or LOOSE.fullmatch(_plain(cell)) is not None


def labels_among(cells: Sequence[str]) -> tuple[set[str], set[str]]:
    """The labels in a column that may mark totals, and those that are too common for that."""
    counts = {cell: count for cell, count in Counter(cells).items() if is_label(cell)}
    common = {cell for cell, n in counts.items() if n > 1 and (2 * n > len(cells) or not _has_total(cell))}
    if 2 * sum(cell.isupper() and len(cell) == 3 for cell in set(cells)) > len(set(cells)) > 2 * EDGE_ROWS:
        common |= counts.keys() & {"ALL"}  # among codes, Albania's currency
    if 2 * sum(counts.values()) > max(len(cells), 2 * EDGE_ROWS):  # "Total assets", "Total debt", …
        common = set(counts)
    return counts.keys() - common, common


def _label_evidence(label: str) -> float:
    """What a label says for a total, on the scale of `summing`. Unlike 합계, Total may be a firm."""
    if _is_total(label):
        return 2.0 if _plain(label).isascii() else 6.0
    return 1.5 if _has_total(label) else 1.0


class Tally(NamedTuple):
    """Consecutive rows: their lines, the labels of those that have some, and a row of numbers for each."""

    lines: Sequence[int]
    labels: Mapping[int, Sequence[str]]
    values: Floats


class WholeTally(NamedTuple):
    """All of a table's rows, and how many each stands for: past a limit, most of a piece is added up."""

    rows: Tally
    sizes: Ints


class Verdict(NamedTuple):
    """The rows to leave out as totals, and the notes that say so."""

    dropped: frozenset[int] = frozenset()  # lines
    notes: tuple[Message, ...] = ()


class Judge(NamedTuple):
    """Weighs the rows of one table."""

    file: str
    force: bool  # whether to leave out the rows for which only a label speaks, or only one column
    used: Mask  # the columns of the model
    has_names: bool
    row_names: frozenset[str]  # from the first column of words, if that tells the rows apart

    def suspects(self, rows: Tally) -> bool:
        """Whether some rows from an end of a long table are reason to read all of it."""
        sizes = np.abs(np.nan_to_num(rows.values))
        ends = np.vstack([sizes[:EDGE_ROWS], sizes[-EDGE_ROWS:]])
        stands_out = (ends > 0) & (4 * ends >= sizes.sum(axis=0)) & (np.count_nonzero(sizes, axis=0) > 10)
        return bool(
            rows.labels or (2 * stands_out.sum(axis=1) >= sizes.shape[1]).any() or self.has_inner(rows)
        )

    def has_inner(self, rows: Tally) -> bool:
        """Whether any of some rows sums up its neighbours."""
        return bool(totals_among(self._amounts(rows, np.ones(len(rows.lines), np.int64))))

    def _amounts(self, rows: Tally, sizes: Ints) -> Amounts:
        labelled = np.zeros(len(rows.lines))
        for row, labels in rows.labels.items():
            labelled[row] = max(map(_label_evidence, labels))
        return Amounts(rows.values, sizes, labelled, self.used, self.has_names)

    @np.errstate(all="ignore")
    def verdict(self, whole: WholeTally, since: int) -> Verdict:
        """Which rows to leave out. Those before the line `since` have been handed on."""
        rows, sizes = whole
        amounts, lines = self._amounts(rows, sizes), rows.lines
        means = [
            row
            for row, labels in rows.labels.items()
            if any(MEAN.fullmatch(_plain(label)) for label in labels)
        ]
        outer_means = [row for row in means if min(row, len(lines) - 1 - row) < EDGE_ROWS]
        joint = list(_joint_totals(amounts, rows, set()))
        others = np.delete(np.arange(len(lines)), [*outer_means, *joint])
        of_neighbours = totals_among(summable := amounts.take(others))
        totals = {
            int(others[row]): SummedRows(int(others[first]), int(others[last]))
            for row, (first, last) in (of_neighbours | breakdowns(summable, of_neighbours)).items()
        }
        totals |= {row: SummedRows(row, row) for row in joint}
        derived = [row for row in _after_the_total(totals, rows) if row not in means]
        taken = {*totals, *derived}
        dropped = {*totals, *_joint_totals(amounts, rows, taken), *_of_like_label(rows, taken)}
        cases = np.delete(np.arange(len(lines)), [*outer_means, *dropped, *derived])
        dropped |= {row for row in outer_means if _is_mean(amounts, row, cases)}
        if late := [lines[row] for row in dropped if lines[row] < since]:
            raise SumsqError.of("text.late_totals", file=self.file, row=min(late))
        notes = list(self._notes(sorted(dropped), totals, cases, rows))
        if derived:
            notes.append(note("text.warning.ended", self.file, row=lines[derived[0]]))
        doubtful, doubts = self._doubts(amounts, rows, np.delete(np.arange(len(lines)), [*dropped, *derived]))
        return Verdict(frozenset(lines[row] for row in (*dropped, *derived, *doubtful)), (*notes, *doubts))

    @np.errstate(all="ignore")
    def gathered(self, pieces: Iterable[Tally]) -> WholeTally:
        """Join a table's pieces. Subtotals among rows that have to be added up are an error."""
        lines, labels, values, sizes = list[int](), dict[int, Sequence[str]](), list[Floats](), list[int]()
        for piece in pieces:
            start = 0
            if (
                len(lines) + len(piece.lines) > MAX_HELD_ROWS
                and len(piece.lines) > MAX_ROWS_AFTER_TOTAL + EDGE_ROWS
                and values
            ):
                start = len(piece.lines) - MAX_ROWS_AFTER_TOTAL - EDGE_ROWS
                if self.has_inner(
                    piece._replace(labels={}, values=piece.values[:start], lines=piece.lines[:start])
                ):
                    raise SumsqError.of("text.many_totals", file=self.file, limit=MAX_HELD_ROWS)
                lines, sizes = [*lines, piece.lines[0]], [*sizes, start]
                values.append(np.nansum(piece.values[:start], axis=0, keepdims=True))
            labels |= {
                len(lines) + row - start: row_labels
                for row, row_labels in piece.labels.items()
                if row >= start
            }
            lines += piece.lines[start:]
            sizes += [1] * (len(piece.lines) - start)
            values.append(piece.values[start:])
        return WholeTally(Tally(lines, labels, np.vstack(values)), np.array(sizes))

    def _notes(
        self, dropped: list[int], totals: Mapping[int, SummedRows], cases: Ints, rows: Tally
    ) -> Iterator[Message]:
        """One for each row that sums up the whole table, and one for all the subtotals."""

        def is_grand(row: int) -> bool:
            first, last = totals.get(row, SummedRows(0, len(rows.lines)))
            return first <= cases[0] and cases[-1] <= last and not cases[0] < row < cases[-1]

        outer = list(filter(is_grand, dropped))[:EDGE_ROWS] if len(cases) else []
        inner = [row for row in dropped if row not in outer]
        for row in outer:
            if row in rows.labels:
                label = quoted(rows.labels[row][0])
                yield note("text.warning.total", self.file, row=rows.lines[row], label=label)
            else:
                yield note("text.warning.unlabelled_total", self.file, row=rows.lines[row])
        if inner:
            yield note("text.warning.subtotals", self.file, row=rows.lines[inner[0]], count=len(inner))

    def _doubts(self, amounts: Amounts, rows: Tally, left: Ints) -> tuple[list[int], list[Message]]:
        """Of the rows that are left, those for which only a label speaks, or only one column."""
        at_end = {*left[:EDGE_ROWS].tolist(), *left[-EDGE_ROWS:].tolist()}
        labelled = [
            row
            for row in sorted(rows.labels.keys() & set(left.tolist()))
            for label in rows.labels[row][:1]
            if _is_total(label) or (row in at_end and (self.force or not _has_total(label)))
        ]
        summing = [
            row for row in left[[0, -1]].tolist() if row not in labelled and _is_half(amounts, row, left)
        ]
        if self.force and (doubtful := sorted({*labelled, *summing})):
            return doubtful, [
                note(
                    "text.warning.total_dropped", self.file, row=rows.lines[doubtful[0]], count=len(doubtful)
                )
            ]
        notes = [note("text.total_sum", self.file, row=rows.lines[row]) for row in summing]
        if len(labelled) == 1 and self._is_summary(row := labelled[0], rows, left):
            label = quoted(rows.labels[row][0])
            return [row], [
                *notes,
                note("text.warning.named_total", self.file, row=rows.lines[row], label=label),
            ]
        for row in labelled[:1]:
            kind = "total_labels" if labelled[1:] or row not in at_end else "total_label"
            notes.append(
                note(f"text.{kind}", self.file, row=rows.lines[row], label=quoted(rows.labels[row][0]))
            )
        return [], notes

    def _is_summary(self, row: int, rows: Tally, left: Ints) -> bool:
        """Whether a row can only be a total, though it is no sum: 전국 at an end of a table of rates."""
        label, is_at_end = rows.labels[row][0], row in (left[0], left[-1]) and len(left) > 3
        return is_at_end and label in self.row_names and _label_evidence(label) > MARKED_RUN


def _after_the_total(totals: Mapping[int, SummedRows], rows: Tally) -> range:
    """A table ends at its grand total. A few rows after it are last year's total, or a rate of growth."""
    last, n = max(totals, default=0), len(rows.lines)
    is_grand = any(
        _is_total(label) and not SUBTOTAL.match(_plain(label)) for label in rows.labels.get(last, ())
    )
    is_last_of_all = is_grand and last in totals and totals[last].first == 0
    return (
        range(last + 1, n)
        if is_last_of_all and n - last - 1 <= min(MAX_ROWS_AFTER_TOTAL, last / 2)
        else range(0)
    )


def _by_label(rows: Tally) -> dict[str, list[int]]:
    """The rows that have each word for a total."""
    members = defaultdict[str, list[int]](list)
    for row, labels in rows.labels.items():
        for label in filter(_is_total, labels):
            members[label].append(row)
    return members


def _joint_totals(amounts: Amounts, rows: Tally, taken: set[int]) -> Iterator[int]:
    """The rows of one label that together add up to all the others, as where 전국 has a row for each year."""
    plain = np.delete(np.arange(len(rows.lines)), [*taken, *rows.labels])
    for members in _by_label(rows).values():
        if len(members) > 1 and taken.isdisjoint(members):
            block = replace(amounts.take(np.append(members[0], plain)), has_names=False)
            block.values[0] = np.nansum(amounts.values[members], axis=0)
            if 0 in totals_among(block):
                yield from members


def _of_like_label(rows: Tally, taken: set[int]) -> Iterator[int]:
    """The rows whose label has marked a total elsewhere."""
    for label, members in _by_label(rows).items():
        marked = len(taken.intersection(members))
        if marked and (_label_evidence(label) > MARKED_RUN or 2 * marked > len(members)):
            yield from members


def _is_mean(amounts: Amounts, row: int, cases: Ints) -> bool:
    """Whether a row is the mean of the cases in most columns, to the digits that it shows."""
    values, counts = amounts.values[row], np.isfinite(amounts.values[cases]).T @ amounts.sizes[cases]
    places = np.array([len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values])
    close = (
        np.abs(amounts.filled[cases].sum(axis=0) / np.maximum(counts, 1) - values)
        <= (0.5 + 1e-9) / 10.0**places
    )
    return bool((counts > 1).any() and 2 * close.sum() > np.isfinite(values).sum())


def _is_half(amounts: Amounts, row: int, left: Ints) -> bool:
    """Whether a row is the sum of the others in a column of the model, and stands out as a total would."""
    values, others = amounts.filled[row], amounts.filled[left[left != row]]
    is_sum = np.abs(others.sum(axis=0) - values) <= 1e-9 * np.abs(values)
    used = amounts.used | ~amounts.used.any()
    # Among a few small numbers, one column adds up by chance.
    is_telling = (np.count_nonzero(others, axis=0) > 5) | ((np.abs(values) > 100) & (len(others) > 2))
    return bool((is_sum & is_telling & used & (np.abs(values) > np.abs(others).max(axis=0, initial=0))).any())
