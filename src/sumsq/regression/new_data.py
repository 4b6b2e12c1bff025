"""Rows that come to a model after it is fitted: to predict for, to score or to update with."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sumsq.distributed import opened
from sumsq.formula import Design, Reader, spelled
from sumsq.messages import SumsqError, listed, quoted
from sumsq.passes import Data, SufficientStatistics
from sumsq.regression.inputs import local_arrays, series_name
from sumsq.regression.options import Options
from sumsq.regression.roles import is_column, subset_mask
from sumsq.sources import Meaning, Source, read
from sumsq.sources.coded_time import with_time
from sumsq.sources.extra_columns import with_arrays
from sumsq.sources.in_memory.frames import by_position, stacked
from sumsq.sources.in_memory.matrix import numbered
from sumsq.sources.in_memory.pairing import paired


def new_rows(
    statistics: SufficientStatistics,
    new: Any,
    offered: Sequence[str],
    weight: str | None = None,
    **arrays: Any,
) -> Data:
    """Rows to predict for. Columns are matched by name; a bare array has those `offered`, in plain order."""
    design = statistics.design
    needed = design.needed
    if getattr(new, "ndim", 0) == 1 and hasattr(new, "to_dict") and needed and all(n in new for n in needed):
        new = new.to_dict()  # one row of a pandas frame
    if isinstance(new, Mapping):
        columns, _ = paired({name: values for name, values in new.items() if is_column(values)})
        length = max(map(len, columns.values()), default=1)
        new = {name: columns[name] if name in columns else [values] * length for name, values in new.items()}
    elif _is_bare(new):
        new = _by_position(offered, new)
    source = with_shifts(design, read(new), statistics.meanings).holding(needed)
    source = with_arrays(source, arrays)
    return Data(source, Reader.of(design, source, True, weight, statistics.meanings, statistics.spellings))


def with_shifts(design: Design, new: Source, meanings: Mapping[str, Meaning]) -> Source:
    """New rows with any lags that a fit names, which come from those rows themselves."""
    if not design.shifts:
        return new
    from sumsq.passes.shifted import shifted

    return shifted(design, with_time(new, design.roles.time_parts), meanings)


def kept_weights(design: Design, new: Source) -> str | None:
    """The expression that weighed a fit's rows, if new rows have all its columns."""
    if node := design.weighting:
        columns = [*design.numbers_in(node), *design.texts_in(node)]
        return design.roles.weights if all(new.find(name) is not None for name in columns) else None
    return None


def more_rows(statistics: SufficientStatistics, options: Options) -> Data:
    """Rows to update with. They need no clusters, since clustered errors would take the earlier rows too."""
    design, roles = statistics.design, statistics.design.roles
    arrays = _role_arrays(design, options)
    if options.data is not None and options.x is None and options.y is None:
        columns = [variable.column for variable in design.variables if variable.column not in arrays]
        source = with_arrays(opened(options.data, options.scheduler).holding(columns), arrays)
    elif options.data is None and options.x is not None and options.y is not None:
        source = read_arrays_for(design, options.x, options.y, arrays, options.scheduler)
        known = {
            *arrays,
            *source.row_names,
            *roles.time_parts,
            *(variable.column for variable in design.variables),
        }
        if extra := {*source.names} - known:
            raise SumsqError.of("inputs.extra", columns=listed(sorted(extra)))
    else:
        raise SumsqError.of("inputs.table_or_arrays")
    if any(source.find(name) is None for name in roles.cluster_columns):
        design = replace(design, roles=design.roles._replace(clusters=()))
    if all(map(source.find, roles.time_parts)):
        source = with_time(source, roles.time_parts)
    if any(name and source.find(name) is None for name in (roles.time, roles.panel)):
        design = replace(design, roles=design.roles._replace(time=None, time_parts=(), panel=None))
    once = not (design.absorbed or design.learned)  # or else singletons and ranges may take another look
    return Data.of(design, source, once=once, meanings=statistics.meanings, spellings=statistics.spellings)


def _role_arrays(design: Design, options: Options) -> dict[str, Any]:
    """The new rows' weights, frequencies and subset, where the fit had those as arrays, under its names."""
    roles = (design.roles.weights, options.weights), (design.roles.freq, options.freq)
    given = [(name, values) for name, values in roles if values is not None]
    is_misplaced = any(name is None or isinstance(values, str) for name, values in given)
    if is_misplaced or (options.weights is not None and design.weighting):
        raise SumsqError.of("inputs.own_weights")
    arrays = {str(name): values for name, values in given}
    if (options.subset is not None) != (design.roles.subset == spelled("(subset)")):
        raise SumsqError.of("formula.subset_again" if options.subset is None else "formula.own_subset")
    return arrays if options.subset is None else arrays | {"(subset)": subset_mask(options.subset)}


def read_arrays_for(design: Design, x: Any, y: Any, more: Any = (), scheduler: Any = None) -> Source:
    """New rows for a fit, given as arrays, under the fit's own names. `more` has any weights, by name."""
    response = design.bound[design.response.text].column if design.response.kind == "name" else "y"
    if response != "y" and series_name(y) not in (None, response):
        raise SumsqError.of("inputs.other_response", name=quoted(y.name), response=quoted(response))
    needed = list(dict.fromkeys([*design.inputs, *design.factors]))
    if len(needed) == 1 and needed != ["x1"] and not hasattr(x, "columns") and np.ndim(x) == 1:
        x = {series_name(x) or needed[0]: x}
    return local_arrays(x, {response: y, **dict(more)}, scheduler)


def _is_bare(new: Any) -> bool:
    """Whether new rows are plain numbers, with no names for their columns."""
    if isinstance(new, np.ndarray):
        return not new.dtype.names
    if isinstance(new, list | tuple):
        return not any(
            isinstance(first, str | os.PathLike | Mapping) or hasattr(first, "columns") for first in new[:1]
        )
    return isinstance(new, int | float | np.generic | range) or (
        hasattr(new, "dtype") and not hasattr(new, "columns")
    )


def _by_position(names: Sequence[str], new: Any) -> Mapping[str, Any] | Source:
    """Name bare numbers after a model's inputs, if their order is plain."""
    if len(names) > 1 and tuple(names) != numbered(len(names)):
        raise SumsqError.of("inputs.unnamed", columns=listed(names))
    if len(names) <= 1 and np.ndim(new) == 1:
        return {names[0] if names else "": new}
    matrix = np.atleast_2d(new if isinstance(new, np.ndarray) else stacked(new))
    if matrix.ndim > 2 or matrix.shape[1] != len(names):
        raise SumsqError.of(
            "inputs.shape", shape=str(np.shape(new)), count=len(names), names=quoted(", ".join(names))
        )
    return by_position(tuple(names), matrix)
