"""What groups and windows share: the checks of a call, and the table of many fits."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sumsq.columns import Ints, ascending
from sumsq.estimators.compatibility import Feature
from sumsq.estimators.pipeline import CheckedCall, check_model, checked_call
from sumsq.estimators.result import Objective
from sumsq.estimators.subsets.robust import InfluenceJob, Totals, errors
from sumsq.estimators.subsets.together import Coded, by_coding, can_batch
from sumsq.forking import check_polars
from sumsq.formula import Design, Reader
from sumsq.inference.distributions import check_level
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, announce, listed, quoted
from sumsq.passes import Data, SufficientStatistics
from sumsq.passes.statistics import no_rows
from sumsq.passes.subsets import Subsets
from sumsq.regression.inputs import completed
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.sources import Source
from sumsq.sources.cells.values import MAX_EXACT_INTEGER
from sumsq.sources.names import distinct

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class FitTable:
    """The table of `by_group` or `rolling`, with all that the command line says about it."""

    design: Design
    by: Sequence[str]  # the table's columns that name the subset
    table: "pl.DataFrame"
    notes: Sequence[Message]
    choice: Choice
    objective: Objective
    level: float
    are_windows: bool = False

    @property
    def keys(self) -> list[str]:
        """The table's columns that name a fit."""
        return [*self.by, *["response"] * bool(self.design.responses)]

    def announce(self) -> None:
        """Warn of the notes, those on how a file was read too, since a program may never show the table."""
        announce(note for note in self.notes if note.is_warning or not note.key.startswith("notes."))


def checked_table(
    objective: Objective, options: Options, level: float, features: Collection[Feature]
) -> CheckedCall:
    """A call for groups or windows, checked, with its lags and what its terms learn from all the rows."""
    check_polars()
    check_level(level)
    call = checked_call(objective, options, features)
    roles = call.design.roles
    if len(set(roles.groups)) < len(roles.groups):
        raise SumsqError.of("subsets.by_repeats", columns=listed(roles.groups))
    for way, name in zip(roles.clusters, roles.cluster_names, strict=True):
        if {*way} <= {*roles.groups}:
            raise SumsqError.of("subsets.cluster_is_group", column=quoted(name))
    if not can_batch(call):
        check_model(
            objective, options, call.design, call.source, call.choice, [*features, Feature.HELD_GROUPS]
        )
    design, source = completed(call.design, call.source)
    return call._replace(design=design, source=source)


def batched_rows(
    call: CheckedCall,
    problem: Problem,
    subsets: Subsets,
    level: float,
    total: Callable[[InfluenceJob], Totals],
) -> Iterator[tuple[Ints, "pl.DataFrame"]]:
    """The tidy rows of subsets that are solved together, in parts, with the subset that each row is about.

    `problem` is that of all the rows, and `total` runs a job on those of the subsets.
    """
    for design in call.design.of_each_response():
        batches = list(by_coding(replace(problem.statistics, design=design), subsets))
        for batch, batch_errors in zip(batches, errors(call, batches, total), strict=True):
            places, columns = batch.tidy(problem.levels, level, batch_errors)
            yield places, frame_of(columns)


def problem_of(statistics: SufficientStatistics | None, source: Source) -> Problem:
    """The problem of all the rows together, for its levels and its notes."""
    if statistics and not statistics.n and statistics.excluded:
        raise no_rows(statistics, Data(source, Reader.of(statistics.design, source)))
    if statistics and not statistics.n and statistics.missing:
        columns = listed(sorted(statistics.missing))
        raise SumsqError.of("subsets.no_complete_rows", source=source.name, columns=columns)
    if statistics is None or not statistics.n:
        raise SumsqError.of("subsets.no_rows", source=source.name)
    if statistics.n > MAX_EXACT_INTEGER:
        raise SumsqError.of("subsets.frequencies")
    return Problem(statistics)


def frame_of(columns: Mapping[str, Any]) -> "pl.DataFrame":
    """Some tidy rows. An undefined number is null."""
    import polars as pl

    def series(values: Any) -> pl.Series:
        if isinstance(values, Coded):
            return pl.Series(values.texts, dtype=pl.String).gather(values.codes.astype(np.uint32))
        if isinstance(values, list):  # of text, or of numbers
            is_text = isinstance(values[0], str | None)
            return pl.Series(values, dtype=pl.String) if is_text else series(np.array(values))
        return pl.Series(values, nan_to_null=bool(np.isnan(values).any()))

    return pl.DataFrame({name: series(values) for name, values in columns.items()})


def assembled(
    parts: Sequence[tuple[Ints, "pl.DataFrame"]], keys: Sequence[tuple[str, "pl.Series"]]
) -> tuple[list[str], "pl.DataFrame"]:
    """Put the parts in order beside their keys. Returns the names of the keys' columns, and the table.

    A part has its rows, and the place among the keys of each row's subset.
    """
    import polars as pl

    places, table = np.concatenate([at for at, _ in parts]), pl.concat([rows for _, rows in parts])
    if not isinstance(order := ascending(places), slice):
        places, table = places[order], table[order]
    # The table's own columns keep their names, and an array has none but its role, as in "(by 2)".
    wanted = [re.sub(r"^\(by ?(\d*)\)$", r"group\1", name).replace("(time)", "time") for name, _ in keys]
    names = distinct([*table.columns, *wanted])[table.width :]
    named = pl.DataFrame({name: column for name, (_, column) in zip(names, keys, strict=True)})
    return names, named[places].hstack(table)
