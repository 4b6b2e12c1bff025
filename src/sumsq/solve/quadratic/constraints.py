"""Least squares subject to linear equalities and inequalities.

With W'·X'X·W = I, SSE grows by |θ|² when β moves from the free solution by W·θ. So the answer is the
shortest θ that meets the constraints. It is N·λ, where N = W'A' holds their normals and λ solves the dual:

    minimise  λ'·N'N·λ/2 − λ'(c − A·β),   with λ ≥ 0 for an inequality.

The dual is unbounded just where no β meets the constraints. N is exact, so that is decided exactly.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Mask
from sumsq.exact import Exact, root_scale
from sumsq.exact.rational import from_flint, to_flint
from sumsq.solve.normal.least_squares import Solution
from sumsq.solve.normal.orthogonalize import Alias, orthogonalize
from sumsq.solve.quadratic.active import GRADIENT_NOISE, Minimum, descend, guess, placed, power_of, signs_of
from sumsq.solve.quadratic.hessian import Hessian, scaled

# A move along an alias changes no fitted value. It is charged 1/LOOSE² of what the aliased column alone
# would cost, which makes the answer unique and changes no digit of float64. FLOAT_LOOSENESS is what float64
# can bear.
ALIAS_LOOSENESS, FLOAT_LOOSENESS = 2**64, 2**12
ZERO_NOISE = Fraction(
    16, ALIAS_LOOSENESS**2
)  # relative to θ: what that charge, or the solver's own error, makes of a zero
CLEARLY_NONZERO = 2.0**-60  # a value above this share of the largest is no zero, and has all its digits


class Constraints(NamedTuple):
    """matrix·β ≥ bounds, or = where `equal`."""

    matrix: Exact
    bounds: Exact
    equal: Mask


class Projection(NamedTuple):
    beta: Exact
    multipliers: Exact  # half of what SSE gains for each unit that a bound rises
    converged: bool


def fractions(values: Exact) -> NDArray[Any]:
    return np.array(values.fractions(), dtype=object)


def squares(matrix: Exact) -> list[Fraction]:
    """The squared length of each row."""
    return (matrix * matrix).sum(axis=1).fractions()


def dual(
    centre: Exact, root: Exact, constraints: Constraints, start: Exact | None = None, sure: bool = True
) -> Projection:
    """The point centre + root·θ with the shortest θ that meets the constraints. Raises Unbounded."""
    matrix, bounds, equal = constraints
    normals, free = matrix @ root, Exact.zeros(len(equal))
    hessian, right = Hessian(normals @ normals.T), bounds - matrix @ centre
    start = start or guess(hessian, right, ~equal)
    multipliers, converged = descend(hessian, right, free, ~equal, start) if sure else Minimum(start, False)
    return Projection(centre + root @ (multipliers @ normals), multipliers, converged)


def project(centre: Exact, root: Exact, constraints: Constraints, start: Exact | None = None) -> Projection:
    """As `dual`, but what holds to the solver's 37 digits is made to hold exactly: a bound of 0 gives 0, not
    1e-45.
    """
    projection, (matrix, bounds, equal) = dual(centre, root, constraints, start), constraints
    if not projection.converged:
        return projection
    normals = matrix @ root
    noise = squares((projection.multipliers @ normals)[None])[0] * ZERO_NOISE**2

    def is_noise(values: Exact, directions: Exact) -> Mask:
        return np.array(fractions(values) ** 2 <= np.array(squares(directions)) * noise, bool)

    beta = projection.beta * Exact((~is_noise(projection.beta, root)).astype(object))
    firm = equal | (projection.multipliers.numerators != 0)
    tight = firm | is_noise(matrix @ projection.beta - bounds, normals)
    beta = onto(beta, matrix[tight], bounds[tight])
    # For a minute term, both ends of a range can lie within the noise.
    if (matrix[tight] @ beta - bounds[tight]).numerators.any():
        beta = onto(projection.beta, matrix[firm], bounds[firm])
    return projection._replace(beta=beta)


def onto(beta: Exact, matrix: Exact, bounds: Exact) -> Exact:
    """Move β onto matrix·β = bounds, by solving each independent equation for one entry."""
    missed = bounds - matrix @ beta
    if not missed.numerators.any():
        return beta
    reduced: Any = to_flint(np.column_stack([matrix.numerators, missed.numerators])).rref()
    echelon, change = from_flint(reduced[0]), np.zeros(beta.shape[0], dtype=object)
    for row in echelon[echelon[:, :-1].astype(bool).any(axis=1)]:
        change[np.flatnonzero(row)[0]] = row[-1]
    return beta + Exact(change) * Fraction(matrix.denominator, int(reduced[1]) * missed.denominator)


def within_bounds(gram: Exact, constraints: Constraints) -> Projection | None:
    """Solve directly where each constraint bounds a term of its own, since that is already the form of
    `descend`..

    `gram` is [X y]'[X y], with no aliases. Returns None if the constraints are of another kind, or the answer
    has a value so near zero that `project` must decide whether it is.
    """
    matrix, bounds, equal = constraints
    size, (rows, terms) = matrix.shape[1], matrix.numerators.nonzero()
    if equal.any() or rows.tolist() != list(range(len(equal))) or len(set(terms.tolist())) < len(terms):
        return None
    # β = corner + signs·x, with x ≥ 0 at the bounded terms.
    factors, signs, positive = matrix[rows, terms], np.ones(size, object), np.zeros(size, bool)
    signs[terms], positive[terms] = np.sign(factors.numerators), True
    inverses = Exact.of([Fraction(factors.denominator, numerator) for numerator in factors.numerators])
    corner, turn = placed(bounds * inverses, terms, size), Exact(signs)
    products, right = gram[:-1, :-1], gram[-1, :-1]
    if bounds.numerators.any():
        right -= products @ corner
    if (signs < 0).any():
        products, right = products * turn[:, None] * turn, right * turn
    hessian = Hessian(products)
    x, converged = descend(hessian, right, Exact.zeros(size), positive, guess(hessian, right, positive))
    held, beta = positive & (signs_of(x) == 0), corner + x * turn
    push, powers, unit = products @ x - right, hessian.powers, power_of(right, hessian.powers)
    with np.errstate(over="ignore"):
        sizes = np.minimum(*(np.abs(scaled(values, -powers - unit)) for values in (x, beta)))
        margins = np.where(held, scaled(push, powers - unit), sizes)
    if not (converged and margins.min() > CLEARLY_NONZERO * max(sizes.max(), 1)):
        return None
    return Projection(beta, (push * turn * Exact(held.astype(object)))[terms] * inverses, True)


@dataclass(frozen=True)
class Restricted:
    """A free solution, and the constraints that it is to meet."""

    solution: Solution
    constraints: Constraints

    @cached_property
    def _root(self) -> Exact:
        return self.solution.spread(self.solution.r_inverse)

    @cached_property
    def openings(self) -> Mapping[int, Exact]:
        """The aliases that some constraint can tell apart, each as a direction that changes no fitted value.

        Such a term cannot just be dropped: with z = −x and both at least 0, it may be z that does the work.
        """
        directions = {j: self._opening(alias) for j, alias in self.solution.aliases.items()}
        return {j: direction for j, direction in directions.items() if direction}

    @cached_property
    def _reaches(self) -> list[Fraction]:
        """For each constraint, its squared change for each unit of θ."""
        return squares(self.constraints.matrix @ self._root)

    def _opening(self, alias: Alias) -> Exact | None:
        """The direction of an alias, if some constraint can tell a move along it. Otherwise None."""
        matrix = self.constraints.matrix
        moves = fractions(matrix @ alias.relation)
        # The test by which `orthogonalize` names an alias's partners, for a combination of terms.
        blind = np.array(moves**2 <= np.array(self._reaches) * (10**4 * alias.size), bool)
        if blind.all():
            return None
        if not moves[blind].any():
            return alias.relation
        # The rounding in an alias must not let a huge move along it slip past another constraint.
        count = int(blind.sum())
        unmoved = Constraints(matrix[blind], Exact.zeros(count), np.ones(count, bool))
        return project(alias.relation, self._root, unmoved).beta

    def root(self, looseness: int = ALIAS_LOOSENESS) -> Exact:
        """W, with one more column for each opening, along which a move costs next to nothing."""
        gram = self.solution.gram
        loose = (v * (looseness / root_scale(gram.at(j, j))) for j, v in self.openings.items())
        return Exact.hstack(self._root, *loose)

    def best(self) -> Projection:
        """Find the least squares that meets the constraints.

        Raises Unbounded if they contradict each other.
        """
        centre, start = self.solution.spread(self.solution.beta), None
        if not self.solution.aliases:
            matrix, bounds, equal = self.constraints
            if not equal.any() and (signs_of(matrix @ centre - bounds) >= 0).all():
                return Projection(centre, Exact.zeros(len(equal)), True)
            if projection := within_bounds(self.solution.gram, self.constraints):
                return projection
        if self.openings:
            start = dual(centre, self.root(FLOAT_LOOSENESS), self.constraints, sure=False).multipliers
        return project(centre, self.root(), self.constraints, start)

    def bread(self) -> "Directions":
        """For equalities alone: the directions in which the coefficients can still vary.

        β varies as σ·W·(I − QQ'), where Q is an orthonormal basis of the normals. A coefficient that the
        constraints fix is left out, and so is one that an alias still leaves open.
        """
        root, kept = self.root(), len(self.solution.estimable)
        normals = self.constraints.matrix @ root
        of_normals = orthogonalize(normals @ normals.T)
        across = normals.T @ of_normals.r_inverse
        free_root = root - root @ across @ across.T
        parts = zip(squares(free_root[:, :kept]), squares(free_root[:, kept:]), squares(root), strict=True)
        free = {
            j: seen
            for j, (seen, loose, whole) in enumerate(parts)
            if seen > max(loose, whole * GRADIENT_NOISE**2)
        }
        # A projector's squared columns add up to its rank, so those that are this short can be spared.
        projector = Exact.identity(kept) - across[:kept] @ across[:kept].T
        turn = orthogonalize(projector, lambda _, size: 2 * kept * size < 1)
        basis = free_root[:, :kept] @ turn.r_inverse
        # The turn magnifies what the projector lacks of being one by up to its own squared size.
        magnified = 2 * of_normals.whitening_error * sum(squares(turn.r_inverse))
        error = self.solution.whitening_error + magnified + turn.whitening_error
        return Directions(tuple(free), basis[list(free)], list(free.values()), basis, error)


class Directions(NamedTuple):
    """The W of a constrained fit's covariance, σ²·W·W', over the coefficients that can vary."""

    estimable: tuple[int, ...]
    r_inverse: Exact
    variances: list[Fraction]
    basis: Exact  # the same directions over all the columns: one for each parameter that the data decides
    whitening_error: Fraction  # a bound on what they lack of being orthonormal and of keeping the constraints

    @property
    def rough_inverse(self) -> Exact:
        return self.r_inverse
