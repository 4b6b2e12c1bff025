"""The quick way to solve a stack of problems: gives their limbs to the compiled sweep in pairs of float64."""

from fractions import Fraction

import numpy as np

from sumsq.columns import ONE, UNIT, Floats, Form, Label, Mask
from sumsq.exact import rounded
from sumsq.exact.balls import as_pair
from sumsq.native import Library
from sumsq.solve.batched.problems import Problems, Solved
from sumsq.solve.kernels.layout import SPREADS
from sumsq.solve.routes import MAX_PAIRED_TERMS
from sumsq.sums.engine import ready
from sumsq.sums.stack import paired

SWEEP = Library("sumsq.solve.kernels.sweep")


def can_enclose(problems: Problems) -> bool:
    """Whether the compiled sweep can take these problems, and they repay loading it."""
    terms = len(problems.layout.forms)
    return terms <= MAX_PAIRED_TERMS and ready(SWEEP, len(problems.n) * (terms + 2) ** 2 * 2e-6)


class PairedTotals:
    """The totals of some problems in pairs of float64, ready to be swept."""

    def __init__(self, problems: Problems, kernel: Library = SWEEP) -> None:
        self.problems, self.kernel, self.count = problems, kernel, len(problems.n)
        self.width = -(-self.count // kernel.lanes) * kernel.lanes
        self.rows = {label: row for row, label in enumerate(problems.stack.columns, 1)}  # after one of zeros
        self.totals, carries = np.zeros((len(self.rows) + 1, 2, self.width)), np.empty(self.count, np.int64)
        for limbs, pair in zip(problems.stack.columns.values(), self.totals[1:], strict=True):
            kernel.call("to_pairs", np.ascontiguousarray(limbs.limbs), limbs.lowest, carries, *pair)

    def total(self, label: Label) -> Floats:
        """A label's total in each problem, roughly. One that was not summed is 0."""
        return self.totals[self.rows.get(label, 0), 0, : self.count]

    def is_used(self, form: Form) -> Mask:
        """Whether a column is other than zero in some row. A total of 0 may be one that has underflowed."""
        squares = [paired(label, label) for label in form]
        used = np.zeros(self.count, bool)
        for label in filter(self.rows.get, squares):
            used |= self.total(label) != 0
            if not used.all():
                used |= self.problems.stack.nonzero(label)
        return used

    def is_flat(self, term: int) -> Mask:
        """Whether a term may be constant, for all that float64 can tell. The first term is the intercept."""
        entries, at = self.problems.layout.entries, self.problems.layout.at
        total, squares = (
            sum(rounded(c) * self.total(label) for label, c in entries[at[i, term]].items())
            for i in (0, term)
        )
        return np.asarray(squares * self.total(ONE) <= total * total * (1 + 2.0**-40))

    def run(self, kept: Mask, stepwise: bool = False) -> tuple[Floats, Floats, Floats]:
        """Sweep out the `kept` terms of every problem.

        Returns the kernel's figures by term, its figures overall and, if `stepwise`, each column just before
        its sweep.
        """
        layout, terms = self.problems.layout, len(kept)
        addends, factors = [], []
        for place, form in enumerate(layout.entries):
            present = [(self.rows[label], c) for label, c in form.items() if label in self.rows]
            for row, c in present or [(0, Fraction(1))]:
                addends.append((place, row))
                factors.append((1.0, 0.0) if c == 1 else as_pair(c))
        flags, df = np.ones((terms, self.width)), np.ones(self.width)
        flags[:, : self.count], df[: self.count] = kept, self.problems.n - kept.sum(axis=0)
        work = np.empty(3 * self.kernel.lanes * (len(layout.entries) + terms + 1))
        by_term, overall = np.empty((4, terms, self.width)), np.empty((3, self.width))
        steps = np.empty((len(layout.entries) - 2 if stepwise else 0, 3, self.width))
        self.kernel.call(
            "sweep",
            totals=self.totals,
            addends=np.array(addends, np.int64),
            factors=np.array(factors),
            at=layout.at,
            kept=flags,
            df=df,
            centred=layout.centred,
            work=work,
            by_term=by_term,
            overall=overall,
            steps=steps,
        )
        return by_term[..., : self.count], overall[..., : self.count], steps[..., : self.count]


def in_balls(problems: Problems) -> tuple[Solved, Mask]:
    """Solve by the compiled sweep. Returns the figures, and which problems they settle."""
    sweep = PairedTotals(problems)
    kept = np.array([sweep.is_used(form) for form in problems.layout.forms])
    if problems.layout.forms[0] == UNIT:  # then a constant term is aliased, as a trait of whole groups is
        suspects = np.array([kept[j] & (j > 0) & sweep.is_flat(j) for j in range(len(kept))])
        kept &= ~problems.constant(suspects)
    by_term, overall, _ = sweep.run(kept)
    settled = (np.isfinite(by_term).all(axis=0) | ~kept).all(axis=0) & np.isfinite(overall).all(axis=0)
    by_term[:, ~kept] = np.nan
    figures = Solved._make([kept, *by_term[:SPREADS], *overall, np.zeros(len(problems.n), bool)])
    return figures, settled & problems.are_plain(figures, by_term[SPREADS], sweep.total)
