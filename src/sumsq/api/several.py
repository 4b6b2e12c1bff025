"""Several fits from one reading of the rows, whether of responses or of quantiles."""

from collections.abc import Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, Generic, Self, TypeVar

import numpy as np

from sumsq.api.immutable import Immutable
from sumsq.api.members import Model
from sumsq.columns import Floats
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results
from sumsq.formula import same_name
from sumsq.messages import Message, NotOffered, quoted, suggestion
from sumsq.regression.new_data import new_rows
from sumsq.sources.opening import for_several_readers

One = TypeVar("One", bound=Model)


class Fits(Immutable, Generic[One]):
    """The fits of several responses or quantiles: `fits["y1"]`, `fits[0.9]` or `fits[0]`.

    They print, predict, plot, report, update and save as one. Any other member of one fit is had of them all.
    Tables are stacked under a column `response` or `q`, fits come as `Fits` again, and anything else as a
    dict.
    """

    _result: Results
    _fits: tuple[One, ...]

    def __init__(self, fits: Sequence[One]) -> None:
        super().__init__(Results(tuple(fit._result for fit in fits)))
        vars(self)["_fits"] = tuple(fits)

    def _like(self, results: Sequence[Result]) -> Self:
        return type(self)([fit._like([result]) for fit, result in zip(self, results, strict=True)])

    def __iter__(self) -> Iterator[One]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, key: int | str | float | tuple[str, float]) -> One:
        """A fit by its place, its response, its quantile, or both of those."""
        if isinstance(key, int | np.integer):
            return self._fits[key]
        keys, parts = self._result.keys, key if isinstance(key, tuple) else (key,)
        if len(parts) != len(keys):
            raise KeyError(
                str(Message("fit.which_of_several", keys=tuple(keys), example=repr(self._keys[0])))
            )
        finders = {"response": self._response_named, "q": self._quantile_near}
        wanted = tuple(finders[name](part) for name, part in zip(keys, parts, strict=True))
        return self._fits[self._keys.index(wanted if len(wanted) > 1 else wanted[0])]

    def _response_named(self, name: Any) -> str:
        if (place := same_name(str(name), self.responses)) is None:
            offer = suggestion(str(name), self.responses)
            raise KeyError(str(Message("formula.no_response", name=quoted(str(name)), offer=offer)))
        return self.responses[place]

    def _quantile_near(self, q: Any) -> float:
        for level in self.q if isinstance(q, float) else ():
            if abs(level - q) <= 1e-12 * q:  # so that 0.3 finds 0.1 + 0.2
                return level
        raise KeyError(str(Message("options.no_quantile", q=repr(q), choices=", ".join(map(repr, self.q)))))

    @property
    def _keys(self) -> list[Any]:
        """The key by which each fit is looked up."""
        return [key if len(key) > 1 else key[0] for key in zip(*self._result.keys.values(), strict=True)]

    @property
    def responses(self) -> tuple[str, ...]:
        """The names of the responses that were fitted."""
        return tuple(dict.fromkeys(result.design.response_name for result in self._result.fits))

    @property
    def q(self) -> tuple[float, ...]:
        """The quantiles that were fitted."""
        return tuple(dict.fromkeys(getattr(fit, "q") for fit in self))  # noqa: B009

    @property
    def formula(self) -> str:
        """The formula that was fitted."""
        return self._fits[0].formula

    @property
    def n(self) -> int:
        """The count of rows that were used, which is the same for every fit."""
        return self._fits[0].n

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            members = [getattr(fit, name) for fit in self]
        except NotOffered:
            raise
        except AttributeError:
            raise NotOffered.of("fit.several_lack", name=quoted(name)) from None
        if not callable(members[0]):
            return self._together(members)
        return wraps(members[0])(
            lambda *given, **options: self._together(self._asked(members, given, options))
        )

    def _asked(self, methods: Sequence[Any], given: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
        """Call each fit's method with the same arguments. Of as many other fits, each gets its own."""

        def for_each_fit(argument: Any) -> Sequence[Any]:
            if isinstance(argument, Fits) and len(argument) == len(self):
                return argument._fits
            return [for_several_readers(argument) if isinstance(argument, Iterator) else argument] * len(self)

        by_place = list(map(for_each_fit, given))
        by_name = {name: for_each_fit(value) for name, value in options.items()}
        return [
            method(
                *(values[i] for values in by_place), **{name: values[i] for name, values in by_name.items()}
            )
            for i, method in enumerate(methods)
        ]

    def __dir__(self) -> list[str]:
        return sorted(
            {*super().__dir__(), *(name for name in dir(self._fits[0]) if not name.startswith("_"))}
        )

    def _together(self, answers: Sequence[Any]) -> Any:
        """Put what each fit gave together as one answer."""
        if isinstance(answers[0], Model):
            return type(self)(answers)
        if hasattr(answers[0], "_about"):  # a table, known without importing polars
            return answers[0]._stacked(answers, self._result.keys)
        return dict(zip(self._keys, answers, strict=True))

    def predict(self, new: Any, scale: str = "model", *, unseen: str = "error") -> Floats:
        """An array with a row for each row of `new`, and a column for each fit."""
        from sumsq.estimators.forecast import Forecast
        from sumsq.inference.prediction import for_each_batch

        forecasts = [Forecast(result, scale, unseen) for result in self._result.forecaster.fits]
        rows = new_rows(forecasts[0].result.problem.statistics, new, self._result.fits[0].offered)
        parts = for_each_batch(
            rows, lambda frame: np.column_stack([forecast.values(frame) for forecast in forecasts])
        )
        return np.vstack([np.empty((0, len(self))), *parts])

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw the fits, with the options of one fit's `plot`, and return the matplotlib Axes.

        Quantiles share one pair of axes, as in `sumsq.plot`, where the kind of plot allows it. Otherwise each
        fit has panels of its own, and an array of them is returned. `names` are for the legend or the panels.
        """
        from sumsq.api.plots import plot_fits

        return plot_fits(self._result, kind, **options)
