"""The columns that a call names beside its formula: weights, clusters, groups, a time, a panel, a subset."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from sumsq.formula import Design, Variable, spelled
from sumsq.formula.binding import way_in
from sumsq.messages import SumsqError, Unavailable
from sumsq.passes import Data
from sumsq.sources.coded_time import name_of, with_time
from sumsq.sources.extra_columns import with_arrays
from sumsq.sources.in_memory.table import from_vectors
from sumsq.sources.in_memory.vectors import vector

MAX_NAMES = 10  # a longer list of texts is a column of labels
NO_PANEL = "none"  # as `panel`: the rows are one series, whatever categories the model has


def is_no_panel(panel: Any) -> bool:
    return isinstance(panel, str) and panel == NO_PANEL


def role_column(role: str, value: Any, arrays: dict[str, Any]) -> str:
    """The name of a role's column. An array is given a name, and put into `arrays` under it."""
    if isinstance(value, str):
        return value
    arrays[f"({role})"] = value
    return f"({role})"


def role_columns(role: str, value: Any, arrays: dict[str, Any]) -> tuple[str, ...]:
    """The columns of a role that may have several.

    A list holds names and arrays, or else the rows' labels.
    """
    if value is None:
        return ()
    if isinstance(value, list | tuple) and all(isinstance(item, str) or np.ndim(item) for item in value):
        labels = [item for item in value if isinstance(item, str)]
        if role == "by" or len(value) <= 2 or (len(value) <= MAX_NAMES and len(set(labels)) == len(labels)):
            return tuple(role_column(f"{role} {place}", item, arrays) for place, item in enumerate(value, 1))
    return (role_column(role, value, arrays),)


def time_columns(role: str, value: Any, arrays: dict[str, Any]) -> tuple[str | None, tuple[str, ...]]:
    """The name of the time's column, and any columns that a list gives as its parts."""
    if isinstance(value, list | tuple) and _are_names(value):
        return (name_of(value), tuple(value)) if value[1:] else (value[0], ())
    return None if value is None else role_column(role, value, arrays), ()


def _are_names(items: Sequence[Any]) -> bool:
    """Whether a list names columns, and does not hold a few rows' times as text."""
    from sumsq.sources.text.notation.dates import moments_of

    if not (0 < len(items) <= MAX_NAMES and all(isinstance(item, str) for item in items)):
        return False
    are_figures = not any(map(str.isalpha, "".join(items)))
    return len(items) == 1 or not (are_figures or np.isfinite(moments_of(items)).any())


def subset_mask(subset: Any) -> Any:
    """Check a subset that is given row by row. R would take numbers for places, so they are refused."""
    has_rows = is_column(subset) and not isinstance(subset, Mapping | Set) and getattr(subset, "ndim", 1) == 1
    if not has_rows or from_vectors({"subset": vector(subset, "subset")}).kind("subset") != "category":
        raise SumsqError.of("formula.subset_type")
    return subset


def is_column(values: Any) -> bool:
    return (
        hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0
    )


def reclustered(design: Design, data: Data | Unavailable, cluster: Any) -> tuple[Design, Data | Unavailable]:
    """A fit's design and rows with other clusters. The old ones are still read, as they left rows out."""
    arrays: dict[str, Any] = {}
    names = role_columns("other cluster", cluster, arrays)
    if isinstance(data, Unavailable):
        return replace(design, roles=design.roles._replace(clusters=())), data
    table = with_arrays(data.origin or data.source, arrays)
    roles = design.roles._replace(clusters=tuple(way_in(name, table) for name in names))
    design, data = replace(design, roles=roles), with_labels(data, roles.cluster_columns, arrays)
    return design, replace(data, reader=replace(data.reader, design=design))


def retimed(design: Design, data: Data, time: Any, panel: Any) -> tuple[Design, Data]:
    """A fit's design and rows with another time or panel. Any old ones are still read."""
    arrays: dict[str, Any] = {}
    is_one_series = design.roles.is_one_series if panel is None else is_no_panel(panel)
    time, parts = time_columns("other time", time, arrays)
    panel = None if is_one_series or panel is None else role_column("other panel", panel, arrays)
    names = {role: name for role, name in {"time": time, "panel": panel}.items() if name is not None}
    source = with_time(data.source_with([n for n in names.values() if n not in arrays]), parts)
    source, parts = with_arrays(source, arrays), parts if time else design.roles.time_parts
    columns = {role: source.column(name) for role, name in names.items()}
    time, panel = columns.get("time", design.roles.time), columns.get("panel", design.roles.panel)
    panel = None if is_one_series else panel
    if design.shifts and (time, panel) != (design.roles.time, design.roles.panel):
        raise SumsqError.of("time.lags_retimed")
    roles = design.roles._replace(time=time, time_parts=parts, panel=panel, is_one_series=is_one_series)
    design, reader = replace(design, roles=roles), data.reader
    if "time" in columns:
        variables = dict.fromkeys((*design.variables, Variable(time, time, source.kind(time))))
        design = replace(design, variables=tuple(variables))
        reader = replace(
            reader,
            variables=tuple(dict.fromkeys((*reader.variables, spelled(time)))),
            numbers={**reader.numbers, time: (time, design.kind_of(time))},
            choosers=reader.choosers - {time},
        )
    if "panel" in columns:
        reader = replace(reader, labels={**reader.labels, panel: panel}, choosers=reader.choosers - {panel})
    return design, Data(source, replace(reader, design=design), data.origin)


def with_labels(data: Data, names: Sequence[str], arrays: Mapping[str, Any] = {}) -> Data:
    """The same rows with more columns read as categories. Those in `arrays` are not the source's own."""
    source = with_arrays(data.source_with([name for name in names if name not in arrays]), arrays)
    labels = {**{name: name for name in map(source.column, names)}, **data.reader.labels}
    return Data(source, replace(data.reader, labels=labels), data.origin)
