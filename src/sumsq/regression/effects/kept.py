"""What is known of a panel's rows without its singletons.

Sums can be had by subtraction. Ranges, traits of precision and the fingerprints of files cannot, so they take
a pass. A saved model holds only these, and so tells nothing of a row that it has left out.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from sumsq.additive import Additive, Span
from sumsq.columns import ONE, Label
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Design, ModelFrame
from sumsq.messages import SumsqError
from sumsq.passes import Data, SufficientStatistics
from sumsq.passes.fingerprints import fingerprints, of_parts, of_whole
from sumsq.passes.precision import SHORT64, WHOLE, own_epsilon
from sumsq.passes.statistics import KeptRows, fingerprint_sums, of_batch
from sumsq.regression.effects.base import FixedEffects
from sumsq.regression.effects.effect import Effect
from sumsq.regression.effects.singletons import Singletons
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample, usable
from sumsq.sums import Sums


@dataclass(frozen=True)
class KeptTotals(Additive):
    """The ranges, traits and telling sums of some rows that are no singletons."""

    rows: KeptRows
    parts: dict[str | int, Sums]

    @classmethod
    def of(cls, design: Design, frame: ModelFrame) -> "KeptTotals":
        statistics = of_batch(design, frame)
        parts = dict(statistics.parts) or {
            "": fingerprint_sums(design, statistics.sums, statistics.level_totals)
        }
        return cls(KeptRows(statistics.spans, statistics.traits), parts)

    def finished(self) -> KeptRows:
        """Turn the totals of all the rows into what a model file keeps."""
        # A column of whole numbers may have been stored as floats just for a singleton's sake.
        traits = {
            name: WHOLE | SHORT64 if shared & WHOLE and not own_epsilon(shared) else shared
            for name, shared in self.rows.traits.items()
        }
        return KeptRows(self.rows.spans, traits, frozenset(of_parts(self.parts)))


def at_known_levels(effects: FixedEffects, data: Data) -> KeptTotals | None:
    """The totals of those rows whose levels a model has, if any."""
    return data.total(partial(_at_known_levels, effects, data.design))


def _at_known_levels(effects: FixedEffects, design: Design, frame: ModelFrame) -> KeptTotals | None:
    frame = usable(effects, frame)
    return KeptTotals.of(design, frame) if frame.rows.n else None


def kept_rows(sample: EstimationSample) -> KeptRows:
    """Describe a panel's rows without its singletons: from the rows if they can be read, or else from earlier
    notes.
    """
    problem, whole = sample.problem, sample.problem.whole
    if problem.statistics is whole:
        # One of format 2 has no colon, and may cover singletons that have since been taken out.
        safe = (digest for digest in fingerprints(whole) if ":" in digest or not whole.singletons)
        return KeptRows(whole.spans, whole.traits, frozenset(safe))
    of_statistics = KeptRows(fingerprints=frozenset(of_whole(problem.statistics)))
    try:
        return of_statistics + sample.total(partial(KeptTotals.of, problem.design)).finished()
    except SumsqError:
        bounds = _bounds(problem)
        noted = whole.kept or KeptRows(bounds, dict.fromkeys(whole.traits.keys() & bounds.keys(), 0))
        spans = _with_revived(whole, noted) if whole.kept else noted.spans
        return of_statistics + KeptRows(spans, noted.traits, noted.fingerprints)


def _bounds(problem: Problem) -> dict[str, Span]:
    """Bound each variable's range from the sums alone.

    A row of typical weight is no farther from the mean than the root of the sum of squares about it.
    """
    sums, typical = problem.statistics.sums, problem.weight / problem.n
    bounds = dict.fromkeys(problem.design.weight, (rounded(typical), rounded(typical)))
    for label in sorted(sums.left, key=lambda label: (len(label.monomial), bool(label.cell)), reverse=True):
        if label.monomial:
            is_alone = len(label.monomial) == 1 and not label.cell
            mean = sums[ONE, label] / problem.weight if is_alone else Fraction(0)
            reach = rounded_root(sums[label, label] - mean * mean * problem.weight, typical) ** (
                1 / len(label.monomial)
            )
            for name in label.monomial:  # which, within a product, gets only a likely size
                low, high = (math.inf, -math.inf) if is_alone else bounds.get(name, (math.inf, -math.inf))
                bounds[name] = min(low, rounded(mean) - reach), max(high, rounded(mean) + reach)
    return bounds


def _with_revived(whole: SufficientStatistics, noted: KeptRows) -> dict[str, Span]:
    """Widen the noted ranges for singletons that an update has brought back.

    An end of all the rows' range stands, unless it is still a singleton's.
    """
    lone = Singletons(Effect.all(whole.design, whole.level_totals))

    def end(name: str, side: int) -> float:
        if (label := Label((), (name,))) in lone.plain:
            values = lone.plain[label].floats() / lone.weights.floats()
            if not np.isclose(values, whole.spans[name][side], rtol=1e-12, atol=0).any():
                return whole.spans[name][side]
        return noted.spans[name][side]

    return {name: (end(name, 0), end(name, 1)) for name in whole.spans if name in noted.spans}
