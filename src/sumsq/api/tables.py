"""The tables that a fit hands out: polars frames, and what maketables asks of a model."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sumsq.forking import check_polars
from sumsq.messages import Unavailable, announce

if TYPE_CHECKING:
    import polars as pl

    from sumsq.api.estimate_table import EstimateTable
    from sumsq.estimators.result import Result
    from sumsq.inference.delta import Tabulated

# maketables' names for the columns of `tidy` and of `glance`.
TOKENS = {"b": "estimate", "se": "std_error", "t": "statistic", "p": "p_value"}
TOKENS |= {"ci95l": "conf_low", "ci95u": "conf_high"}
STATISTICS = {"N": "n", "r2_within": "within_r2", "ll": "log_likelihood", "df_resid": "df_residual"}
STATISTICS |= {"fvalue": "f", "f_pvalue": "f_p_value"}


def table(columns: Mapping[str, Any]) -> "pl.DataFrame":
    """A polars frame, in which an undefined number is null."""
    check_polars()
    import polars as pl

    return pl.DataFrame(dict(columns)).fill_nan(None)


def shown(tabulated: "Tabulated") -> "EstimateTable":
    """Announce a table's warnings, and make it the frame that users get."""
    check_polars()
    from sumsq.api.estimate_table import EstimateTable

    announce(note for note in tabulated.notes if note.is_warning)
    return EstimateTable.of(tabulated)


def texts_in(given: Sequence[str | Sequence[str]]) -> list[Any]:
    """Flatten arguments that are each a text or a list of texts."""
    return [
        text
        for argument in given
        for text in (argument if isinstance(argument, list | tuple) else [argument])
    ]


class Tabulable:
    """maketables' plug-in protocol, by which a fit sits in its tables beside those of other libraries."""

    _result: "Result"

    @property
    def __maketables_coef_table__(self) -> Any:
        import pandas as pd  # maketables needs it, and sumsq does not

        columns = self._result.tidy_columns()
        by_token = {token: columns.get(name, math.nan) for token, name in TOKENS.items()}
        return pd.DataFrame(by_token, pd.Index(columns["term"], name="Coefficient"))

    def __maketables_stat__(self, key: str) -> Any:
        covariance, clusters = self._result.covariance, self._result.design.roles.cluster_names
        if key not in ("se_type", "n_clusters"):
            value = self._result.measures().get(STATISTICS.get(key, key), math.nan)
            return None if math.isnan(value) else value
        if isinstance(covariance, Unavailable):
            return None
        if key == "n_clusters":
            return next(iter(covariance.clusters), None)
        if not clusters:
            return "iid" if covariance.is_classical else covariance.kind
        return f"{covariance.kind.removeprefix('cluster')} by: {'+'.join(clusters)}".lstrip()

    @property
    def __maketables_depvar__(self) -> str:
        return self._result.design.response_name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._result.design.all_effect_names) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        covariance = self._result.covariance
        kind = None if isinstance(covariance, Unavailable) else covariance.kind
        return {"vcov_type": kind, "clustervar": list(self._result.design.roles.cluster_names) or None}
