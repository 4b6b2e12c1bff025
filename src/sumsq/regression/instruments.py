"""An instrumented problem: which instruments count, whether they identify the terms, and the solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from sumsq.exact import Exact
from sumsq.messages import Message, SumsqError, listed
from sumsq.passes import SufficientStatistics
from sumsq.regression.effects.base import FixedEffects
from sumsq.regression.effects.settling import settled
from sumsq.regression.problem import Problem
from sumsq.solve import Solution, orthogonalize
from sumsq.solve.normal.orthogonalize import Orthogonalization
from sumsq.solve.normal.two_stage import two_stage
from sumsq.sums import Sums


class Unidentified(SumsqError):
    """The instruments are too few, or tell too little, for the endogenous terms."""


@dataclass(frozen=True, eq=False)
class Joint(Problem):
    """A problem with its instruments as more columns. It shares the work on the rows and the effects."""

    structural: Problem

    @cached_property
    def statistics(self) -> SufficientStatistics:
        return self.structural.statistics

    @cached_property
    def effects(self) -> FixedEffects:
        return self.structural.effects

    @cached_property
    def sums(self) -> Sums:
        return self.structural.sums

    @property
    def df_total(self) -> int:
        return self.structural.df_total


@dataclass(frozen=True, eq=False)
class Stages:
    """The two stages. A vector or a basis here has a row for each column of `joint`, and last for y."""

    problem: Problem

    @cached_property
    def joint(self) -> Joint:
        return Joint(replace(self.problem.whole, design=self.problem.design.joint), self.problem)

    @cached_property
    def plain(self) -> Solution:
        """Least squares, which settles the aliased terms."""
        return self.problem.least_squares()

    @cached_property
    def endogenous(self) -> list[int]:
        terms = set(map(id, self.problem.design.endogenous))
        return [j for j in self.plain.estimable if id(self.problem.columns[j].term) in terms]

    @property
    def exogenous(self) -> list[int]:
        return list(self.plain.estimable[: len(self.plain.estimable) - len(self.endogenous)])

    @property
    def _offered(self) -> range:
        """The places of the excluded instruments among the columns of `joint`."""
        return range(len(self.problem.columns), len(self.joint.columns))

    @cached_property
    def _first(self) -> Orthogonalization:
        """The orthogonalization of the instruments and then the endogenous columns, by their places in
        `joint`.
        """
        order = [*self.exogenous, *self._offered, *self.endogenous]
        ordered = self._orthogonalized(self.joint.gram.among(order), order)
        independent = tuple(order[i] for i in ordered.estimable)
        return Orthogonalization(
            independent, {}, self.placed(ordered.r_inverse, order), ordered.whitening_error
        )

    @property
    def basis_error(self) -> Fraction:
        """A bound on what `basis` lacks of being orthonormal."""
        return self._first.whitening_error

    @cached_property
    def excluded(self) -> list[int]:
        """The instruments that add something to the exogenous terms and to each other."""
        return [j for j in self._first.estimable if j in self._offered]

    @property
    def idle(self) -> list[str]:
        """The names of the other instruments."""
        return [self.joint.names[j] for j in self._offered if j not in self.excluded]

    @cached_property
    def basis(self) -> Exact:
        """An orthonormal basis of the exogenous terms, and then of what the excluded instruments add."""
        return self._first.r_inverse[:, : len(self.exogenous) + len(self.excluded)]

    @property
    def leftovers(self) -> Exact:
        """An orthonormal basis of the first stage's residuals."""
        return self._first.r_inverse[:, self.basis.shape[1] :]

    @cached_property
    def coordinates(self) -> Exact:
        """The coordinates of every column along `basis`."""
        return self.basis.T @ self.joint.gram

    @cached_property
    def solution(self) -> Solution:
        """The two-stage solution: β with the actual SSE.

        Its Gram matrix, and so its bread, is that of the fitted columns X̂.
        """
        problem, kept = self.problem, list(self.plain.estimable)
        if not self.endogenous:
            return self.plain
        if len(self.excluded) < len(self.endogenous):
            names = [self.joint.names[j] for j in self.excluded]
            raise too_few([problem.names[j] for j in self.endogenous], names, self.idle)
        inside = self.coordinates[:, [*range(len(problem.columns)), -1]]
        gram = inside.T @ inside
        whitening = self._orthogonalized(gram.among(kept), kept)
        if whitening.aliases:
            raise Unidentified.of(
                "instruments.unidentified",
                count=len(self.endogenous),
                rank=len(self.endogenous) - len(whitening.aliases),
                terms=listed(problem.names[kept[i]] for i in whitening.aliases),
            )
        root, error = whitening.r_inverse, self.basis_error + whitening.whitening_error
        answer = two_stage(
            self.joint.gram,
            kept,
            [*self.exogenous, *self.excluded],
            root=root,
            whitening_error=error,
            theta=gram[kept, -1] @ root,
            df=problem.df_total - len(kept),
            baseline=problem.baseline,
        )
        estimable, aliases = self.plain.estimable, self.plain.aliases
        bread = Orthogonalization(estimable, aliases, self.plain.spread(root), error)
        return replace(self._settled(Solution(problem.gram, estimable, *answer, aliases, bread)), gram=gram)

    def _settled(self, solution: Solution) -> Solution:
        """Restore the zeros and ties that the fixed effects' error has blurred, which near-collinear
        instruments magnify.
        """
        joint, bits = self.joint, self.problem.effects.bits
        if bits is None:
            return solution
        squares = joint.statistics.sums.between([*joint.forms, joint.design.target]).diagonal()
        inflation = ((self.basis * self.basis).sum(axis=1) * squares).sum().at()
        return settled(solution, squares.fractions(), bits - 10 - int(inflation).bit_length() // 2)

    @cached_property
    def fitted(self) -> Exact:
        """The orthonormal basis X̂·W."""
        return self.basis @ (self.coordinates[:, list(self.solution.estimable)] @ self.solution.r_inverse)

    def placed(self, values: Exact, columns: Sequence[int]) -> Exact:
        """Values for some of the columns, with zeros for the rest."""
        return values.placed(columns, self.joint.gram.shape[0])

    def _orthogonalized(self, gram: Exact, columns: Sequence[int]) -> Orthogonalization:
        """Orthogonalize some columns of `joint` under its rank rule."""
        forms = [self.joint.forms[j] for j in columns]
        return orthogonalize(gram, replace(self.joint.rank_rule, forms=forms))


def too_few(endogenous: Sequence[str], instruments: Sequence[str], idle: Sequence[str] = ()) -> SumsqError:
    """The error for fewer instruments than endogenous columns."""
    counted = Message(
        "instruments.too_few",
        needed=len(endogenous),
        terms=listed(endogenous),
        count=len(instruments),
        names=Message("instruments.named", names=listed(instruments)) if instruments else "",
    )
    why = [Message("instruments.uncounted", count=len(idle), names=listed(idle))] if idle else []
    return Unidentified.of("common.sentences", sentences=(counted, *why, Message("instruments.add_more")))
