"""CR2 and CR3: clustered errors for few or uneven clusters, as clubSandwich has them.

Each cluster's residuals are inflated by what the fit took from them: by (I − H_gg)⁻¹ for CR3, and for CR2 by
B_g^(−1/2), where B_g is their covariance if the errors are independent with even variance. With X and Y as in
`cluster_rows`, H = X·Y' and

    B_g = I − X_g·Y_g' − Y_g·X_g' + X_g·S·X_g',   S = Y'Y

which is I − H_gg in the symmetric case. Its eigenvalues that are near 0 are left to `remote`, and those that
are 0 are left out.
"""

from collections.abc import Sequence

import numpy as np

from sumsq.columns import Floats
from sumsq.exact import Exact
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.cluster_rows import ClusterBlock, ClusterRows, CrossY
from sumsq.inference.vcov.covariance import Choice, Covariance, outer, sandwich
from sumsq.inference.vcov.remote import NEAR_ZERO, Sharpened, Spectrum, sharpen
from sumsq.inference.vcov.satterthwaite import FromClusters, Inflated
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import eigen, product


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """CR2's or CR3's covariance, with CR2's degrees of freedom."""
    rows = ClusterRows(scores, sample, choice.kind)
    spread = rows.cross_y()
    spectra = [_spectrum(block, spread) for block in rows.blocks()]
    sharpened = sharpen(spectra, rows, spread, sample)
    shifts = _remote_shifts(sharpened) if choice.kind == "CR3" else {}
    totals, inflated = np.empty((rows.tested, rows.count)), []
    while spectra:
        block, values, vectors, residuals = spectra.pop()
        powers = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
        along = product(vectors.mT, block.y[..., : rows.tested]) * (values > 0)[..., None]
        scaled = along * (np.sqrt(powers) if choice.kind == "CR2" else powers)[..., None]
        totals[:, block.clusters] = product(residuals[:, None], scaled)[:, 0].T
        if choice.kind == "CR2":
            is_remote = np.asarray(((values > 0) & (values < NEAR_ZERO)).any(axis=1))
            inflated.append(Inflated(block, product(vectors, scaled), along, is_remote))
    meat = outer(np.delete(totals, list(shifts), axis=1)) if len(shifts) < rows.count else Exact.zeros(1, 1)
    for cluster, shift in shifts.items():
        total = Exact.of_floats(totals[:, cluster]) + shift
        meat += total[:, None] * total
    degrees = (
        FromClusters(inflated, spread, rows.is_shared, scores.problem.design.intercept) if inflated else None
    )
    return sandwich(
        choice.kind,
        scores,
        meat * scores.residuals.unit**2,
        clusters=(rows.count,),
        shocks=rows.census.support.shocks(scores.problem, scores.bread.estimable),
        term_df=degrees.of_terms(scores.bread.r_inverse) if degrees else (),
        satterthwaite=degrees,
    )


def _spectrum(block: ClusterBlock, spread: CrossY | None) -> Spectrum:
    """The eigenvalues and eigenvectors of each B_g in a block, and the residuals along them."""
    values, vectors = eigen(_covariances(block, spread))
    return Spectrum(block, values, vectors, product(block.e[:, None], vectors)[:, 0])


def _covariances(block: ClusterBlock, spread: CrossY | None) -> Floats:
    """B_g, as I + X_g·M' + M·X_g' with M = X_g·S/2 − Y_g."""
    x, identity = block.x, np.eye(block.x.shape[1])
    if spread is None:
        return identity - product(x, x.mT)
    half = product(x, (spread.times(x, block.levels) / 2 - block.y).mT)
    return np.asarray(identity + half + half.mT)


def _remote_shifts(sharpened: Sequence[Sharpened]) -> dict[int, Exact]:
    """By cluster, what the eigenvalues near 0 add to CR3's totals. It is taken out of their spectra.

    Such a shift dwarfs all the others, so in float64 its rounding would spill into the other terms.
    """
    shifts: dict[int, Exact] = {}
    for (block, values, _, residuals), place, which, terms in sharpened:
        shift = terms @ Exact.of_floats(residuals[place, which] / values[place, which])
        cluster, residuals[place, which] = int(block.clusters[place]), 0
        shifts[cluster] = shifts[cluster] + shift if cluster in shifts else shift
    return shifts
