"""The options that every estimator shares: as a call gives them, and as one record."""

from typing import Any, NamedTuple, TypedDict


class ModelOptions(TypedDict, total=False):
    """The keywords that a fitting function takes beside its own. `sumsq.ols` documents them."""

    x: Any
    y: Any
    intercept: bool
    weights: Any
    sigma: Any
    sigma_scale: str | None
    freq: Any
    subset: Any
    time: Any
    panel: Any
    vcov: str | None
    lags: int | None
    cluster: Any
    one_pass: bool
    scheduler: Any


class Options(NamedTuple):
    """All that a call says of its model and its rows, whatever the estimator. Nothing is checked yet."""

    formula: str | None = None
    data: Any = None
    x: Any = None
    y: Any = None
    intercept: bool = True
    weights: Any = None
    sigma: Any = None
    sigma_scale: str | None = None
    freq: Any = None
    subset: Any = None
    time: Any = None
    panel: Any = None
    vcov: str | None = None
    lags: int | None = None
    cluster: Any = None
    one_pass: bool = False
    scheduler: Any = None
    by: Any = None  # only groups and windows have this
