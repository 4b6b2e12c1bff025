"""From the arguments of a call to rows that a design can read."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sumsq.distributed import opened
from sumsq.formula import Design, ModelFrame, Roles, design_for, names_in, spelled
from sumsq.formula.parser import parse
from sumsq.formula.syntax import Node
from sumsq.messages import SumsqError, quoted
from sumsq.regression.known_errors import KnownErrors
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.regression.roles import is_no_panel, role_column, role_columns, subset_mask, time_columns
from sumsq.regression.sample import usable
from sumsq.sources import Request, Source, read_arrays
from sumsq.sources.coded_time import with_time
from sumsq.sources.extra_columns import with_arrays


def bound(options: Options, effects_as_terms: bool = False) -> tuple[Design, Source]:
    """Turn a formula with data, or arrays, into a design and its source. No pass is made over the rows."""
    options, known = _with_formula(options), KnownErrors.of(options)
    arrays: dict[str, Any] = {}  # the roles that are given row by row, under the names that they get
    roles = _roles(options._replace(weights=known.weights()) if known else options, arrays)
    roles = roles._replace(effects_as_terms=effects_as_terms)
    formula, source = _table(options, roles, arrays)
    if known and isinstance(known.sigma, str):
        roles = roles._replace(weights=known.weights(source))
    design = design_for(formula, source, roles)
    if known and (rescaled := known.on_model_scale(design)):
        design = design_for(formula, source, roles := roles._replace(weights=rescaled))
    if design.references and (worded := _labels_for_codes(design, source)) != design.formula:
        design = design_for(worded, source, roles)
    return design, source


def completed(design: Design, source: Source) -> tuple[Design, Source]:
    """Make the passes that come before a fit: for a design's lags, and for what its terms learn."""
    if design.shifts:
        from sumsq.passes.shifted import with_lags

        design, source = with_lags(design, source)
    return with_lessons(design, source), source


def with_lessons(design: Design, source: Source) -> Design:
    """A design with all that its terms learn from some rows."""
    if not design.unlearned:
        return design
    from sumsq.passes.learning import learned

    return learned(design, source, _without_singletons(design, source) if design.absorbed else None)


def _with_formula(options: Options) -> Options:
    """Where `x` and `y` name columns of the data, the options with the formula that they stand for."""
    formula, data, x, y = options[:4]
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(formula, str) and "~" in formula[1:]):
        raise SumsqError.of("inputs.swapped")
    if not (isinstance(x, str) or isinstance(y, str)):
        return options
    terms: list[Any] = [x] if isinstance(x, str) else list(x) if np.ndim(x) == 1 else [None]
    if formula is not None or data is None or not all(isinstance(name, str) for name in [y, *terms]):
        raise SumsqError.of("inputs.names")
    return options._replace(formula=formula_of(y, terms, options.intercept), x=None, y=None, intercept=True)


def _roles(options: Options, arrays: dict[str, Any]) -> Roles:
    """The columns that the options name. One that is given row by row goes into `arrays`."""

    def column(role: str, value: Any) -> str | None:
        return None if value is None else role_column(role, value, arrays)

    time, time_parts = time_columns("time", options.time, arrays)
    return Roles(
        weights=column("weights", options.weights),
        freq=column("freq", options.freq),
        clusters=tuple((text,) for text in role_columns("cluster", options.cluster, arrays)),
        groups=role_columns("by", options.by, arrays),
        time=time,
        time_parts=time_parts,
        panel=None if is_no_panel(options.panel) else column("panel", options.panel),
        is_one_series=is_no_panel(options.panel),
        subset=_condition(options.subset, arrays),
    )


