"""From a result to the object that users get, and back from a file or a pickle."""

import copyreg
import os
from typing import TYPE_CHECKING, Any

from sumsq.api.chosen import DemingFit, SegmentedFit, SelectedFit
from sumsq.api.fit import Fit
from sumsq.api.immutable import Immutable
from sumsq.api.members import Model
from sumsq.api.objectives import (
    ConstrainedFit,
    DescentFit,
    HuberFit,
    InstrumentedFit,
    PenalisedFit,
    QuantileFit,
)
from sumsq.api.several import Fits
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results
from sumsq.exact.codec import Json

if TYPE_CHECKING:
    from sumsq.estimators.short import ShortFit

CLASSES: dict[str, type[Model]] = {
    "ols": Fit,
    "constrained": ConstrainedFit,
    "deming": DemingFit,
    "descent": DescentFit,
    "huber": HuberFit,
    "instrumented": InstrumentedFit,
    "penalised": PenalisedFit,
    "quantile": QuantileFit,
    "segmented": SegmentedFit,
    "selected": SelectedFit,
}


def public(result: Result | Results) -> Any:
    """The object that users get for a result."""
    if isinstance(result, Results):
        return Fits(list(map(public, result.fits)))
    return CLASSES[result.estimator](result)


def of_short(fit: "ShortFit") -> Any:
    """The object that users get for a fit that has only its headline so far."""
    model = object.__new__(ConstrainedFit if fit.positive else Fit)
    vars(model)["_short"] = fit
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. It summarises, tests, predicts and updates with the same bits."""
    from sumsq.storage.model_file import read_model

    return public(read_model(path))


def _pickled(model: Immutable) -> tuple[Any, ...]:
    """A pickle holds what a model file does, and the name of `_unpickled`, which therefore must not move."""
    from sumsq.storage.model_file import document

    return _unpickled, (document(model._result),)


def _unpickled(content: Json) -> Any:
    from sumsq.storage.model_file import restore

    return public(restore(content))


for kind in (*CLASSES.values(), Fits):
    copyreg.pickle(kind, _pickled)
