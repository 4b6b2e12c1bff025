"""What a second pass has found. A result holds this without loading the checks that make it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

from sumsq.inference.distributions import Test
from sumsq.messages import Message, joined, quoted

ALPHA = 0.05  # the level at which a verdict is given
SAFER_P = "doubts.changes"  # the sentence that gives the p-values under a remedy
CHANGE = "doubts.change"  # and one of those


class Trouble(StrEnum):
    """What a doubt is about, and so how far it reaches."""

    ERRORS = "errors"  # all that is tested in a fit, whose errors leave something out
    DEPENDENCE = "dependence"  # the same, from rows that depend on one another, which no resampling mends
    LEVEL = "level"  # the intercept, from such rows
    FEW = "few"  # some terms, which a few rows or clusters decide
    ALONE = "alone"  # some terms, which one cluster or unit decides, so that no errors hold
    BIAS = "bias"  # some terms, whose estimates or tests are off under any errors
    TESTS = "tests"  # only the summary's own findings: its F test, or those on thin levels

    @property
    def is_of_whole_fit(self) -> bool:
        return self in (Trouble.ERRORS, Trouble.DEPENDENCE)

    @property
    def is_of_few(self) -> bool:
        return self in (Trouble.FEW, Trouble.ALONE)

    @property
    def outlasts_resampling(self) -> bool:
        return self in (Trouble.DEPENDENCE, Trouble.LEVEL, Trouble.ALONE, Trouble.BIAS)


class Doubt(NamedTuple):
    """A reason not to believe some p-values, with its remedy."""

    note: Message
    terms: tuple[str, ...]  # those whose errors it concerns. With none, it concerns only the F test.
    trouble: Trouble

    @property
    def for_tables(self) -> Message:
        """Its note without the safer p-values, which are those of the summary."""
        return joined(*(sentence for sentence in self.note.sentences() if sentence.key != SAFER_P))

    def changed(self, names: Sequence[str]) -> list[str]:
        """Those of some terms to which its note gives a safer p-value."""
        shown = {part.facts["term"] for part in self.note.parts() if part.key == CHANGE}
        return [name for name in names if quoted(name) in shown] if shown else []

    def without_safer_p(self) -> "Doubt":
        """For another fit than that in which it was found."""
        return self._replace(note=self.for_tables)


@dataclass(frozen=True)
class Checks:
    mae: float
    smearing: float  # Duan's factor, the mean of exp(e), if the response is a logarithm
    tests: Mapping[str, Test] = field(default_factory=dict)
    findings: tuple[Message, ...] = ()
    scaled_mae: bool = False  # `mae` is Σ √w·|e| / n, as a weighted model of format 1 holds it
    doubts: tuple[Doubt, ...] | None = None  # None: the errors in use have not been checked
    lowest_spread: Fraction | None = None  # in a saved calibration line: 1/w at its lowest standard
    # Suspicions, which the doubts settle. They are not saved.
    autocorrelation: float = field(default=0.0, compare=False)  # of each residual with that of the row before
    likely_uneven: Message | None = field(default=None, compare=False)  # the note that it would be
