"""The options that the fitting functions share, written once and yet shown in each one's signature."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from sumsq.regression.options import ModelOptions, Options

Function = TypeVar("Function", bound=Callable[..., Any])
SHARED = [
    inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=Options._field_defaults[name], annotation=kind
    )
    for name, kind in ModelOptions.__annotations__.items()
]


def takes_model_options(function: Function) -> Function:
    """Spell out `**options: Unpack[ModelOptions]` in a signature, for `help()` and completion."""
    signature = inspect.signature(function)
    *own_parameters, _ = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=[*own_parameters, *SHARED])
    return function


def options_of(function: str, formula: str | None, data: Any, given: ModelOptions, by: Any = None) -> Options:
    """Make the record of a call to the function of that name. An unknown keyword is a TypeError, as usual."""
    for name in given.keys() - ModelOptions.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
    return Options(formula, data, **given, by=by)
