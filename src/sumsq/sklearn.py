"""A drop-in for scikit-learn's LinearRegression, from exact sums, with standard errors and the summary."""

from collections.abc import Container, Sequence
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, Self, cast

import numpy as np

from sumsq.api.model import of_short, public
from sumsq.estimators.constrained import Constrained
from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Result
from sumsq.messages import Message, SumsqError, listed, warn
from sumsq.regression.options import Options
from sumsq.solve.routes import share_an_inverse

try:
    from sklearn import linear_model
    from sklearn.utils import _safe_indexing
    from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ImportError(str(Message("adapters.no_sklearn"))) from error

from sumsq.columns import Floats, Mask, Monomial, Rows
from sumsq.estimators import short
from sumsq.exact import Exact, root_scale, rounded
from sumsq.exact.balls import Balls
from sumsq.inference.prediction import Predictor
from sumsq.regression.inputs import formula_of
from sumsq.regression.new_data import new_rows
from sumsq.solve import orthogonalize
from sumsq.solve.normal.responses import Responses, as_floats
from sumsq.sources.in_memory.matrix import is_matrix, numbered

SPARSE = ("csr", "csc", "coo")
CANCELLING = 10**6  # the squared size of a term, beside the spread of y, that costs three digits


class LinearRegression(linear_model.LinearRegression):  # type: ignore[misc]
    """Least squares, with scikit-learn's parameters and attributes.

    `copy_X`, `tol` and `n_jobs` are accepted and have no effect: X is never changed, and rank is decided by
    the data's own rounding. Where columns are collinear, `coef_` is the solution of least norm.

    Beyond scikit-learn's, a fitted estimator has `coef_se_` and `intercept_se_`, the classical standard
    errors in the shapes of `coef_` and `intercept_`; `fits_`, a sumsq model for each target; and `summary`.

    >>> LinearRegression().fit([[1], [2], [3], [4]], [3, 5, 8, 9]).coef_
    array([2.1])
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target. `sample_weight` counts as inverse variances in the standard errors."""
        for name in ("fit_intercept", "positive"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise SumsqError.of("adapters.not_boolean", name=name, value=repr(value))
        X, y, sample_weight = unmasked(X, y, sample_weight)
        plain = is_plain(X, y)
        X, y = validate_data(
            self, X, y, skip_check_array=plain, accept_sparse=SPARSE, y_numeric=True, multi_output=True
        )
        if sample_weight is not None:
            weights = np.full(X.shape[0], sample_weight) if np.isscalar(sample_weight) else sample_weight
            sample_weight = check_array(
                weights, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
            )
        X, targets = dense(X), dense(y).reshape(X.shape[0], -1)
        figures = self._short(X, targets, sample_weight) or self._staged(X, targets, sample_weight)
        self._cancelling = np.flatnonzero(figures.may_cancel).tolist()
        self.coef_, self.intercept_ = self._split(figures.coefficients.T, y.ndim)
        self.coef_se_, self.intercept_se_ = self._split(figures.errors.T, y.ndim)
        return self

    def _short(self, X: Any, targets: Any, weights: Any) -> "Figures | None":
        """The short fit, or None unless one target on a few unnamed columns settles at once."""
        if targets.shape[1] > 1 or hasattr(self, "feature_names_in_"):
            return None
        given = short.Arrays(X, targets[:, 0], self.fit_intercept, weights, self.positive)
        if (figures := short.settled(given)) is None:
            return None
        fit, gram = short.ShortFit(figures, staged, given), figures.gram()
        self.rank_, self.singular_ = X.shape[1], singular_values(gram, self.fit_intercept)
        self.fits_: Sequence[Any] = [of_short(fit)]
        with np.errstate(all="ignore"):
            safe = 2 * (fit.estimates**2 * gram.diagonal()[:-1].floats()).max() < CANCELLING * float(fit.sse)
        spreads = np.full(len(fit.names), np.nan) if self.positive else fit.errors
        return Figures(fit.estimates[:, None], spreads[:, None], np.ones(1, bool), np.array([not safe]))

    def _staged(self, X: Any, targets: Any, sample_weight: Any) -> "Figures":
        """Fit every target through all the stages, with one shared inverse where that is quicker."""
        together = not self.positive and share_an_inverse(len(X), X.shape[1], targets.shape[1])
        if together:  # most of `fits_` are made on demand, and the caller's arrays may change before that
            X, targets, sample_weight = X.copy(), targets.copy(), copy(sample_weight)
        fits = TargetFits(self._columns(X), targets, sample_weight, self.fit_intercept, self.positive)
        first, start = fits.result(0), int(self.fit_intercept)
        solution = first.scores.solution if isinstance(first, LeastSquares) else first.restricted.solution
        self.rank_ = len(solution.estimable) - start
        self.singular_ = singular_values(first.problem.gram, self.fit_intercept)[: min(X.shape)]

        figures = Figures.unknown(len(first.estimates), len(fits))
        if together and isinstance(first, LeastSquares):
            figures = at_once(first, X, targets, sample_weight) or figures
        for j in np.flatnonzero(~figures.known).tolist():
            fit = fits.result(j)
            figures.coefficients[:, j], figures.errors[:, j] = shortest(fit, fit.beta).floats(), errors(fit)
        self.fits_ = fits if together else list(fits)
        return figures

    def _columns(self, X: Any) -> dict[str, Any]:
        names = getattr(self, "feature_names_in_", numbered(X.shape[1]))
        return dict(zip(names, dense(X).T, strict=True))

    def _split(self, values: Floats, dimensions: int) -> tuple[Any, Any]:
        """The slopes' values and the intercept's, in scikit-learn's shapes."""
        array = np.array(values if dimensions > 1 else values[0], order="C")
        return (array[..., 1:].copy(), array.T[0]) if self.fit_intercept else (array, 0.0)

    def predict(self, X: Any) -> Floats:
        """X·coef_ + intercept_. Where its terms cancel, as timestamps' do, it takes the unrounded ones."""
        check_is_fitted(self)
        masked = np.ma.getmaskarray(X).any(axis=-1) if np.ma.is_masked(X) else slice(0)
        X = validate_data(self, X, accept_sparse=SPARSE, reset=False)
        values: Floats = X @ self.coef_.T + self.intercept_
        columns, slopes = values.reshape(len(values), -1).T, np.atleast_2d(self.coef_)
        intercepts = np.broadcast_to(self.intercept_, len(slopes))
        fits = getattr(self, "fits_", ())
        for j in getattr(self, "_cancelling", range(len(fits))):
            if j < len(slopes) and cancels(fit := fits[j]._result):
                beta, column, b, a = shortest(fit, fit.beta), columns[j], slopes[j], intercepts[j]
                if np.array_equal(beta.floats(), np.append([a] * self.fit_intercept, b)):  # not set by hand
                    predictor = Predictor(fit.problem, beta, {})
                    rows = new_rows(fit.problem.statistics, self._columns(X), fit.offered)
                    parts = (predictor.values(batch) for batch in rows.scan(lambda frame: frame.rows))
                    column[:] = np.concatenate(list(parts))
        values[masked] = np.nan
        return values

    def summary(self, level: float = 0.95) -> str:
        """sumsq's summary of each target."""
        check_is_fitted(self)
        return "\n\n".join(fit.summary(level) for fit in self.fits_)


@dataclass(eq=False)
class TargetFits(Sequence[Any]):
    """A sumsq model for each target, made on demand. It pickles as their list, without the rows."""

    columns: dict[str, Any] = field(repr=False)
    targets: Any = field(repr=False)
    weights: Any = field(repr=False)
    intercept: bool
    positive: bool
    made: dict[int, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return int(self.targets.shape[1])

    def __getitem__(self, index: Any) -> Any:
        j = range(len(self))[index]
        if isinstance(j, range):
            return [self[at] for at in j]
        if j not in self.made:
            self.made[j] = public(self._fitted(self.targets[:, j]))
        return self.made[j]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def result(self, j: int) -> LeastSquares | Constrained:
        return cast(LeastSquares | Constrained, self[j]._result)

    def _fitted(self, target: Any) -> Result:
        """As `sumsq.ols`, without its warnings: collinear columns and zero weights are routine here."""
        response, weights = _unused("y", self.columns), _unused("(weights)", self.columns)
        columns = {**self.columns, response: target}
        if self.weights is not None:
            columns[weights] = self.weights
        formula = formula_of(response, list(self.columns), self.intercept)
        options = Options(formula, columns, weights=None if self.weights is None else weights)
        return short.quietly(options, self.positive)


def _unused(name: str, taken: Container[str]) -> str:
    """`name`, with underscores added until no column has it."""
    return _unused(f"{name}_", taken) if name in taken else name


def staged(given: short.Arrays) -> LeastSquares | Constrained:
    """The whole result of a short fit."""
    columns = dict(zip(numbered(given.x.shape[1]), given.x.T, strict=True))
    return TargetFits(columns, given.y[:, None], given.weights, given.intercept, given.positive).result(0)


class Figures(NamedTuple):
    """A column for each target."""

    coefficients: Floats
    errors: Floats
    known: Mask
    may_cancel: Mask

    @classmethod
    def unknown(cls, terms: int, targets: int) -> "Figures":
        coefficients, errors = np.empty((2, terms, targets))
        return cls(coefficients, errors, np.zeros(targets, bool), np.ones(targets, bool))


def at_once(first: LeastSquares, X: Any, targets: Any, weights: Floats | None) -> Figures | None:
    """All targets by way of the first one's factors. Returns None if float64 does not hold the data."""
    columns, values, problem = as_floats(X), as_floats(targets), first.problem
    if columns is None or values is None:
        return None
    named = {f"x{j}": column for j, column in enumerate(columns.T)}
    monomials: list[Monomial] = [*([()] if first.design.intercept else []), *((name,) for name in named)]
    rows = Rows(len(values), {}, {}).with_columns(
        named if weights is None else named | {"w": weights.ravel()}
    )
    defined, diagonal = ~np.isnan(errors(first)), problem.gram.diagonal()[:-1, None].floats()

    def figures(responses: Responses) -> dict[str, Balls]:
        variances = Balls.of_exact(responses.inverse.diagonal()[defined, None])
        tss = responses.squares
        if first.design.intercept:
            tss -= responses.moments[0] * responses.moments[0] * Balls.of_fraction(1 / problem.weight)
        safe = 2 * (responses.beta.high**2 * diagonal).max(axis=0) < CANCELLING * (tss.high - tss.radius)
        return {
            "beta": responses.times(shortest(first, responses.inverse)) if first.aliases else responses.beta,
            "errors": (variances * responses.variance(max(first.scores.df, 1))).root(),
            "safe": Balls.of(np.where(safe, 1.0, 0.0)),
        }

    weight = () if weights is None else ("w",)
    by_name, known = Responses(first.scores.solution, rows, monomials, weight, values).settle(figures)
    spreads = np.full(by_name["beta"].shape, np.nan)
    spreads[defined] = by_name["errors"]
    return Figures(by_name["beta"], spreads, known, by_name["safe"] == 0)


def unmasked(*arrays: Any) -> tuple[Any, ...]:
    """The rows in which nothing is masked. scikit-learn's checks would uncover the masked values."""
    masks: list[Any] = [
        np.ma.getmaskarray(array).reshape(len(array), -1).any(axis=1)
        for array in arrays
        if np.ma.is_masked(array)
    ]
    if not masks:
        return arrays
    check_consistent_length(*(array for array in arrays if not np.isscalar(array)))
    kept = np.flatnonzero(~np.any(masks, axis=0))
    names = [
        name
        for name, array in zip(("X", "y", "sample_weight"), arrays, strict=True)
        if np.ma.is_masked(array)
    ]
    warn(Message("notes.warning.missing", count=len(masks[0]) - len(kept), columns=listed(names)))
    return tuple(
        array if array is None or np.isscalar(array) else _safe_indexing(array, kept) for array in arrays
    )


def is_plain(X: Any, y: Any) -> bool:
    """Whether scikit-learn's checks, which take as long as a small fit, would return these as they are."""
    if not (is_matrix(X) and type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "iuf"):
        return False
    return 0 < X.size < 1 << 20 and bool(np.isfinite(X).all() and np.isfinite(y).all())


def dense(values: Any) -> Any:
    array = values.toarray() if hasattr(values, "toarray") else values
    return array if array.dtype.kind in "iuf" else array.astype(np.float64)


def cancels(fit: LeastSquares | Constrained) -> bool:
    """Whether some term is so much larger than the spread of y that float64 would lose three digits."""
    sizes = (fit.beta * fit.beta * fit.problem.gram.diagonal()[:-1]).fractions()
    return max(sizes) > CANCELLING * fit.problem.tss


def shortest(fit: LeastSquares | Constrained, beta: Exact) -> Exact:
    """Of the coefficients that fit as `beta` does, column by column, those whose slopes have least norm."""
    if not fit.aliases or isinstance(fit, Constrained):
        return beta
    start = int(fit.design.intercept)
    relations = Exact.hstack(*(alias.relation for alias in fit.aliases.values()))
    directions = relations @ orthogonalize(relations[start:].T @ relations[start:]).r_inverse
    return beta - directions @ (directions[start:].T @ beta[start:])


def errors(fit: LeastSquares | Constrained) -> Floats:
    """The standard errors. They are NaN under `positive`, and for every term that takes part in an alias."""
    if isinstance(fit, Constrained):
        return np.full(len(fit.estimates), np.nan)
    errors = fit.coefficients.errors.copy()
    errors[[j for alias in fit.aliases.values() for j in alias.partners]] = np.nan
    return errors


def singular_values(full_gram: Exact, intercept: bool) -> Floats:
    """The singular values of the centred and weighted X.

    They come from its Gram matrix, so are good to 1e-8 of the largest.
    """
    gram, denominator = full_gram.numerators[:-1, :-1], full_gram.denominator
    if intercept:
        gram, denominator = gram[1:, 1:] * gram[0, 0] - gram[1:, :1] * gram[0, 1:], denominator * gram[0, 0]
    unit = root_scale(Fraction(max(gram.diagonal()), denominator))
    squares = np.linalg.eigvalsh(Exact(gram * unit.denominator**2, denominator * unit.numerator**2).floats())[
        ::-1
    ]
    return np.asarray(np.sqrt(np.maximum(squares, 0)) * rounded(unit))
