"""The table of coefficients, for every estimator that has a covariance."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sumsq.columns import Floats
from sumsq.exact import Exact, nearest_root
from sumsq.inference.distributions import t_critical, t_tail
from sumsq.inference.vcov.covariance import Covariance


class Tested(ABC):
    """The p-values and intervals of estimates that have errors and t. What is undefined is NaN."""

    estimates: Floats

    @property
    @abstractmethod
    def errors(self) -> Floats: ...

    @property
    @abstractmethod
    def t(self) -> Floats: ...

    @property
    @abstractmethod
    def df(self) -> Floats | float: ...

    @cached_property
    def p(self) -> Floats:
        return np.asarray(t_tail(self.t, self.df))

    def intervals(self, level: float) -> Floats:
        """A row for each column: the low and the high end."""
        with np.errstate(over="ignore"):
            half = t_critical(level, self.df) * self.errors
            return np.column_stack([self.estimates - half, self.estimates + half])


@dataclass(frozen=True, eq=False)
class Coefficients(Tested):
    """Estimates with their errors, t, p and intervals, from a covariance."""

    beta: Exact
    estimates: Floats  # `beta` rounded, with NaN for an aliased column
    covariance: Covariance
    is_perfect: Callable[[], bool]  # whether the fit is, which leaves no noise to test against

    def _by_column(self, values: Mapping[int, float]) -> Floats:
        return np.array([values.get(j, math.nan) for j in range(len(self.estimates))])

    @cached_property
    def errors(self) -> Floats:
        return self._by_column({j: nearest_root(*ratio) for j, ratio in self.covariance.variances.items()})

    @cached_property
    def t(self) -> Floats:
        b, unit = self.beta.numerators.tolist(), self.beta.denominator
        variances = {} if self.is_perfect() else self.covariance.variances
        return self._by_column(
            {
                j: nearest_root(b[j] ** 2 * below, unit**2 * above) * (-1 if b[j] < 0 else 1)
                for j, (above, below) in variances.items()
            }
        )

    @cached_property
    def df(self) -> Floats | float:
        """The degrees of freedom of each t, or the one count that all share."""
        covariance = self.covariance
        by_term = dict(zip(covariance.bread.estimable, covariance.term_df, strict=False))
        return self._by_column(by_term) if by_term else covariance.df

    def columns(self, level: float) -> dict[str, Floats]:
        """The columns that `tidy` has after the estimate."""
        low, high = self.intervals(level).T
        columns = {
            "std_error": self.errors,
            "statistic": self.t,
            "p_value": self.p,
            "conf_low": low,
            "conf_high": high,
        }
        return columns | {"df": self.df} if isinstance(self.df, np.ndarray) else columns
