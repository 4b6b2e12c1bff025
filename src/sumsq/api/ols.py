"""Least squares: `ols`."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast, overload

from sumsq.api.fit import Fit
from sumsq.api.model import of_short, public
from sumsq.estimators import ols as least_squares
from sumsq.estimators import responses, short
from sumsq.estimators.ols import LeastSquares
from sumsq.inference.vcov import choose
from sumsq.messages import SumsqError
from sumsq.passes import first_pass
from sumsq.regression.inputs import prepare, rows_to_fit
from sumsq.regression.known_errors import KnownErrors

if TYPE_CHECKING:
    from sumsq.api.constrained import ConstrainedFit


@overload
def ols(
    formula: str | None = None,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    intercept: bool = True,
    weights: Any = None,
    sigma: Any = None,
    sigma_scale: str | None = None,
    freq: Any = None,
    subset: Any = None,
    time: Any = None,
    panel: Any = None,
    vcov: str | None = None,
    lags: int | None = None,
    cluster: Any = None,
    subject_to: None = None,
    one_pass: bool = False,
    scheduler: Any = None,
) -> Fit: ...
@overload
def ols(
    formula: str | None = None,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    intercept: bool = True,
    weights: Any = None,
    sigma: Any = None,
    sigma_scale: str | None = None,
    freq: Any = None,
    subset: Any = None,
    time: Any = None,
    panel: Any = None,
    vcov: str | None = None,
    lags: int | None = None,
    cluster: Any = None,
    subject_to: str | Sequence[str],
    one_pass: bool = False,
    scheduler: Any = None,
) -> "ConstrainedFit": ...
def ols(
    formula: str | None = None,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    intercept: bool = True,
    weights: Any = None,
    sigma: Any = None,
    sigma_scale: str | None = None,
    freq: Any = None,
    subset: Any = None,
    time: Any = None,
    panel: Any = None,
    vcov: str | None = None,
    lags: int | None = None,
    cluster: Any = None,
    subject_to: str | Sequence[str] | None = None,
    one_pass: bool = False,
    scheduler: Any = None,
) -> "Fit | ConstrainedFit":
    """Minimise Σ w·(y − Xβ)², from exact sums: R's lm.

    Give a formula and data, or `x` and `y`: as arrays, or as names of columns of `data`. `data` is a path, a
    glob, a list of paths, a frame, a dict of columns or an iterable of batches.

    `weights` are inverse variances and `freq` counts rows. `vcov` is "classical", "HC0" to "HC3", or "HAC"
    with `lags`; `cluster` is one column or two, and takes "CR2" or "CR3" for few clusters. Weights and
    clusters are names or arrays, and weights may be an expression, like "1/x^2". `subset` is a condition,
    like 'age >= 25 & state != "CA"', or a truth value for each row. `one_pass` gives up what needs
    residuals. `scheduler` is a Dask scheduler's address, for a list of files.

    "y ~ x | p ~ z" instruments p by z, and "y ~ x | firm | p ~ z" absorbs an effect too. The result is then
    an `InstrumentedFit`, by two-stage least squares.

    `time` is a column of numbers or dates, and `panel` one of units, such as firms. The rows may then come in
    any order. `lag`, `lead` and `diff` in the formula go by those, and so do "HAC" and Driscoll and Kraay's
    "DK".

    With several responses, as in "cbind(y1, y2) ~ x", the result holds a fit for each: `fits["y1"]`.

    `sigma` holds known measurement errors, as standard deviations: a column, an expression, an array or a
    number. They set the weights, and the covariance is then not scaled by the residuals. Under a response
    such as log(y), `sigma_scale` says whether they are the errors of y ("original") or of log(y) ("model").

    `subject_to` holds linear relations in term names, like ["a >= 0", "a + b = 1"]; ". >= 0" is non-negative
    least squares. The result is then a `ConstrainedFit`.

    >>> ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 8, 9]}).coef["x"]
    2.1
    """
    if all(map(operator.is_, _options(locals()), _DEFAULTS)):
        positive = isinstance(subject_to, str) and subject_to == short.NON_NEGATIVE
        given = short.Arrays(x, y, intercept, weights, positive)
        if (positive or subject_to is None) and (figures := short.settled(given)):
            return cast(Fit, of_short(short.ShortFit(figures, short.staged, given)))
    known = None
    if sigma is not None or sigma_scale is not None:
        known = KnownErrors(sigma, sigma_scale).checked(
            weights=weights, vcov=vcov, cluster=cluster, subject_to=subject_to
        )
        vcov = "known"
    design, source = prepare(
        formula,
        data,
        x=x,
        y=y,
        intercept=intercept,
        weights=weights,
        known=known,
        freq=freq,
        cluster=cluster,
        subset=subset,
        time=time,
        panel=panel,
        one_pass=one_pass,
        scheduler=scheduler,
        several=True,
        ordered=not one_pass and subject_to is None,
        instruments=subject_to is None,
    )
    choice = choose(vcov, lags, design.roles)
    if one_pass and choice.needs_rows:
        raise SumsqError.of("options.robust_one_pass")
    least_squares.check_rows(choice, source)
    if subject_to is not None:
        from sumsq.estimators import constrained
    constraints = [] if subject_to is None else constrained.texts_of(subject_to)
    if constraints and choice.kind != "classical":
        raise SumsqError.of("options.robust_constrained")
    if design.endogenous:
        from sumsq.estimators import instrumented

        instrumented.check(design, choice)
    rows, kept = rows_to_fit(design, source, one_pass)
    if constraints:
        found = responses.solved(
            first_pass(rows), kept, lambda problem, own: constrained.fit(problem, own, constraints)
        )
    else:
        found = responses.least_squares(first_pass(rows), kept, choice)
    return Fit(found) if type(found) is LeastSquares else cast("ConstrainedFit", public(found))


# Any argument that a short fit does not know of rules it out, unless it is left at its default.
_OTHERS = {"formula": None, "data": None, **(ols.__kwdefaults__ or {})}
_KNOWN = ("x", "y", "intercept", "weights", "subject_to")
_options = operator.itemgetter(*(name for name in _OTHERS if name not in _KNOWN))
_DEFAULTS = _options(_OTHERS)

wrap = Fit
