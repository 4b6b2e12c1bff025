"""Errors that move together within units or periods, under a covariance that leaves that out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.diagnostics.findings import Doubt
from sumsq.inference.distributions import ENDLESS, f_tail
from sumsq.inference.doubts import shares
from sumsq.inference.doubts.neighbours import Neighbours, as_one_series, neighbours_within
from sumsq.inference.doubts.opinion import (
    LIKELY_P,
    MATERIAL,
    SURE_P,
    Remedy,
    SecondOpinion,
    advised,
)
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.doubts.series import SerialEvidence
from sumsq.inference.vcov.clustered import Nesting
from sumsq.messages import Message, quoted
from sumsq.sources.text.notation.seasons import is_time

MIN_CLUSTERS, MIN_LEVELS = 5, 10  # of an effect and of a category, from which they may be a panel's units
DECLARED_P = 0.15  # in place of LIKELY_P, where the user has said that the rows are a panel
GRID_SHARE = 2 / 3  # of the pairs of a unit and a cluster, if the clusters are to pass for periods
MANY_CLUSTERS = 50  # from which plain clustered errors are advised, and not CR2


@dataclass(frozen=True, eq=False)
class PanelDependence:
    opinion: SecondOpinion
    series: SerialEvidence
    spares_seasons: bool = True  # whether what follows the time of one series is taken for no unit

    @cached_property
    def candidates(self) -> list[Effect]:
        """The columns whose levels may be a panel's units or its periods."""
        problem = self.opinion.problem
        design, counts = problem.design, problem.effects.counts
        if design.roles.is_one_series:
            return []
        ways: list[Effect] = [(design.roles.panel,)] if design.roles.panel else []
        ways += [way for way in design.all_effects if counts.get(effect_name(way), math.inf) >= MIN_CLUSTERS]
        sizes = {name: len(levels) for name, levels in problem.levels.items()} | dict(counts)
        # Two categories that have a cell for each row may be units and periods, even if they are small.
        is_grid = len(sizes) > 1 and problem.n <= math.prod(sorted(sizes.values())[-2:])
        large = [name for name in problem.levels if sizes[name] >= (MIN_CLUSTERS if is_grid else MIN_LEVELS)]
        near = self.series.neighbours if design.roles.time else None
        if near and not near.units and self.spares_seasons:
            terms, sample = self.opinion.terms, self.opinion.fit.sample
            ways, large = [], [name for name in large if not as_one_series(terms, sample, [(name,)])]
        has_units = bool(near.units if near else ways)
        if not (ways or design.roles.time or large[1:] or self.series.are_alike):
            return []  # one category, with no other sign of a panel
        ways += [(name,) for name in large if name not in design.binned and self._beside((name,)).any()]
        if design.roles.time and (has_units or self.series.neighbours is None):  # rows share each time
            ways.append((design.roles.time,))
        return list(dict.fromkeys(ways))

    def _beside(self, way: Effect) -> Mask:
        """The terms that are not made of a way's own levels."""
        columns = self.opinion.problem.columns
        return np.array([not {*way} <= columns[j].levels.keys() for j in self.opinion.terms.columns])

    @cached_property
    def _unheeded(self) -> list[Effect]:
        """The candidates within which the errors in use may miss a correlation.

        Driscoll and Kraay's allow for any within a period, and those of a single series have no others.
        """
        covariance, time = self.opinion.covariance, (self.opinion.problem.design.roles.time,)
        if covariance.clusters:  # a role that is neither clustered nor absorbed
            design = self.opinion.problem.design
            heeded = {*design.roles.cluster_columns, *design.effect_columns, *design.factors}
            return [
                (name,) for name in (design.roles.panel, design.roles.time) if name and name not in heeded
            ]
        if covariance.kind == "DK":
            return [way for way in self.candidates if way != time]
        is_one_series = covariance.lags is not None and not covariance.within
        return [] if is_one_series and self.spares_seasons else self.candidates

    def _over_errors_in_use(self, held: shares.Shares, terms: Partialled) -> Floats:
        """Each term's variance from some clusters' totals, over that in use."""
        covariance = self.opinion.covariance
        if covariance.lags is None and not covariance.clusters:
            return held.over_classical if covariance.is_classical else held.over_robust
        return held.over_classical / self.opinion.over_classical(terms.columns)

    def unclustered(self) -> Doubt | None:
        """Errors that move together within the levels of an effect, a panel or a large category."""
        opinion, ways, roles = self.opinion, self._unheeded, self.opinion.problem.design.roles
        judged = np.any([np.zeros(len(opinion.terms.columns), bool), *map(self._beside, ways)], axis=0)
        if not judged.any():
            return None
        terms, suspects = Partialled(opinion.scores, list(compress(opinion.terms.columns, judged))), []
        is_independent = opinion.covariance.lags is None and not opinion.covariance.clusters
        for way, held in zip(ways, shares.of_clusters(terms, opinion.fit.sample, ways), strict=True):
            ratios = self._over_errors_in_use(held, terms)
            count_of_tests = len(ratios) * (len(ways) if is_independent else 1)
            are_clusters = MIN_CLUSTERS <= held.count <= opinion.problem.n / MATERIAL  # and not single rows
            is_suspect = (ratios >= MATERIAL) & self._beside(way)[judged] & are_clusters
            # If the errors in use are right, such a ratio is about χ² over its degrees.
            for ratio, df in zip(ratios[is_suspect], held.degrees[is_suspect], strict=True):
                suspects.append((f_tail(ratio, df, ENDLESS) * count_of_tests, way, held.count))
        if not suspects:
            return None
        # Of a panel's two ways, that of the units comes first: the one along which residuals persist.
        serial_p = {
            way: self._serial_p(way) if is_independent else 1 for way in {way for _, way, _ in suspects}
        }
        ratio_p = min(suspects)[0]
        _, way, count = min(suspects, key=lambda suspect: (min(serial_p[suspect[1]], SURE_P), suspect))
        p = min(ratio_p, serial_p[way])
        if p >= (DECLARED_P if way == (roles.panel,) else LIKELY_P):
            return None
        if roles.clusters:
            remedy = Remedy(None, (*roles.clusters, way))
        elif not is_independent and way == (roles.time,):
            remedy = Remedy("DK")
        else:
            remedy = self._clustering(way, count)
        cause = Message(
            "doubts.panel" if is_independent else "doubts.unheeded", column=quoted(effect_name(way))
        )
        return opinion.weighed(advised(cause, remedy), opinion.under(remedy), p < SURE_P)

    def in_turns(self) -> Doubt | None:
        """The same within levels that pass for the stretches of one series, as do subjects seen in turn."""
        is_suspect = self.opinion.problem.design.roles.time and self.opinion.found.any()
        near = self.series.neighbours if is_suspect else None
        return replace(self, spares_seasons=False).unclustered() if near and not near.units else None

    def _serial_p(self, way: Effect) -> float:
        """The p-value of serial correlation among the rows of each level."""
        opinion, design = self.opinion, self.opinion.problem.design
        if design.frequency or way == (design.roles.time,):
            return 1.0
        near = self.series.neighbours
        near = (
            near if near and near.units == way else neighbours_within(opinion.terms, opinion.fit.sample, way)
        )
        return near.p_value(near.residuals) if near and not near.is_sorted else 1.0

    def serial_across_clusters(self) -> Doubt | None:
        """A panel that is clustered by its periods alone, though each unit's residuals follow one another."""
        near = self._across_periods()
        if near is None or not near.units or near.is_sorted or near.p_value(near.residuals) >= SURE_P:
            return None
        problem, name = self.opinion.problem, effect_name(near.units)
        count = problem.effects.counts.get(name, problem.n - near.pairs)
        remedy = self._clustering(near.units, count) if count >= MIN_CLUSTERS else Remedy("DK")
        opinion, safer = self.opinion, self.opinion.under(remedy)
        if safer and not (opinion.growth_under(safer) >= MATERIAL).any():
            return None
        cause = Message("doubts.unheeded", column=quoted(name))
        return opinion.weighed(advised(cause, remedy), safer, is_clear=True)

    def _across_periods(self) -> Neighbours | None:
        """Each unit's neighbours, if the clusters are periods: the `time`, or else what seems one."""
        opinion, design = self.opinion, self.opinion.problem.design
        (way, *more), time = design.roles.clusters, design.roles.time
        if more or time:
            return self.series.neighbours if not more and way == (time,) else None
        units = [unit for unit in self.candidates if {*unit}.isdisjoint(way)] if opinion.found.any() else []
        if not units or design.frequency:
            return None
        name, unit, (count,) = effect_name(way), units[0], opinion.covariance.clusters
        n, n_units = opinion.problem.n, opinion.problem.effects.counts.get(effect_name(unit), 0)
        may_cross = way in self.candidates or n <= count * n_units <= n / GRID_SHARE
        if not (name in design.dates or is_time(name) or (may_cross and count < n_units)):
            return None
        if opinion.fit.sample.total(partial(Nesting.of, [unit], [way])).nested():  # as schools are in states
            return None
        return neighbours_within(opinion.terms, opinion.fit.sample, unit)

    def _clustering(self, way: Effect, count: int) -> Remedy:
        return Remedy("CR2" if count < MANY_CLUSTERS and self.opinion.scores.has_leverage else None, (way,))
