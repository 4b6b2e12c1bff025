"""What a second pass has found. A result holds this without loading the checks that make it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sumsq.inference.distributions import Test
from sumsq.messages import Message


@dataclass(frozen=True)
class Checks:
    mae: float
    smearing: float  # Duan's factor, the mean of exp(e), if the response is a logarithm
    tests: Mapping[str, Test] = field(default_factory=dict)
    findings: tuple[Message, ...] = ()

    scaled_mae: bool = False  # `mae` is Σ √w·|e| / n, as a weighted model of format 1 holds it
