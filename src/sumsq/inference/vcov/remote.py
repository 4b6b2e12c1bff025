"""The eigenvalues of B_g that are near 0, worked out anew from the rows of the other clusters.

The fit takes nearly all of a remote cluster's residuals along some direction. The eigenvalue is then a
difference that cancels, and so are the residuals along it. But both are sums of small numbers. With X, Y and
H = X·Y' as in `bias_reduced`, B_g = R·R' for the cluster's rows R of I − H. Take u = Y_g·c, let z be Y·c on
the other clusters' rows and 0 on its own, and let p = X'z. Then R'u = Y·p − z, so

    u'·B_g·u = z'z − 2·p'Y'z + p'S·p      u'e = −z'e      B_g·u = Y_g·p − X_g·(S·p − Y'z)

A pass gives z with all its digits. Float64 leaves a little of the other eigenvectors in u, and B_g·u shows
how much, so that it can be taken out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import ClassVar, NamedTuple

import numpy as np

from sumsq.additive import Additive, Each, Span, by_key, covering
from sumsq.columns import Floats, Label, Rows, as_labels
from sumsq.exact import Exact
from sumsq.formula import ModelFrame
from sumsq.inference.vcov.cluster_rows import LEVEL, ClusterBlock, ClusterRows, CrossY, Numbering, Whitened
from sumsq.inference.vcov.covariance import as_variables
from sumsq.messages import SumsqError, quoted
from sumsq.regression.row_product import RowProduct
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import eigen, product
from sumsq.sums import Keyed, Sums, cross, totals_by

NEAR_ZERO = 2.0**-12  # an eigenvalue below this share of the largest has lost too many digits
VANISHING = 2.0**-84  # one that stays below this is 0, but for the data's rounding: the fit takes all of it
Z_ERROR = 2.0**-80  # which leaves 38 bits of the least z that counts
MAX_REMOTENESS = 1e9  # a term's range over the other clusters', beyond which an eigenvalue could pass for 0


class Spectrum(NamedTuple):
    """The eigenvalues of B_g and the eigenvectors, for the clusters of a block. `sharpen` improves them."""

    block: ClusterBlock
    values: Floats  # [cluster, eigenvector], rising
    vectors: Floats  # [cluster, row, eigenvector]
    residuals: Floats  # [cluster, eigenvector]: u'e


class Sharpened(NamedTuple):
    """Some eigenvectors of one cluster whose eigenvalues are near 0, and yet not 0."""

    spectrum: Spectrum
    place: int  # of the cluster in its block
    which: slice  # of the eigenvectors
    terms: Exact  # [term, eigenvector]: X_g'·u, to more than float64's digits


class Suspect(NamedTuple):
    """A cluster whose first few eigenvalues are in doubt."""

    spectrum: Spectrum
    place: int
    doubtful: int

    @property
    def cluster(self) -> int:
        return int(self.spectrum.block.clusters[self.place])

    @property
    def directions(self) -> Floats:
        """c = X_g'·u for those eigenvectors, over the terms and then the cluster's dummies."""
        block, _, vectors, _ = self.spectrum
        return product(block.x[self.place].T, vectors[self.place, :, : self.doubtful])


@dataclass(frozen=True)
class Outside(Additive):
    """What the other clusters' rows make of one suspect's directions."""

    products: Sums  # of z's columns, under the weights of X and then of Y, with the terms, e and z
    by_level: Keyed  # the totals of the same columns
    spans: Mapping[str, Span]

    @classmethod
    def of(cls, rows: Rows, whitened: Whitened, values: Floats, symmetric: bool) -> "Outside":
        for_x = values * (whitened.frequency * whitened.weight)
        for_y = for_x if symmetric else for_x * whitened.weight
        by_level = Rows(rows.n, {}, {LEVEL: as_labels(whitened.level)})
        table, columns = as_variables(by_level, [*for_x, *for_y, *whitened.values, *values])
        left, right = columns[: 2 * len(values)], columns[2 * len(values) :]
        numbers = {name: column.rounded() for name, column in rows.variables.items() if rows.n}
        return cls(
            cross(table, left, right),
            totals_by(table, [LEVEL], left),
            {name: (column.min(), column.max()) for name, column in numbers.items()},
        )

    merge_rules: ClassVar = {"spans": by_key(covering)}


def outside_totals(
    numbering: Numbering, jobs: Sequence[tuple[int, RowProduct]], frame: ModelFrame
) -> Each[Outside]:
    """Total a batch's rows outside each suspect's cluster.

    `jobs` has each suspect's cluster, and the product that gives its X·c.
    """
    whitened, totals = numbering.whitened(frame.rows), []
    for cluster, along in jobs:
        others = np.flatnonzero(whitened.cluster != cluster)
        rows = frame.rows.take(others)
        values = along.close(rows, within=Z_ERROR) * numbering.scores.typical
        totals.append(Outside.of(rows, whitened.take(others), values, numbering.symmetric))
    return Each(totals)


def sharpen(
    spectra: Sequence[Spectrum], rows: ClusterRows, spread: CrossY | None, sample: EstimationSample
) -> list[Sharpened]:
    """Work out anew, in place, whatever belongs to an eigenvalue near 0.

    A pass settles those of a cluster that are near the largest in doubt, so one nearly always serves.
    """
    suspects, sharpened = [], list[Sharpened]()
    for spectrum in spectra:
        block, values = spectrum.block, spectrum.values
        for place in np.flatnonzero(values[:, 0] < NEAR_ZERO).tolist():
            suspect = Suspect(spectrum, place, int(np.count_nonzero(values[place] < NEAR_ZERO)))
            values[place, : suspect.doubtful] = 0
            # The dummy of a level within the cluster reaches no other row, so there is nothing to sum.
            reaches_others = np.append(np.ones(rows.terms, bool), rows.is_shared[block.levels[place]])
            if np.abs(suspect.directions[reaches_others]).max() ** 2 > VANISHING:
                suspects.append(suspect)
    while suspects:
        jobs = [(suspect.cluster, _on_rows(suspect, rows)) for suspect in suspects]
        outsides, remaining = sample.total(partial(outside_totals, rows.numbering, jobs)).totals, []
        for suspect, outside in zip(suspects, outsides, strict=True):
            if settled := _settle(suspect, outside, rows, spread):
                sharpened.append(settled)
                remaining += [suspect._replace(doubtful=settled.which.start)] if settled.which.start else []
            else:
                _refuse_if_hidden(suspect, outside.spans, rows.numbering)
        suspects = remaining
    return sharpened


def _on_rows(suspect: Suspect, rows: ClusterRows) -> RowProduct:
    """The product that gives X·c, in units of `typical`. The dummies join it, since they cancel the terms."""
    scores, keys = rows.numbering.scores, rows.numbering.levels
    directions, levels = suspect.directions, suspect.spectrum.block.levels[suspect.place]
    of_terms = scores.problem.product(scores.scaled(scores.basis) @ Exact.of_floats(directions[: rows.terms]))
    if keys is None:
        return of_terms
    columns = scores.problem.design.absorbed[0]
    labels = [Label(tuple(sorted(zip(columns, key, strict=True))), ()) for key in keys.take(levels)]
    dummies = Exact.of_floats(directions[rows.terms :] / (rows.lengths[levels][:, None] * scores.typical))
    return replace(
        of_terms, labels=[*of_terms.labels, *labels], matrix=Exact.hstack(of_terms.matrix.T, dummies.T).T
    )


def _settle(suspect: Suspect, outside: Outside, rows: ClusterRows, spread: CrossY | None) -> Sharpened | None:
    """Rewrite the eigenvectors in doubt, and settle the largest of their eigenvalues.

    Returns None if all are 0.
    """
    (block, values, vectors, residuals), place, count = suspect
    x, y, levels, c = block.x[place], block.y[place], block.levels[place], suspect.directions
    of_terms, with_e, with_z = np.split(
        outside.products.values.floats(), [rows.terms, rows.terms + 1], axis=1
    )
    of_dummies = rows.at_levels(outside.by_level, levels) / rows.lengths[levels]
    p, y_z = np.split(np.hstack([of_terms, of_dummies]).T, 2, axis=1)
    s_p = spread.times(p.T[None], levels[None])[0].T if spread else p
    mixed = product(p.T, s_p / 2 - y_z)

    others = vectors[place, :, count:]
    leak = product(others.T, product(y, p) - product(x, s_p - y_z))  # B_g·u, along the other eigenvectors
    excess = leak / values[place, count:, None]  # how much of each is in u
    squares = with_z[count:] + mixed + mixed.T - product(leak.T, excess)
    along_e = -with_e[:count] - product(excess.T, residuals[place, count:, None])

    stray = product(others, excess)
    u = product(y, c) - stray
    (lengths,), (axes,) = eigen(product(u.T, u)[None])
    to_unit = axes / np.sqrt(lengths)
    (eigenvalues,), (turn,) = eigen(product(to_unit.T, product(squares, to_unit))[None])
    if eigenvalues[-1] <= VANISHING:
        return None
    turn, settled = (
        product(to_unit, turn),
        slice(int(np.count_nonzero(eigenvalues < NEAR_ZERO * eigenvalues[-1])), count),
    )
    values[place, settled] = eigenvalues[settled]
    vectors[place, :, :count], residuals[place, :count] = product(u, turn), product(turn.T, along_e)[:, 0]
    precise = Exact.of_floats(c) - Exact.of_floats(p + product(x.T, stray))
    return Sharpened(
        suspect.spectrum, place, settled, precise[: rows.tested] @ Exact.of_floats(turn[:, settled])
    )


def _refuse_if_hidden(suspect: Suspect, outside: Mapping[str, Span], numbering: Numbering) -> None:
    """An eigenvalue that vanishes is not 0 if the other clusters do vary, only too little to be seen.

    Where they span some share of a term's range, the cluster has an eigenvalue of at most about n·share².
    """
    problem = numbering.scores.problem
    whole = problem.statistics.spans

    def share(name: str) -> float:
        (low, high), (least, most) = outside[name], whole[name]
        return (high / 2 - low / 2) / (most / 2 - least / 2) if low < high else 1.0

    weights = set(problem.design.weight) - set(problem.design.frequency)
    shares = {name: (outside[name][1] / whole[name][1]) ** 0.5 for name in weights}
    for name, form in zip(problem.names, problem.forms, strict=True):
        shares[name] = min((prod(map(share, label.monomial)) for label in form), default=1.0)
    name = min(shares, key=shares.__getitem__)
    least_found = suspect.spectrum.values[suspect.place, suspect.doubtful :].min(initial=1)
    if shares[name] < 1 / MAX_REMOTENESS and least_found > 16 * problem.n * shares[name] ** 2:
        (key,) = numbering.clusters.take(np.array([suspect.cluster]))
        raise SumsqError.of("fit.cr_remote", name=quoted(name.strip()), cluster=quoted("^".join(key)))
