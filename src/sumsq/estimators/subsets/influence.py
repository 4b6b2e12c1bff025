"""Each row's influence on its own group's coefficients, of which robust and clustered errors are made.

As in `inference.scores`, a row becomes q = √w·W'x and r = √w·e/√SSE, in which nothing cancels. Its influence
on a coefficient is r·(W·q), with each row of W cut to a length of 1: in units of the classical error, over
√df. W comes from the compiled sweep where its bounds are tight, and else from the group's own `Scores`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from sumsq.columns import Floats, Ints, Label, Mask, Rows
from sumsq.estimators.subsets.together import SubsetBatch
from sumsq.exact import Exact, root_scale, rounded, rounded_root
from sumsq.exact.balls import ROUNDOFF, as_pair, two_sum
from sumsq.formula import spelled
from sumsq.inference.scores import Scores
from sumsq.regression.problem import Problem
from sumsq.regression.row_plan import Addend, Multipliers, Plan, times
from sumsq.solve.batched.enclosed import SWEEP, PairedTotals
from sumsq.solve.routes import MAX_PAIRED_TERMS
from sumsq.sums import dot
from sumsq.sums.keys import LevelIndex
from sumsq.sums.stack import paired

MIN_COMPILED_GROUPS = 32  # groups that do not repay compiled code
COLUMN_ERROR = 2.0**-44  # the error allowed in a column of length 1
NEAR_ONE = 2.0**-16  # a leverage this near to 1 takes more digits than float64 has
PICKS_AT_A_TIME = 1 << 17  # of a row and a label that are worked on at a time


@dataclass(frozen=True, eq=False)
class Whitening:
    """The W and β of many groups. In both tables, each group has a column for each addend of the plan."""

    labels: list[Label]  # of each addend
    columns: Plan  # from a row to what is left of each column by those before it. The last is e.
    coefficients: Multipliers  # with a last column of zeros, for rows that are not in a label's cell
    scales: Floats  # that bring those to a length of 1
    terms: Plan  # from q to W·q
    directions: Multipliers
    tight: Mask  # the groups for which these are good to COLUMN_ERROR

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, batch: SubsetBatch) -> "Whitening":
        """Take each group's W and β from the steps of the compiled sweep, and check that their bounds are
        tight.
        """
        layout, sweep, kept = batch.problems.layout, PairedTotals(batch.problems), batch.figures.estimable
        forms, size = [*layout.forms, layout.target], len(kept) + 1
        steps, diagonal = sweep.run(kept, stepwise=True)[2], np.arange(size)
        used = np.vstack([kept, np.ones(len(batch.n), bool)])
        # Entry [p, group, i] is what column p takes of column i: 1 of itself, and −β of those before it.
        wanted = (used[:, :, None] & used.T) & (diagonal[:, None, None] > diagonal)
        high, low, radius = (
            np.where(wanted, steps[layout.at, part].transpose(0, 2, 1), 0) for part in range(3)
        )
        high, low = -high, -low
        high[diagonal, :, diagonal] = used
        squares, _, doubt = steps[layout.at.diagonal()].transpose(1, 0, 2)
        scales = np.where(used, 1 / np.sqrt(squares), 0)

        pieces = [(i, label, c) for i, form in enumerate(forms) for label, c in form.items()]
        norms = np.zeros((len(batch.n), size))
        for i, label, c in pieces:
            norms[:, i] += abs(rounded(c)) * np.sqrt(sweep.total(paired(label, label)))
        error = ((radius + len(pieces) ** 2 * ROUNDOFF * np.abs(high)) * norms).sum(axis=2) * scales
        tight = (((error <= COLUMN_ERROR) & (doubt <= COLUMN_ERROR * squares)) | ~used).all(axis=0)

        directions = high[:-1, :, :-1] * scales[:-1, :, None]
        directions /= np.maximum(np.sqrt(np.square(directions).sum(axis=0)), np.finfo(float).tiny)
        directions = np.ascontiguousarray(directions.T.reshape(size - 1, -1))
        owners, factors = [i for i, _, _ in pieces], np.array([as_pair(c) for _, _, c in pieces]).T
        high, low = high[..., owners], low[..., owners]
        if any(c != 1 for _, _, c in pieces):
            high, low = two_sum(*times((high, low), (factors[0], factors[1])))
        high, low = (
            np.pad(np.ascontiguousarray(part.reshape(size, -1)), [(0, 0), (0, 1)]) for part in (high, low)
        )
        unscaled = {name: 1.0 for _, label, _ in pieces for name in label.monomial}
        return cls(
            labels=[label for _, label, _ in pieces],
            columns=Plan.of([Addend(label.monomial, i) for i, label, _ in pieces], unscaled),
            coefficients=Multipliers(high, low, np.zeros(high.shape[1])),
            scales=scales,
            terms=Plan.of(
                [Addend((str(p),), 0) for p in range(size - 1)], dict.fromkeys(map(str, range(size)), 1.0)
            ),
            directions=Multipliers(directions, np.empty((0, 0)), np.zeros(directions.shape[1])),
            tight=tight,
        )

    def scores(self, rows: Rows, groups: Ints) -> Floats:
        """Each row's q and then r, by its own group's W and β, but for the roots of the weights."""
        picks = groups * len(self.labels) + np.arange(len(self.labels))[:, None]
        for row, label in zip(picks, self.labels, strict=True):
            for name, level in label.cell:
                code = LevelIndex(rows.factors[name].levels).find([level])[0]
                row[rows.factors[name].codes != code] = self.coefficients.high.shape[1] - 1
        values, _ = self.columns.double(rows, picks, self.coefficients, ROUNDOFF)
        return np.multiply(values, self.scales.take(groups, axis=1), out=values)

    def on_terms(self, q: Floats, groups: Ints) -> Floats:
        """Multiply each row's q by its own group's W."""
        rows = Rows(len(groups), {}, {}).with_columns({str(p): values for p, values in enumerate(q)})
        return self.terms.single(rows, groups * len(q) + np.arange(len(q))[:, None], self.directions)[0]


@dataclass(frozen=True, eq=False)
class Influence:
    """The influence of the rows of one batch of groups. HC2 divides it by √(1 − h), and HC3 by 1 − h."""

    batch: SubsetBatch
    power: float  # of 1 − h
    whitening: Whitening | None
    noisy: Mask  # the groups that have residuals to estimate a variance from
    _scores: dict[int, Scores] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: SubsetBatch, power: float) -> "Influence":
        noisy = (batch.df > 0) & (batch.figures.sigma > 0) & batch.figures.estimable.any(axis=0)
        # The two ways differ in the last digits, so the choice must not depend on what has been loaded.
        quick = noisy.sum() > MIN_COMPILED_GROUPS and len(batch.columns) <= MAX_PAIRED_TERMS and SWEEP.load()
        return cls(batch, power, Whitening.of(batch) if quick else None, noisy)

    def fill(self, rows: Rows, groups: Ints, out: Floats) -> None:
        """Put the rows' influence in zeroed `out`, a row for each term.

        The groups ascend. At leverage 1 it is NaN.
        """
        pending = self.noisy[groups]
        if whitening := self.whitening:
            step = max(256, PICKS_AT_A_TIME // len(whitening.labels))
            for start in range(0, rows.n, step):
                run = slice(start, start + step)
                influence, good = self._quickly(whitening, rows.take(run), groups[run])
                np.copyto(out[:, run], influence, where=good & pending[run])
                pending[run] &= ~good
        for group, places in _runs(groups, np.flatnonzero(pending)):
            self._precisely(group, rows.take(places), out, places)

    @np.errstate(all="ignore")
    def _quickly(self, whitening: Whitening, rows: Rows, groups: Ints) -> tuple[Floats, Mask]:
        """Work the influence out in pairs of float64. Returns it, and the rows for which it is good."""
        values, weights = whitening.scores(rows, groups), self.batch.statistics.design.roles.weights
        if weights is not None:
            values *= np.sqrt(rows.variables[spelled(weights)].rounded())
        q, r, good = values[:-1], values[-1], whitening.tight[groups] & np.isfinite(values).all(axis=0)
        if self.power:
            complement = 1 - sum(direction * direction for direction in q)
            r /= complement if self.power == 1 else np.sqrt(complement)
            good &= complement > NEAR_ONE
        return whitening.on_terms(q, groups) * r, good

    def _precisely(self, group: int, rows: Rows, out: Floats, places: Ints) -> None:
        """Work out the influence of some rows of one group from its own `Scores`, and put it at `places` in
        `out`.
        """
        scores = self._scores.get(group) or self._scores.setdefault(group, self._scores_of(group))
        solution, names = scores.solution, [column.name for column in self.batch.columns]
        units = [root_scale(variance) for variance in solution.variances]
        lengths = np.array(
            [rounded_root(v, unit**2) for v, unit in zip(solution.variances, units, strict=True)]
        )
        directions = solution.r_inverse * Exact.of([1 / unit for unit in units])[:, None]
        q, r, _, complement, near, precise = scores.leveraged(rows)
        influence = dot(directions.floats(), np.ascontiguousarray(q))
        for i, row in zip(near, precise, strict=True):
            # This row's score may dwarf the others, so it keeps its digits.
            influence[:, i] = ((directions * row.q).sum(axis=1) * root_scale(row.weight)).floats()
            influence[:, i] *= rounded_root(row.weight, root_scale(row.weight) ** 2)
        with np.errstate(all="ignore"):
            if self.power:
                r = np.where(
                    complement > 0, r / (complement if self.power == 1 else np.sqrt(complement)), np.nan
                )
            influence *= r * rounded_root(scores.residuals.unit**2, solution.sse) / lengths[:, None]
        terms = np.array([names.index(scores.problem.names[j]) for j in solution.estimable])
        out[terms[:, None], places] = influence

    def _scores_of(self, group: int) -> Scores:
        """The scores that `ols` has for one group's rows."""
        batch, subset = self.batch, self.batch.subsets.take(np.array([group]))
        design = batch.statistics.design
        present = [pair for pair, has in batch.presence.items() if has[group]]
        statistics = replace(
            batch.statistics,
            sums=next(subset.stack.by_set(design.families)),
            n=int(subset.n[0]),
            traits={name: int(shared[0]) for name, shared in subset.traits.items()},
            levels={
                name: tuple(level for factor, level in present if factor == name) for name in design.factors
            },
        )
        problem = Problem(statistics)
        return Scores(problem, problem.least_squares())


def _runs(groups: Ints, places: Ints) -> Iterator[tuple[int, Ints]]:
    """Split some places into runs of one group each."""
    for run in np.split(places, np.flatnonzero(np.diff(groups[places])) + 1) if len(places) else ():
        yield int(groups[run[0]]), run
