"""CR2 and CR3: clustered errors for few or uneven clusters, as clubSandwich has them.

Each cluster's residuals are inflated by what the fit took from them: by (I − H_gg)⁻¹ for CR3, and for CR2 by
B_g^(−1/2), where B_g is their covariance if the errors are independent with even variance. With X and Y as in
`cluster_rows`, H = X·Y' and

    B_g = I − X_g·Y_g' − Y_g·X_g' + X_g·S·X_g',   S = Y'Y

which is I − H_gg in the symmetric case. For a cluster that is remote from the others, an eigenvalue is near
0, and that difference cancels. But with c = X_g'·u, the same number is a sum of squares:

    u'·B_g·u = |u − Y_g·c|² + Σ |Y_h·c|² over the other clusters h

which one more pass gives with all its digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact import Exact
from sumsq.formula import ModelFrame
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.cluster_rows import ClusterBlock, ClusterRows, Numbering
from sumsq.inference.vcov.covariance import Choice, Covariance, outer, sandwich
from sumsq.inference.vcov.satterthwaite import CrossY, FromClusters, Inflated
from sumsq.messages import SumsqError
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import eigen, product

NEAR = 2.0**-12  # an eigenvalue below this has lost too many digits
VANISHING = 2.0**-84  # one that stays below this when worked out anew is 0: the fit takes all of it


class Spectrum(NamedTuple):
    """The eigenvalues and eigenvectors of B_g, for the clusters of a block."""

    block: ClusterBlock
    values: Floats
    vectors: Floats


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    problem = scores.problem
    if len(problem.design.absorbed) > 1:
        raise SumsqError.of("effects.bias_reduced", kind=choice.kind, count=len(problem.design.absorbed))
    rows = ClusterRows(scores, sample, choice.kind)
    spread = _spread(rows)
    spectra = [Spectrum(block, *eigen(_covariances(block, spread))) for block in rows.blocks()]
    _sharpen(spectra, rows, sample)
    totals, inflated = np.empty((rows.terms, rows.count)), []
    while spectra:
        block, values, vectors = spectra.pop()
        terms = block.y[..., : rows.terms]
        powers = np.where(values > 0, 1 / np.maximum(values, VANISHING), 0)
        along = product(vectors.mT, terms) * (values > 0)[..., None]
        scaled = along * (np.sqrt(powers) if choice.kind == "CR2" else powers)[..., None]
        totals[:, block.clusters] = product(product(block.e[:, None], vectors), scaled)[:, 0].T
        if choice.kind == "CR2":
            is_remote = np.asarray(((values > 0) & (values < NEAR)).any(axis=1))
            inflated.append(Inflated(block, product(vectors, scaled), along, is_remote))
    degrees = FromClusters(inflated, spread, rows.is_shared) if inflated else None
    return sandwich(
        choice.kind,
        scores,
        outer(totals) * scores.residuals.unit**2,
        clusters=(rows.count,),
        lonely=rows.census.support.lonely(problem, scores.solution.estimable),
        term_df=degrees.of_terms(scores.solution.r_inverse) if degrees else (),
        satterthwaite=degrees,
    )


def _spread(rows: ClusterRows) -> CrossY | None:
    """S, unless it is the identity."""
    if rows.numbering.symmetric:
        return None
    terms = np.zeros((rows.terms, rows.terms))
    for block in rows.blocks():
        y = block.y[..., : rows.terms].reshape(-1, rows.terms)
        terms += product(y.T, y)
    totals = rows.level_totals(2) / rows.lengths[:, None]
    return CrossY(terms, totals[:, 1:], totals[:, 0] / rows.lengths)


def _covariances(block: ClusterBlock, spread: CrossY | None) -> Floats:
    """B_g, as I + X_g·M' + M·X_g' with M = X_g·S/2 − Y_g."""
    x, identity = block.x, np.eye(block.x.shape[1])
    if spread is None:
        return identity - product(x, x.mT)
    half = product(x, (spread.times(x, block.levels) / 2 - block.y).mT)
    return np.asarray(identity + half + half.mT)


class Suspect(NamedTuple):
    """The eigenvectors u of one cluster whose eigenvalues are near 0, as c = X_g'·u."""

    cluster: int
    terms: Floats  # [term, eigenvector]
    levels: Ints
    dummies: Floats  # [level, eigenvector], for dummies of 0 and 1


def _sharpen(spectra: Sequence[Spectrum], rows: ClusterRows, sample: EstimationSample) -> None:
    """Work out anew, in place, the eigenvalues that are near 0, and the eigenvectors among them."""
    suspects, owners = list[Suspect](), list[tuple[Floats, Floats, Floats]]()
    for block, values, vectors in spectra:
        for at in np.flatnonzero(values[:, 0] < NEAR).tolist():
            count, levels = int(np.count_nonzero(values[at] < NEAR)), block.levels[at]
            near = vectors[at, :, :count]
            c, values[at, :count] = product(block.x[at].T, near), 0
            # The dummy of a level within the cluster reaches no other row, so there is nothing to sum.
            if np.abs(c[np.append(np.ones(rows.terms, bool), rows.is_shared[levels])]).max() ** 2 > VANISHING:
                dummies = c[rows.terms :] / rows.lengths[levels][:, None]
                suspects.append(Suspect(int(block.clusters[at]), c[: rows.terms], levels, dummies))
                owners.append((values[at, :count], near, near - product(block.y[at], c)))
    others = sample.total(partial(Outside.of, rows.numbering, suspects)).squares if suspects else ()
    for (values, near, inside), outside in zip(owners, others, strict=True):
        (found,), (turn,) = eigen((product(inside.T, inside) + outside.floats())[None])
        # The eigenvalues of one matrix are found only to a share of the largest.
        values[:], near[:] = found * (found > max(VANISHING, found[-1] * 2.0**-46)), product(near, turn)


@dataclass(frozen=True)
class Outside:
    """For each suspect, Σ (Y_h·c)'·(Y_h·c) over the other clusters."""

    squares: tuple[Exact, ...]

    @classmethod
    def of(cls, numbering: Numbering, suspects: Sequence[Suspect], frame: ModelFrame) -> "Outside":
        rows = numbering.whitened(frame.rows)
        scale = np.sqrt(rows.frequency * rows.weight ** (1 if numbering.symmetric else 2))

        def squares(suspect: Suspect) -> Exact:
            values = np.zeros((suspect.terms.shape[1], len(scale)))
            for c, column in zip(suspect.terms, rows.values, strict=False):
                values += c[:, None] * column
            for c, level in zip(suspect.dummies, suspect.levels, strict=True):
                values[:, rows.level == level] += c[:, None]
            return outer(values * (scale * (rows.cluster != suspect.cluster)))

        return cls(tuple(map(squares, suspects)))

    def __add__(self, other: "Outside") -> "Outside":
        return Outside(tuple(map(Exact.__add__, self.squares, other.squares)))
