"""How the tables that a fit hands out are made, and what maketables asks of a model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sumsq.api.typed_columns import frame_of
from sumsq.forking import check_polars
from sumsq.messages import Message, Unavailable, announce, available

if TYPE_CHECKING:
    import polars as pl

    from sumsq.api.frames import EstimateTable, Table
    from sumsq.estimators.result import Result
    from sumsq.inference.delta import Tabulated

# maketables' names for the columns of `tidy` and of `glance`.
TOKENS = {"b": "estimate", "se": "std_error", "t": "statistic", "p": "p_value"}
TOKENS |= {"ci95l": "conf_low", "ci95u": "conf_high"}
STATISTICS = {"N": "n", "r2_within": "within_r2", "ll": "log_likelihood", "df_resid": "df_residual"}
STATISTICS |= {"fvalue": "f", "f_pvalue": "f_p_value"}


def table(
    kind: str, columns: Mapping[str, Any], clocks: Mapping[str, str | None] | None = None, **about: Any
) -> "Table":
    """A table of some kind. `about` has any more fields of `About`."""
    return titled(kind, frame_of(columns, clocks), **about)


def titled(kind: str, frame: "pl.DataFrame", **about: Any) -> "Table":
    """As `table`, from a frame."""
    from sumsq.api.frames import Table
    from sumsq.present.tables.captions import About

    return Table._of(frame, About(kind, **about))


def one_row(kind: str, cells: Mapping[str, Any]) -> "Table":
    return table(kind, {name: [value] for name, value in cells.items()})


def errors_note(result: "Result") -> tuple[Message, ...]:
    """The sentence that names a fit's standard errors, unless they are the classical ones."""
    from sumsq.present.summary import covariance_name, has_named_errors

    if not has_named_errors(result) or available(result.covariance).is_classical:
        return ()
    name = covariance_name(available(result.covariance), result.design.roles.cluster_names)
    return (Message("summary.errors", kind=name),)


def f_notes(result: "Result") -> tuple[Message, ...]:
    """`errors_note` for a table of F tests, with their degrees of freedom if the clusters set those."""
    covariance = available(result.covariance)
    is_by_clusters = covariance.clusters and not covariance.term_df
    degrees = [Message("tables.f_degrees", count=int(covariance.df))] if is_by_clusters else []
    return *errors_note(result), *degrees


def shown(tabulated: "Tabulated", tested: "Result | None" = None) -> "EstimateTable":
    """Announce a table's warnings, and make it the frame that users get.

    If its errors are those of a fit that is `tested`, its notes name them.
    """
    check_polars()
    from sumsq.api.frames import EstimateTable

    announce(note for note in tabulated.notes if note.is_warning)
    if tested:
        tabulated = tabulated._replace(
            notes=(*tabulated.notes, *errors_note(tested)), statistic=tested.choice.statistic_name
        )
    return EstimateTable.of(tabulated)


def texts_in(given: Sequence[str | Sequence[str]]) -> list[Any]:
    """Flatten arguments that are each a text or a list of texts."""
    return [
        text
        for argument in given
        for text in (
            argument if isinstance(argument, Iterable) and not isinstance(argument, str) else [argument]
        )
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
