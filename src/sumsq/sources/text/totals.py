"""Finds the rows that sum up other rows. It takes both a label and a sum to leave one out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.errors import Note, listed, quoted
from sumsq.sources.notes import note

LABEL = re.compile(
    r"(grand|sub|overall)?-?totals?(?![a-z]).{0,30}|.{0,30}total|totaux|totale|totaal|sum|summe|suma|soma|(ins)?gesamt(summe)?"
    r"|all|overall|world|average|avg|mean|[총합소누]?계|총합계?|전체(합계)?|전국|평균|.{0,10}(합계|소계|총계)"
    r"|[合総總总小][計计]|計|итого|всего",
)
MEAN = re.compile(r"average|avg|mean|평균")
EDGE = 3  # rows at either end that may be summaries: a total, then a mean


def plain(cell: str) -> str:
    return "".join(cell[:80].split()).casefold().strip(":：()[]<>*.")


def is_label(cell: str) -> bool:
    return LABEL.fullmatch(plain(cell)) is not None or cell.casefold().startswith("total ")


class Stretch(NamedTuple):
    """Consecutive rows, summed up for each column."""

    sum: Floats
    count: Floats  # of values
    largest: Floats  # in size

    @classmethod
    def of(cls, values: Floats) -> "Stretch":
        known = np.isfinite(values)
        zeroed = np.where(known, values, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(zeroed.sum(0), known.sum(0) * 1.0, np.abs(zeroed).max(0, initial=0))

    def then(self, later: "Stretch") -> "Stretch":
        return Stretch(
            self.sum + later.sum, self.count + later.count, np.maximum(self.largest, later.largest)
        )


class Labelled(NamedTuple):
    line: int
    position: int  # among the rows of data
    label: str
    values: Floats


class Verdict(NamedTuple):
    dropped: frozenset[int] = frozenset()  # lines
    labelled: frozenset[int] = frozenset()
    notes: tuple[Note, ...] = ()


def judge(
    pieces: Iterable[tuple[Sequence[int], Mapping[int, str], Floats]], file: str, force: bool
) -> Verdict:
    """Each piece has its lines, the labels of those rows that have one, and a row of numbers for each line."""
    marked, stretches, n = list[Labelled](), list[Stretch](), 0
    for lines, labels, values in pieces:
        stretches, start = stretches or [Stretch.of(values[:0])], 0
        for row, label in sorted(labels.items()):
            if len(marked) == 10_000:  # so many are a level of a category, and must not fill the memory
                break
            stretches[-1] = stretches[-1].then(Stretch.of(values[start:row]))
            stretches.append(Stretch.of(values[:0]))
            marked.append(Labelled(lines[row], n + row, label, values[row].copy()))
            start = row + 1
        stretches[-1] = stretches[-1].then(Stretch.of(values[start:]))
        n += len(lines)
    if not marked:
        return Verdict()
    dropped, notes = _decide(marked, stretches, n, file, force)
    return Verdict(frozenset(dropped), frozenset(row.line for row in marked), tuple(notes))


def _decide(
    marked: list[Labelled], stretches: list[Stretch], n: int, file: str, force: bool
) -> tuple[list[int], list[Note]]:
    others = stretches[0]
    for stretch in stretches[1:]:
        others = others.then(stretch)
    ends = [at for at, row in enumerate(marked) if row.position in (at, n - len(marked) + at)]
    ends = [at for at in ends if min(at, len(marked) - 1 - at) < EDGE]
    # A row in the middle may bear such a label by chance, and count towards the total like any other.
    middle = np.array([row.values for at, row in enumerate(marked) if at not in ends]).reshape(
        -1, len(others.sum)
    )
    wholes = (others, others.then(Stretch.of(middle)))
    grand = [at for at in ends if any(_sums_up(marked[at], whole) for whole in wholes)]
    notes = [note("total", file, row=marked[at].line, label=quoted(marked[at].label)) for at in grand]
    rest = [at for at in range(len(marked)) if at not in grand]
    if rest and any(all(_sums_up(marked[at], stretches[at + side]) for at in rest) for side in (0, 1)):
        notes.append(note("subtotals", file, count=len(rest), row=marked[rest[0]].line))
        return [row.line for row in marked], notes
    doubtful = [at for at in rest if at in ends]
    kind = "total_dropped" if force else "total_label"
    notes += [note(kind, file, row=marked[at].line, label=quoted(marked[at].label)) for at in doubtful]
    return [marked[at].line for at in grand + doubtful * force], notes


def _sums_up(row: Labelled, others: Stretch) -> bool:
    """Whether a row is the sum (or the mean) of others in some column. Rates and years never add up."""
    if MEAN.fullmatch(plain(row.label)):
        close = np.abs(others.sum / np.maximum(others.count, 1) - row.values) <= _last_place(row.values) / 2
        return bool(np.any(others.count > 1) and 2 * close.sum() > np.isfinite(row.values).sum())
    # A total is often rounded apart from its terms, each by half a unit in the last place.
    slack = np.minimum(_last_place(row.values) * (others.count + 1) / 2, 0.005 * np.abs(row.values))
    close = np.abs(others.sum - row.values) <= slack + 1e-9 * others.largest
    return bool(
        np.any(close & (others.count > 1) & (row.values != 0) & (np.abs(row.values) != others.largest))
    )


def _last_place(values: Floats) -> Floats:
    return np.array([10.0 ** -len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values]) * (
        1 + 1e-9
    )


@dataclass(slots=True)
class Watch:
    """Sums the columns that a pass reads, to notice a first or last row that is a total without a label."""

    sums: dict[str, float] = field(default_factory=dict)
    firsts: dict[str, Floats] = field(default_factory=dict)  # a few values from either end
    lasts: dict[str, Floats] = field(default_factory=dict)
    ends: tuple[int, int] = (0, 0)

    def add(self, lines: Sequence[int], columns: Mapping[str, Floats]) -> None:
        self.ends = (self.ends[0] or lines[0], lines[-1])
        for name, values in columns.items():
            with np.errstate(over="ignore", invalid="ignore"):
                total = values.sum()
                self.sums[name] = self.sums.get(name, 0) + float(
                    np.nansum(values) if np.isnan(total) else total
                )
            self.firsts.setdefault(name, values[:100])
            self.lasts[name] = values[-100:][::-1]

    def suspects(self) -> Iterator[tuple[int, list[str]]]:
        """Each such row's line, and the columns in which it is the sum."""
        for line, near in zip(self.ends, (self.firsts, self.lasts), strict=True):
            names = [name for name, values in near.items() if _is_half(values, self.sums[name])]
            # Among a few small numbers, one column adds up by chance.
            if names and (len(names) > 1 or np.count_nonzero(near[names[0]]) > 5):
                yield line, names

    def notes(self, file: str, known: frozenset[int]) -> Iterator[Note]:
        for line, names in self.suspects():
            if line not in known:
                yield note("total_sum", file, row=line, columns=listed(names))


def _is_half(values: Floats, total: float) -> bool:
    """Whether the first value makes up half of the column's sum, and stands out as a total would."""
    value, others = float(values[0]), np.abs(values[1:][np.isfinite(values[1:])])
    if np.count_nonzero(others) < 3 or not abs(total - 2 * value) <= 1e-9 * abs(value):
        return False
    return abs(value) > others.max() and (
        len(f"{abs(value):g}") > 3 or not np.any(values * np.sign(value) < 0)
    )
