"""Several fits from one reading of the rows: of the responses of cbind, of some quantiles, or of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sumsq.estimators.result import Extras, Result
from sumsq.messages import announce


@dataclass(frozen=True, eq=False)
class Results:
    """The fits of each response in turn, and within that of each quantile."""

    fits: tuple[Result, ...]

    @property
    def keys(self) -> dict[str, list[Any]]:
        """The columns that tell the fits apart in a table: `response`, `q` or both."""
        responses, keys = self.fits[0].design.responses, dict[str, list[Any]]()
        if responses:
            keys["response"] = [fit.design.response_name for fit in self.fits]
        if len(self.fits) > len(responses):
            keys["q"] = [fit.quantile for fit in self.fits]
        return keys

    @property
    def labels(self) -> list[str]:
        """A name for each fit, such as y1, 0.9 or y1_0.9."""
        return ["_".join(map(str, key)) for key in zip(*self.keys.values(), strict=True)]

    @property
    def titles(self) -> list[str]:
        """A heading for each fit, such as "y1", "q = 0.9" or "y1, q = 0.9"."""
        parts = [self.keys.get("response", []), [f"q = {q:g}" for q in self.keys.get("q", [])]]
        return [", ".join(key) for key in zip(*filter(None, parts), strict=True)]

    @cached_property
    def forecaster(self) -> "Results":
        """The fits that predict new rows, which are read once for them all."""
        return Results(tuple(fit.forecaster_among(self.fits) for fit in self.fits))

    def to_dict(self, level: float, extras: Extras) -> dict[str, Any]:
        """What `--json` prints."""
        first, fits = self.fits[0], [fit.to_dict(level, extras) for fit in self.fits]
        if responses := self.keys.get("response"):
            fits = [{"response": name, **fit} for name, fit in zip(responses, fits, strict=True)]
        return {"formula": first.design.formula, "n": first.n, "fits": fits}


def fits_in(result: Result | Results) -> Sequence[Result]:
    return result.fits if isinstance(result, Results) else [result]


def gathered(fits: Sequence[Result], is_several: bool = False) -> Result | Results:
    """The last step of a call: warn of what was left out, and give the one fit or the several."""
    announce(warning for fit in fits for warning in fit.warnings())
    return Results(tuple(fits)) if is_several or fits[0].design.responses else fits[0]
