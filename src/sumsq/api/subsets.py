"""One fit for each group of rows, or for each window of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from sumsq.api.signatures import options_of, takes_model_options
from sumsq.api.tables import titled
from sumsq.estimators.settings import least_squares
from sumsq.estimators.subsets.groups import grouped
from sumsq.estimators.subsets.tables import FitTable
from sumsq.estimators.subsets.windows import windowed
from sumsq.regression.options import ModelOptions

if TYPE_CHECKING:
    from sumsq.api.frames import Table


@takes_model_options
def by_group(
    formula: str | None = None,
    data: Any = None,
    by: Any = None,
    *,
    level: float = 0.95,
    subject_to: str | Sequence[str] | None = None,
    **options: Unpack[ModelOptions],
) -> "Table":
    """A least-squares fit for each group, with the bits that `ols` gives for its rows: nlme's lmList.

    `by` is a column, a list of columns, or an array. The rows may come in any order. The formula and the
    other options are those of `sumsq.ols`. Lags go by `time`, within `panel` or else within each group.

    The table has a row for each group and term: the group, the columns of `tidy`, then the group's `n`,
    `sse`, `sigma`, `r2` and `status`. The status is "ok", or says why an estimate or an error is null.

    >>> data = {"g": ["a", "a", "a", "b"], "x": [1, 2, 3, 1], "y": [2, 4, 7, 5]}
    >>> by_group("y ~ x", data, by="g").filter(term="x").select("g", "estimate", "status").rows()
    [('a', 2.5, 'ok'), ('b', None, 'too few rows')]
    """
    fits = grouped(least_squares(subject_to), options_of("by_group", formula, data, options, by), level)
    fits.announce()
    return as_table(fits)


@takes_model_options
def rolling(
    formula: str | None = None,
    data: Any = None,
    window: Any = None,
    *,
    by: Any = None,
    min_rows: int | None = None,
    level: float = 0.95,
    subject_to: str | Sequence[str] | None = None,
    **options: Unpack[ModelOptions],
) -> "Table":
    """A least-squares fit for the window that ends at each row, with the bits that `ols` gives for its rows.

    `window` is a count of rows, in the order of the input. With `time`, the rows may come in any order, and
    it is a span: a duration such as "30d" for dates, or a number for a numeric time. The window at time t
    then holds all the rows in (t − window, t]. "60 rows" counts rows in the order of `time`, and None reaches
    back to the start. With `by`, each group has windows of its own. The other options are those of
    `sumsq.ols`.

    A row with a missing value keeps its place in a window, and is left out of the fit. A window that is short
    of its count of rows is not listed; `min_rows` lists instead every window whose n is at least that. The
    table is that of `by_group`, with the time and `row`, the position in the input from 0, after any
    group.

    >>> data = {"x": [1, 2, 3, 4], "y": [2, 4, 7, 8]}
    >>> rolling("y ~ x", data, window=3).filter(term="x").select("row", "estimate").rows()
    [(2, 2.5), (3, 2.0)]
    """
    record = options_of("rolling", formula, data, options, by)
    fits = windowed(least_squares(subject_to), record, window, min_rows, level)
    fits.announce()
    return as_table(fits)


def as_table(fits: FitTable) -> "Table":
    kind = "windows" if fits.are_windows else "groups"
    keys = tuple(name for name in fits.by if name != "row")
    remarks, statistic = tuple(fits.notes), fits.choice.statistic_name
    return titled(kind, fits.table, level=fits.level, keys=keys, remarks=remarks, statistic=statistic)
