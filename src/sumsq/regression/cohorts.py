"""The columns of `sunab`: Sun and Abraham's effects by time since treatment, as fixest has them.

Each cohort has an effect of its own at each time. What is reported for a time is their mean, weighted by the
cohorts' shares of its rows. So that this mean is a coefficient itself, a time's columns are the sum of its
cells' dummies, and contrasts between those cells that leave the weighted mean as it is.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial

from sumsq.columns import ONE, Label
from sumsq.formula import Term, spelled
from sumsq.formula.design import Column
from sumsq.formula.events import NEVER, cohort_and_time
from sumsq.formula.terms import Piece
from sumsq.messages import Message, SumsqError, listed, quoted
from sumsq.sums import Sums


def with_cohorts(
    columns: Sequence[Column], term: Term, levels: Sequence[str], sums: Sums
) -> tuple[Column, ...]:
    """A model's columns, with these in place of the term's own. The contrasts join the effects' dummies."""
    (piece,), hidden = term.pieces, term._replace(is_effect=True)
    period, contrasts, means = piece.node.variable.text, list[Column](), list[Column]()
    by_time, baseless = _cells(piece, levels)
    for since, cells in sorted(by_time.items()):
        weights = {label: sums[ONE, label] for label in map(partial(_label, piece), cells)}
        heaviest, time = max(weights, key=weights.__getitem__), f"{since:.15g}"
        means.append(
            Column(f"{period}[{time}]", term, {piece.name: time}, dict.fromkeys(weights, Fraction(1)))
        )
        for label, weight in weights.items():
            if label != heaviest:
                form = {label: Fraction(1), heaviest: -weight / (weights[heaviest] or 1)}
                contrasts.append(Column(f"{piece.name}[{label.cell[0][1]}]", hidden, {}, form))
    contrasts += (
        Column(f"{piece.name}[{level}]", hidden, {}, {_label(piece, level): Fraction(1)})
        for level in baseless
    )
    others = [column for column in columns if column.term is not term]
    first = sum(column.term.is_effect or not column.term.pieces for column in others)
    place = next((j for j, column in enumerate(columns) if column.term is term), len(others))
    return *others[:first], *contrasts, *others[first:place], *means, *others[place:]


def _label(piece: Piece, level: str) -> Label:
    return Label(((piece.name, level),), ())


def _cells(piece: Piece, levels: Sequence[str]) -> tuple[dict[float, list[str]], list[str]]:
    """The levels that have an effect, by their time since treatment; and those of cohorts with no earlier
    row.
    """
    cohorts = defaultdict[float, dict[float, str]](dict)
    for level in levels:
        if level != NEVER:
            cohort, since = cohort_and_time(level)
            cohorts[cohort][since] = level
    treated = {cohort: cells for cohort, cells in sorted(cohorts.items()) if max(cells) >= 0}
    if not treated:
        raise SumsqError.of("time.sunab.none_treated", term=quoted(piece.name))
    if NEVER not in levels and len(treated) == len(cohorts):
        subset = f"{spelled(piece.node.variable.text)} < {max(cohorts):.15g}"
        raise SumsqError.of(
            "time.sunab.all_treated", term=quoted(piece.name), subset=quoted(subset), condition=subset
        )
    by_time, baseless = defaultdict[float, list[str]](list), list[str]()
    for cells in treated.values():
        earlier = [since for since in cells if since < 0]
        if not earlier:
            baseless += cells.values()
            continue
        bases = cells.keys() & set(piece.node.value.bases) or {max(earlier)}
        for since in cells.keys() - bases:
            by_time[since].append(cells[since])
    if max(by_time, default=-1) < 0:
        raise SumsqError.of("time.sunab.no_before", term=quoted(piece.name))
    return by_time, baseless


def cohort_notes(term: Term, levels: Sequence[str]) -> Iterator[Message]:
    """The warning on cohorts that have no row before their treatment, and so no effect."""
    if cohorts := sorted({cohort_and_time(level)[0] for level in _cells(term.pieces[0], levels)[1]}):
        yield Message("time.warning.no_before", cohorts=listed(f"{cohort:.15g}" for cohort in cohorts))


def times_since(columns: Sequence[Column], term: Term) -> Iterator[tuple[int, float]]:
    """The place of each reported effect, and its time since treatment."""
    return ((j, float(*column.levels.values())) for j, column in enumerate(columns) if column.term is term)


def treated_shares(columns: Sequence[Column], term: Term, sums: Sums) -> dict[int, Fraction]:
    """Each effect's share of the rows that are treated: the weights of the average effect on them."""
    weights = {
        j: sum(sums[ONE, label] for label in columns[j].form)
        for j, since in times_since(columns, term)
        if since >= 0
    }
    return {j: Fraction(weight, sum(weights.values())) for j, weight in weights.items()}
