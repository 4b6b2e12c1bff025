"""What a second pass has found. A result holds this without loading the checks that make it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sumsq.inference.distributions import Test
from sumsq.messages import Message

ALPHA = 0.05  # the level at which a verdict is given


class Doubt(NamedTuple):
    """A reason not to believe some p-values, with its remedy."""

    note: Message
    terms: tuple[str, ...]  # those whose errors it concerns. With none, it concerns only the F test.
    survives_resampling: bool = False  # of the rows, as when they depend on one another


@dataclass(frozen=True)
class Checks:
    mae: float
    smearing: float  # Duan's factor, the mean of exp(e), if the response is a logarithm
    tests: Mapping[str, Test] = field(default_factory=dict)
    findings: tuple[Message, ...] = ()
    scaled_mae: bool = False  # `mae` is Σ √w·|e| / n, as a weighted model of format 1 holds it
    doubts: tuple[Doubt, ...] | None = None  # None: the errors in use have not been checked
    # Suspicions, which the doubts settle. They are not saved.
    autocorrelation: float = field(default=0.0, compare=False)  # of each residual with that of the row before
    likely_uneven: Message | None = field(default=None, compare=False)  # the note that it would be
