"""What is known of a panel's rows without its singletons.

Sums can be had by subtraction. Ranges, traits of precision and the fingerprints of files cannot, so they take
a pass. A saved model holds only these, and so tells nothing of a row that it has left out.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from sumsq.columns import ONE, Label
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Design, ModelFrame
from sumsq.messages import SumsqError
from sumsq.passes import Data, SufficientStatistics
from sumsq.passes.fingerprints import fingerprints, of_parts, of_whole
from sumsq.passes.precision import SHORT64, WHOLE, own_epsilon
from sumsq.passes.statistics import KeptRows, Span, merged, of_batch, telling_sums
from sumsq.regression.effects.base import FixedEffects
from sumsq.regression.effects.effect import Effect
from sumsq.regression.effects.singletons import Singletons
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample, usable
from sumsq.sums import Sums


@dataclass(frozen=True)
class KeptTotals:
    rows: KeptRows
    parts: dict[str | int, Sums]

    @classmethod
    def of(cls, design: Design, frame: ModelFrame) -> "KeptTotals":
        found = of_batch(design, frame)
        parts = dict(found.parts) or {"": telling_sums(design, found.sums, found.level_totals)}
        return cls(KeptRows(found.spans, found.traits), parts)

    def __add__(self, other: "KeptTotals") -> "KeptTotals":
        return KeptTotals(self.rows + other.rows, merged(self.parts, other.parts, Sums.__add__))

    def finished(self) -> KeptRows:
        # A column of whole numbers may have been stored as floats just for a singleton's sake.
        traits = {
            name: WHOLE | SHORT64 if own & WHOLE and not own_epsilon(own) else own
            for name, own in self.rows.traits.items()
        }
        return KeptRows(self.rows.spans, traits, frozenset(of_parts(self.parts)))


def at_known_levels(effects: FixedEffects, data: Data) -> KeptTotals | None:
    """The totals of those rows whose levels a model has, if any."""
    return data.total(partial(_at_known_levels, effects, data.design))


def _at_known_levels(effects: FixedEffects, design: Design, frame: ModelFrame) -> KeptTotals | None:
    frame = usable(effects, frame)
    return KeptTotals.of(design, frame) if frame.rows.n else None


def kept_rows(sample: EstimationSample) -> KeptRows:
    """From the rows if they can be read, and else from what updates have noted of them."""
    problem, whole = sample.problem, sample.problem.whole
    if problem.statistics is whole:
        # One of format 2 has no colon, and may cover singletons that have since been taken out.
        safe = (each for each in fingerprints(whole) if ":" in each or not whole.singletons)
        return KeptRows(whole.spans, whole.traits, frozenset(safe))
    own = KeptRows(fingerprints=frozenset(of_whole(problem.statistics)))
    try:
        return own + sample.total(partial(KeptTotals.of, problem.design)).finished()
    except SumsqError:
        noted = whole.kept or KeptRows(_bounds(problem), whole.traits)
        spans = _with_revived(whole, noted) if whole.kept else noted.spans
        return own + KeptRows(spans, noted.traits, noted.fingerprints)


def _bounds(problem: Problem) -> dict[str, Span]:
    """Ranges that follow from the sums alone: no value is farther from the mean than the root of the SS."""
    statistics, bounds = problem.statistics, {}
    least_weight = min(math.prod(statistics.spans[name][0] for name in problem.design.weight), 1)
    for name, ends in statistics.spans.items():
        if (label := Label((), (name,))) in statistics.sums.left:
            mean = statistics.sums[ONE, label] / problem.weight
            squares = statistics.sums[label, label] - mean * mean * problem.weight
            reach = rounded_root(squares) / math.sqrt(_power_of_two(least_weight, -1))
            bounds[name] = rounded(mean) - reach, rounded(mean) + reach
        else:  # it is only inside a function or a product
            bounds[name] = _power_of_two(ends[0], -1), _power_of_two(ends[1], 1)
    return bounds


def _power_of_two(value: float, side: int) -> float:
    """The nearest one to that side of a value."""
    fraction, exponent = math.frexp(value)
    outwards = side * fraction > 0.5 and exponent < 1024
    return math.copysign(math.ldexp(0.5, exponent + outwards), value) if value else value


def _with_revived(whole: SufficientStatistics, noted: KeptRows) -> dict[str, Span]:
    """An update may bring a singleton back. So an end of all the rows stands, if it is no singleton's."""
    lone = Singletons(Effect.all(whole.design, whole.level_totals))

    def end(name: str, side: int) -> float:
        if (label := Label((), (name,))) in lone.plain:
            values = lone.plain[label].floats() / lone.weights.floats()
            if not np.isclose(values, whole.spans[name][side], rtol=1e-12, atol=0).any():
                return whole.spans[name][side]
        return noted.spans[name][side]

    return {name: (end(name, 0), end(name, 1)) for name in whole.spans}
