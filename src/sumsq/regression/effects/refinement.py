"""What the effects explain of some columns Z, from their totals B = D'WZ alone.

For any A, with R = B − M·A, the columns Z − D·A have the Gram matrix

    Z'WZ − B'A − A'R

It is evaluated with no rounding, and differs from that of the true residuals by the square of A's error. So A
is solved for in float64, and corrected by solving for the exact R, until R is minute beside B.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sumsq.columns import Floats
from sumsq.exact import Exact
from sumsq.exact.limb_products import cross
from sumsq.exact.limbs import Limbs, added
from sumsq.messages import SumsqError
from sumsq.regression.effects.dummies import Dummies

EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class RefinedEffects:
    """A and R, with a column of trimmed limbs for each of Z's."""

    dummies: Dummies
    solution: Sequence[Limbs]
    residual: Sequence[Limbs]
    sizes: Floats | None = None  # log₂ of the norm of each of B's columns

    @classmethod
    def of(cls, dummies: Dummies, totals: Sequence[Limbs], bits: float) -> "RefinedEffects":
        zeros = [Limbs(np.zeros_like(column.limbs[:1]), column.lowest) for column in totals]
        return cls(dummies, zeros, [column.trimmed() for column in totals]).refined(bits)

    def refined(self, bits: float) -> "RefinedEffects":
        """Correct A until each column of R is below 2^-bits of B's, in the norm that divides by the levels'
        weights.
        """
        solver, multiplier, count = self.dummies.solver(), self.dummies.multiplier(), len(self.dummies.free)
        parts, residual = [[(column, EVERY)] for column in self.solution], list(self.residual)
        sizes, history = self.sizes, np.full((2, len(residual)), np.inf)  # log₂ of the last two corrections
        if not solver.held.inverse[self.dummies.free].all():  # a weight underflows beside the others
            raise SumsqError.of("effects.stopped_short", digits=0)
        while True:
            values, exponents = zip(*map(Limbs.scaled_floats, residual), strict=True)
            r = np.stack(values, axis=1)
            with np.errstate(all="ignore"):
                norms = np.log2(solver.held.energy(r)) / 2 + exponents
                sizes = norms if sizes is None else sizes
                reached = np.where(norms == -np.inf, np.inf, sizes - norms)
                if not len(unfinished := np.flatnonzero(~(reached >= bits))):
                    break
                correction = solver.solve(r.take(unfinished, axis=1))
                latest = np.log2(np.abs(correction).max(axis=0)) + np.take(exponents, unfinished)
            if not (latest < history[0, unfinished] - 4).all():
                raise SumsqError.of("effects.stopped_short", digits=int(0.3 * np.fmax(reached.min(), 0)))
            history[:, unfinished] = history[1, unfinished], latest
            step = multiplier.step(correction)
            for at, j in enumerate(unfinished.tolist()):
                unit = exponents[j] + int(step.exponents[at]) - self.dummies.scale
                parts[j].append((Limbs.of_integers(step.values[:, at], unit), EVERY))
                taken = [
                    (Limbs.of_integers(-part[:, at], unit + more), EVERY) for part, more in step.products
                ]
                residual[j] = added([(residual[j], EVERY), *taken], count).trimmed()
        return RefinedEffects(self.dummies, [added(part, count).trimmed() for part in parts], residual, sizes)

    def explained(self, totals: Sequence[Limbs]) -> Exact:
        """What the effects explain of Z'WZ, which is B'A + A'R."""
        both = cross(self.solution, [*totals, *self.residual])
        return both[:, : len(totals)].T + both[:, len(totals) :]


def relations(dummies: Dummies) -> Floats:
    """Two random rows v with D·v = 0. A new cell's effects are known if v adds up to 0 over it."""
    return _unexplained(dummies, np.random.default_rng(0).normal(size=(len(dummies.free), 2)))


def hidden_relations(dummies: Dummies) -> int:
    """The count of relations among the free levels: the rank of enough random ones."""
    tries, rng = 2, np.random.default_rng(0)
    while True:
        rows = _unexplained(dummies, rng.normal(size=(len(dummies.free), tries)) * dummies.free[:, None])
        if (rank := int(np.linalg.matrix_rank(rows, tol=1e-6))) < tries:
            return rank
        tries *= 4


def _unexplained(dummies: Dummies, effects: Floats) -> Floats:
    """For each column of effects, a row v with D·v = 0: those, less what solving finds of them."""
    dummies, count = dummies.unweighted, len(dummies.free)
    step = dummies.multiplier().step(effects)
    totals = [
        added([(Limbs.of_integers(part[:, j], unit + more), EVERY) for part, more in step.products], count)
        for j, unit in enumerate(step.exponents.tolist())
    ]
    fitted = [column.floats() for column in RefinedEffects.of(dummies, totals, 64).solution]
    return np.asarray(np.ldexp(step.values, step.exponents).T - fitted)
