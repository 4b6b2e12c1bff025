"""Linear regression from exact sums: the nearest float64 to the true answer, at any size.

>>> import sumsq
>>> fit = sumsq.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 8, 9]})
>>> fit.coef["Intercept"], fit.coef["x"]
(1.0, 2.1)
"""

import importlib
from typing import TYPE_CHECKING

from sumsq import forking  # noqa: F401 - it must be watching before any fork
from sumsq.messages import SumsqError, SumsqWarning, set_language
from sumsq.version import VERSION

if TYPE_CHECKING:
    from sumsq.api.compare import compare
    from sumsq.api.fit import Fit
    from sumsq.api.fitting import (
        deming,
        elastic_net,
        gradient_descent,
        huber,
        lasso,
        ols,
        quantile,
        ridge,
        segmented,
        select,
    )
    from sumsq.api.frames import Table
    from sumsq.api.members import Model
    from sumsq.api.model import load
    from sumsq.api.plots import plot
    from sumsq.api.read import read
    from sumsq.api.subsets import by_group, rolling
    from sumsq.examples import example
    from sumsq.polynomial import polyfit

__version__ = VERSION
__all__ = [
    "Fit",
    "Model",
    "SumsqError",
    "SumsqWarning",
    "Table",
    "by_group",
    "compare",
    "deming",
    "elastic_net",
    "example",
    "gradient_descent",
    "huber",
    "lasso",
    "load",
    "ols",
    "plot",
    "polyfit",
    "quantile",
    "read",
    "ridge",
    "rolling",
    "segmented",
    "select",
    "set_language",
]

# Each name is imported on first use, so that a program pays only for what it calls.
_HOMES = {
    **dict.fromkeys(
        ("ols", "quantile", "huber", "ridge", "lasso", "elastic_net", "gradient_descent"), "api.fitting"
    ),
    **dict.fromkeys(("select", "deming", "segmented"), "api.fitting"),
    **dict.fromkeys(("by_group", "rolling"), "api.subsets"),
    "Fit": "api.fit",
    "Model": "api.members",
    "Table": "api.frames",
    "compare": "api.compare",
    "example": "examples",
    "load": "api.model",
    "plot": "api.plots",
    "polyfit": "polynomial",
    "read": "api.read",
}


if not TYPE_CHECKING:  # or a type checker would take any name for a member

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'sumsq' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(f"sumsq.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
