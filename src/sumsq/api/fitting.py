"""The functions that fit one model. Each names its objective, and all go through `estimators.pipeline`.

An estimator's module is imported on use, so that a plain fit starts quickly.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Unpack, cast, overload

import numpy as np

from sumsq.api.chosen import DemingFit, SegmentedFit, SelectedFit
from sumsq.api.fit import Fit
from sumsq.api.model import of_short, public
from sumsq.api.objectives import ConstrainedFit, DescentFit, HuberFit, PenalisedFit, QuantileFit
from sumsq.api.several import Fits
from sumsq.api.signatures import options_of, takes_model_options
from sumsq.api.tables import texts_in
from sumsq.columns import Floats
from sumsq.estimators import short
from sumsq.estimators.pipeline import fit
from sumsq.estimators.settings import least_squares, numbers
from sumsq.messages import Message, SumsqError, quoted
from sumsq.regression.options import ModelOptions, Options


@overload
def ols(
    formula: str | None = None, data: Any = None, *, subject_to: None = None, **options: Unpack[ModelOptions]
) -> Fit: ...
@overload
def ols(
    formula: str | None = None,
    data: Any = None,
    *,
    subject_to: str | Sequence[str],
    **options: Unpack[ModelOptions],
) -> ConstrainedFit: ...
@takes_model_options
def ols(
    formula: str | None = None,
    data: Any = None,
    *,
    subject_to: str | Sequence[str] | None = None,
    **options: Unpack[ModelOptions],
) -> Fit | ConstrainedFit:
    """Minimise Σ w·(y − Xβ)², from exact sums: R's lm.

    Give a formula and data, or `x` and `y`: as arrays, or as names of columns of `data`. `data` is a path, a
    glob, a list of paths, a frame, a dict of columns or an iterable of batches.

    `weights` are inverse variances and `freq` counts rows. `vcov` is "classical", "HC0" to "HC3", or "HAC"
    with `lags`. `cluster` is one column, several, or a combination like "state^year", and takes "CR2" or
    "CR3" for few clusters. Weights and clusters are names or arrays, and weights may be an expression, like
    "1/x^2". `subset` is a condition, like 'age >= 25 & state != "CA"', or a truth value for each row.
    `one_pass` gives up what needs residuals. `scheduler` is a Dask scheduler's address, for a list of files.

    "y ~ x | p ~ z" instruments p by z, and "y ~ x | firm | p ~ z" absorbs an effect too. The result is then
    an `InstrumentedFit`, by two-stage least squares.

    `time` is a column of numbers or dates, and `panel` one of units, such as firms. The rows may then come in
    any order. `lag`, `lead` and `diff` in the formula go by those, and so do "HAC" and Driscoll and Kraay's
    "DK".

    With several responses, as in "cbind(y1, y2) ~ x", the result holds a fit for each: `fits["y1"]`.

    `sigma` holds known measurement errors, as standard deviations: a column, an expression, an array or a
    number. They set the weights, and the covariance is then not scaled by the residuals, unless `vcov` or
    `cluster` is given. Under a response such as log(y), `sigma_scale` says whether they are the errors of y
    ("original") or of log(y) ("model").

    `subject_to` holds linear relations in term names, like ["a >= 0", "a + b = 1"]; ". >= 0" is non-negative
    least squares. The result is then a `ConstrainedFit`.

    >>> ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 8, 9]}).coef["x"]
    2.1
    """
    if formula is None and data is None and (quick := short.attempt(options, subject_to)):
        return cast(Fit, of_short(quick))
    return cast(Fit, public(fit(least_squares(subject_to), options_of("ols", formula, data, options))))


@overload
def quantile(
    formula: str | None = None, data: Any = None, q: float = 0.5, **options: Unpack[ModelOptions]
) -> QuantileFit: ...
@overload
def quantile(
    formula: str | None, data: Any, q: Sequence[float] | Floats, **options: Unpack[ModelOptions]
) -> Fits[QuantileFit]: ...
@overload
def quantile(
    formula: str | None = None,
    data: Any = None,
    *,
    q: Sequence[float] | Floats,
    **options: Unpack[ModelOptions],
) -> Fits[QuantileFit]: ...
@takes_model_options
def quantile(
    formula: str | None = None,
    data: Any = None,
    q: float | Sequence[float] | Floats = 0.5,
    **options: Unpack[ModelOptions],
) -> QuantileFit | Fits[QuantileFit]:
    """Minimise Σ w·ρ_q(y − Xβ), where ρ_q(e) is q·e above the fit and (q − 1)·e below it: R's rq.

    The data and the other options are those of `sumsq.ols`. The default, the median, minimises MAE, and `q`
    may be several. Unless `vcov` or `cluster` says otherwise, the standard errors are Powell's kernel
    sandwich. The model's columns are held in memory, up to 200 million numbers.

    >>> quantile("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [3, 5, 7, 9, 1000]}).coef["x"]
    2.0
    """
    from sumsq.estimators.quantile.result import CheckLoss

    loss = CheckLoss(tuple(numbers("q", q, Message("options.quantile"), 0, 1)), is_listed=bool(np.ndim(q)))
    return cast(QuantileFit, public(fit(loss, options_of("quantile", formula, data, options))))


@takes_model_options
def huber(
    formula: str | None = None, data: Any = None, *, k: float = 1.345, **options: Unpack[ModelOptions]
) -> HuberFit:
    """Least squares in which a row beyond k scales from the fit counts for less: MASS's rlm.

    The data and the other options are those of `sumsq.ols`. The default `k` is 95% as efficient as least
    squares under normal errors. The rows are read again for each new set of weights, so memory does not grow
    with them.

    >>> round(huber("y ~ x", {"x": range(9), "y": [1, 3, 5, 7, 90, 11, 13, 15, 17]}).coef["x"], 9)
    2.0
    """
    from sumsq.estimators.huber import HuberLoss

    if isinstance(k, bool) or not isinstance(k, Real) or not 0 < k < math.inf:
        raise SumsqError.of("fit.huber_k", value=quoted(str(k)))
    return cast(HuberFit, public(fit(HuberLoss(float(k)), options_of("huber", formula, data, options))))


@takes_model_options
def ridge(
    formula: str | None = None,
    data: Any = None,
    *,
    alpha: Any = None,
    standardize: bool = True,
    folds: int | None = None,
    seed: int | None = None,
    rule: str | None = None,
    keep: str | Sequence[str] = (),
    **options: Unpack[ModelOptions],
) -> PenalisedFit:
    """Minimise SSE/(2n) + alpha/2·‖b‖², from exact sums in one pass. The options are those of `elastic_net`.

    With no `alpha`, cross-validation chooses it.

    >>> ridge("y ~ x", {"x": [-1, 1, -1, 1], "y": [1, 5, 3, 7]}, alpha=1).coef["x"]
    1.0
    """
    return _penalised(
        options_of("ridge", formula, data, options), alpha, 0.0, standardize, folds, seed, rule, keep
    )


@takes_model_options
def lasso(
    formula: str | None = None,
    data: Any = None,
    *,
    alpha: Any = None,
    standardize: bool = True,
    folds: int | None = None,
    seed: int | None = None,
    rule: str | None = None,
    keep: str | Sequence[str] = (),
    **options: Unpack[ModelOptions],
) -> PenalisedFit:
    """Minimise SSE/(2n) + alpha·‖b‖₁, from exact sums in one pass. The options are those of `elastic_net`.

    With no `alpha`, cross-validation chooses it.

    >>> lasso("y ~ x", {"x": [-1, 1, -1, 1], "y": [1, 5, 3, 7]}, alpha=0.5).coef["x"]
    1.5
    """
    return _penalised(
        options_of("lasso", formula, data, options), alpha, 1.0, standardize, folds, seed, rule, keep
    )


@takes_model_options
def elastic_net(
    formula: str | None = None,
    data: Any = None,
    *,
    alpha: Any = None,
    l1_ratio: float = 0.5,
    standardize: bool = True,
    folds: int | None = None,
    seed: int | None = None,
    rule: str | None = None,
    keep: str | Sequence[str] = (),
    **options: Unpack[ModelOptions],
) -> PenalisedFit:
    """Minimise SSE/(2n) + alpha·(l1_ratio·‖b‖₁ + (1 − l1_ratio)/2·‖b‖²), from exact sums in one pass.

    The data and the other options are those of `sumsq.ols`. With weights, n is their total. The intercept is
    free. The penalty is on the coefficients of standardised terms unless `standardize=False`; they are
    reported in the data's units, and have no standard errors.

    With no `alpha`, or with several to choose from, it is the one with the least error in a cross-validation
    of so many `folds` (5), which `seed` (0) deals. rule="1se" takes the largest whose error is within one
    standard error of that. The terms in `keep` are not penalised.

    >>> elastic_net("y ~ x", {"x": [-1, 1, -1, 1], "y": [1, 5, 3, 7]}, alpha=2).coef["x"]
    0.5
    """
    return _penalised(
        options_of("elastic_net", formula, data, options),
        alpha,
        l1_ratio,
        standardize,
        folds,
        seed,
        rule,
        keep,
    )


def _penalised(
    options: Options,
    alpha: Any,
    l1_ratio: float,
    standardize: bool,
    folds: int | None,
    seed: int | None,
    rule: str | None,
    keep: Any,
) -> PenalisedFit:
    from sumsq.estimators.penalised.result import PenalisedSquares

    objective = PenalisedSquares.of(
        alpha, l1_ratio, standardize, folds, seed, rule, texts_in([() if keep is None else keep])
    )
    return cast(PenalisedFit, public(fit(objective, options)))


@takes_model_options
def gradient_descent(
    formula: str | None = None,
    data: Any = None,
    *,
    learning_rate: float | None = None,
    accelerate: bool = True,
    standardize: bool = True,
    start: Any = None,
    max_steps: int = 100_000,
    tolerance: float = 1e-10,
    diverge: bool = False,
    **options: Unpack[ModelOptions],
) -> DescentFit:
    """Minimise MSE by steps of β ← β − learning_rate·∇MSE. The rows are read once, whatever the steps.

    The data is given as for `ols`. `accelerate=False` takes plain steps, with no momentum, and
    `standardize=False` takes them on the columns as they are. `start` holds coefficients, by name or in
    order; the default is zeros. The steps end once each coefficient is within a relative `tolerance` of
    the least-squares one, or else at `max_steps`, with a warning and `converged=False`. A rate that
    would diverge is refused, unless `diverge=True` asks to see that happen.

    >>> fit = gradient_descent("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 8, 9]})
    >>> round(fit.coef["x"], 8), fit.converged
    (2.1, True)
    """
    from sumsq.estimators.descent import GradientDescent

    steps = GradientDescent(learning_rate, accelerate, standardize, start, max_steps, tolerance, diverge)
    return cast(DescentFit, public(fit(steps, options_of("gradient_descent", formula, data, options))))


@takes_model_options
def select(
    formula: str | None = None,
    data: Any = None,
    *,
    method: str = "best",
    by: str = "bic",
    keep: str | Sequence[str] = (),
    enter: float | None = None,
    remove: float | None = None,
    **options: Unpack[ModelOptions],
) -> SelectedFit:
    """Least squares on those of a formula's terms that a search chooses, from one pass: R's step and leaps.

    The data and the other options are those of `sumsq.ols`. `method` is "best", which tries every subset of
    up to 25 terms, or "forward", "backward" or "stepwise". It goes `by` "bic", "aic" or "p", with the
    p-values to `enter` (0.05) and to `remove` (0.1). The terms in `keep` stay. A category goes in or out
    whole, and an interaction needs its margins. The p-values of the result flatter the chosen terms.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "z": [1, 0, 0, 1, 1, 0], "y": [3, 5, 8, 9, 12, 13]}
    >>> select("y ~ x + z", rows).formula
    'y ~ x'
    """
    from sumsq.estimators.selection import Selection

    given = options_of("select", formula, data, options)
    search = Selection.of(method, by, texts_in([() if keep is None else keep]), enter, remove)
    return cast(SelectedFit, public(fit(search, given)))


@takes_model_options
def deming(
    formula: str | None = None,
    data: Any = None,
    *,
    ratio: float | None = None,
    sigma_x: Any = None,
    sigma_y: Any = None,
    **options: Unpack[ModelOptions],
) -> DemingFit:
    """A line whose x has measurement errors too, under which least squares gives too flat a slope.

    `ratio` (1) is the variance of y's errors over that of x's. For errors that are known row by row, give
    their standard deviations as `sigma_x` and `sigma_y`: each a column, an expression, an array or a number.
    That is York's line, with unscaled errors and χ². The data is given as for `ols`.

    >>> deming("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [1, 2, 4, 3, 5, 6]}).slope
    1.0
    """
    from sumsq.estimators.deming import asked_for

    return cast(
        DemingFit,
        public(fit(*asked_for(options_of("deming", formula, data, options), ratio, sigma_x, sigma_y))),
    )


@takes_model_options
def segmented(
    formula: str | None = None,
    data: Any = None,
    *,
    along: str | None = None,
    breaks: int = 1,
    **options: Unpack[ModelOptions],
) -> SegmentedFit:
    """Least squares in which the slope `along` one term changes at one or two estimated `breaks`.

    The data and the other options are those of `sumsq.ols`. The pieces join, and the breaks are sought over
    the whole range. `along` may be left out where one term is a number.

    >>> segmented("y ~ x", {"x": range(8), "y": [0, 1, 2, 3, 5, 8, 11, 14]}).formula
    'y ~ x + pmax(x - 3.5, 0)'
    """
    from sumsq.estimators.segmented import Hinged

    return cast(
        SegmentedFit, public(fit(Hinged(along, breaks), options_of("segmented", formula, data, options)))
    )