def _table(options: Options, roles: Roles, arrays: Mapping[str, Any]) -> tuple[str, Source]:
    """Open the table of a call.

    Returns the formula, and the source with its columns and those of the roles.
    """
    formula, data, x, y = options[:4]
    clusters = (name for text in roles.cluster_columns for name in text.split("^"))
    named = [roles.freq, *clusters, *roles.groups, *(roles.time_parts or [roles.time]), roles.panel]
    if x is None and y is None and isinstance(formula, str) and data is not None:
        named = [*_names_in_weights(roles.weights), *named]
        named += names_in(roles.subset, is_formula=False) if roles.subset else ()
        columns = [*names_in(formula), *(name for name in named if name and name not in arrays)]
        source = opened(data, options.scheduler).holding(columns)
        if clash := next((name for name in arrays if name in source.names), None):
            raise SumsqError.of("inputs.role_clash", name=quoted(clash), option=clash.strip("()"))
        if not options.intercept:
            raise SumsqError.of("inputs.intercept")
        return formula, with_arrays(with_time(source, roles.time_parts), arrays)
    if x is None or y is None or formula is not None or data is not None:
        raise SumsqError.of("inputs.formula_or_arrays")
    x, response = _under_own_names(x, y, arrays)
    source = local_arrays(x, {response: y, **arrays}, options.scheduler)
    taken = {response, *arrays, *source.row_names, roles.weights, *named}
    return formula_of(
        response, [name for name in source.names if name not in taken], options.intercept
    ), with_time(source, roles.time_parts)


def _without_singletons(design: Design, source: Source) -> Callable[[ModelFrame], ModelFrame] | None:
    """A filter that leaves a panel's singletons out of some rows. Returns None if it has none."""
    from sumsq.passes.learning import unlearned_statistics

    statistics = unlearned_statistics(design, source)
    problem = Problem(statistics) if statistics and statistics.n else None
    return partial(usable, problem.effects) if problem and problem.statistics.singletons else None


def _condition(subset: Any, arrays: dict[str, Any]) -> str | None:
    """A subset as the text of a condition. One that is given row by row goes into `arrays`."""
    if subset is None or isinstance(subset, str):
        return subset
    return spelled(role_column("subset", subset_mask(subset), arrays))


def _names_in_weights(text: str | None) -> Sequence[str]:
    """The columns that weights name. With no table at hand yet, a sign of arithmetic marks an expression."""
    return (
        ()
        if text is None
        else names_in(text, is_formula=False)
        if set(text) & set("/*^") or text.startswith("precision(")
        else (text,)
    )


def formula_of(response: str, terms: Sequence[str], intercept: bool) -> str:
    """Write the formula of a response on some columns."""
    parts = [*([] if intercept else ["0"]), *map(spelled, terms)]
    return f"{spelled(response)} ~ {' + '.join(parts) or '1'}"


def series_name(values: Any) -> str | None:
    """The name of a Series, if it has one."""
    name = None if hasattr(values, "columns") else getattr(values, "name", None)
    return name if isinstance(name, str) and name.strip() else None


def _under_own_names(x: Any, y: Any, others: Mapping[str, Any]) -> tuple[Any, str]:
    """The predictors, and a name for the response. A Series keeps its name, unless that is taken."""
    response = given_name if (given_name := series_name(y)) and given_name not in others else "y"
    if (name := series_name(x)) and name != response:
        return {name: x}, response
    taken = list(map(str, x if isinstance(x, Mapping) else getattr(x, "columns", ())))
    clashes = response in taken if taken else re.fullmatch(r"x\d+", response)
    return x, "y" if clashes else response


def local_arrays(x: Any, others: Mapping[str, Any], scheduler: Any) -> Source:
    """Read arrays as a source. They cannot be spread over a cluster."""
    if scheduler is not None:
        raise SumsqError.of("dask.not_spreadable")
    return read_arrays(x, **others)


def _labels_for_codes(design: Design, source: Source) -> str:
    """Rewrite ref=1 as ref="male" where a file labels its codes, since a model keeps the labels."""

    def references(node: Node) -> Iterator[tuple[Node, Node]]:
        for child in node.children:
            if (child.kind, child.text) == ("keyword", "ref") and node.children[0].kind == "name":
                yield node.children[0], child.children[0]
            yield from references(child)

    formula = design.formula
    for name, value in reversed(
        [reference for part in filter(None, parse(formula)) for reference in references(part)]
    ):
        code, column = formula[value.start : value.end].strip("'\""), design.bound[name.text].column
        if not code.lstrip("-").replace(".", "", 1).isdigit():
            continue
        batch = next(source.batches(Request({}, (column,)), 1024), None)
        labels = batch.labels.get(column) if batch else None
        if labels and code in labels.aliases and code not in labels.levels:
            level = labels.levels[labels.aliases.index(code)]
            quote = "'" if '"' in level else '"'
            formula = f"{formula[: value.start]}{quote}{level}{quote}{formula[value.end :]}"
    return formula
