"""Findings among the levels of a large category, which the other doubts pass over as fixed effects.

The residuals of a level add up to 0. So if it has few rows, clusters or periods, little is left of their
totals, and a robust error is far too small.
"""

import numpy as np

from sumsq.inference.diagnostics.findings import ALPHA, Doubt
from sumsq.inference.distributions import t_tail
from sumsq.inference.doubts import shares
from sumsq.inference.doubts.neighbours import neighbours
from sumsq.inference.doubts.opinion import SecondOpinion
from sumsq.messages import Message, listed

FEW = 10  # totals in effect, below which a robust test rejects a true null in a tenth of runs or more


def thin_levels(opinion: SecondOpinion) -> Doubt | None:
    """The findings that rest on few totals, and fail under a cautious error with so few degrees."""
    covariance, columns = opinion.covariance, opinion.terms.columns
    is_by_row = covariance.kind != "DK" and not covariance.clusters
    rows_in_a_total = (covariance.lags or 0) + 1 if is_by_row else covariance.largest_cluster
    if rows_in_a_total * shares.largest_share(opinion.scores) < 1 / FEW:
        return None
    held = _of_windows(opinion) if is_by_row else _of_clusters(opinion)
    cautious_t = opinion.t * np.sqrt(np.minimum(held.kept, opinion.over_classical(columns)))
    if not (is_lost := (held.effective < FEW) & (t_tail(cautious_t, held.degrees) >= ALPHA)).any():
        return None
    totals = "clusters" if covariance.clusters else "rows" if covariance.lags is None else "periods"
    names = opinion.terms.names(is_lost)
    return Doubt(Message("doubts.thin", terms=listed(names), few=Message(f"doubts.thin_{totals}")), names)


def _of_clusters(opinion: SecondOpinion) -> shares.Shares:
    """Under the way of clustering that leaves the fewest. Driscoll and Kraay's clusters are the periods."""
    roles = opinion.problem.design.roles
    ways = shares.of_clusters(opinion.terms, opinion.fit.sample, roles.clusters or [(roles.time or "",)])
    return shares.Shares(min(way.count for way in ways), np.min([way.effective for way in ways], axis=0))


def _of_windows(opinion: SecondOpinion) -> shares.Shares:
    """Rows count one by one, but for those of a level that lie together in a window of lags."""
    held, lags = shares.of_rows(opinion.terms, opinion.fit.sample), opinion.covariance.lags
    if not (lags and (near := neighbours(opinion.terms, opinion.fit.sample))):
        return held
    rho = near.terms.clip(0, lags / (lags + 2))  # at which a run is as long as a window
    return shares.Shares(held.count, held.effective * (1 - rho) / (1 + rho))
