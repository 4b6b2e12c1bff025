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
from sumsq.messages import Message, SumsqError, Unavailable, quoted
from sumsq.passes import Data
from sumsq.regression.known_errors import KnownErrors
from sumsq.regression.problem import Problem
from sumsq.regression.roles import role_column, role_columns, subset_mask
from sumsq.regression.sample import usable
from sumsq.sources import Request, Source, read_arrays
from sumsq.sources.extra_columns import with_arrays

NO_PANEL = "none"  # as `panel`: the rows are one series, whatever categories the model has
ONE_PASS = Unavailable(Message("notes.rows_one_pass"))


def prepare(
    formula: str | None,
    data: Any,
    *,
    x: Any = None,
    y: Any = None,
    intercept: bool = True,
    weights: Any = None,
    known: KnownErrors | None = None,
    freq: Any = None,
    cluster: Any = None,
    by: Any = None,
    subset: Any = None,
    one_pass: bool = False,
    time: Any = None,
    panel: Any = None,
    scheduler: Any = None,
    several: bool = False,
    ordered: bool = False,
    instruments: bool = False,
) -> tuple[Design, Source]:
    """A formula with data, or arrays, as a design that has learned what it must.

    Weights, frequencies, clusters, groups and the subset are text or arrays. `several` allows cbind,
    `instruments` a formula that has some, and `ordered` a time or a panel in one that has no lags.
    """
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(formula, str) and "~" in formula[1:]):
        raise SumsqError.of("inputs.swapped")
    if isinstance(y, str) or isinstance(x, str):
        formula, x, y, intercept = _formula_of_names(formula, data, x, y, intercept), None, None, True
    arrays: dict[str, Any] = {}
    weights = known.weights() if known else weights
    one_series = isinstance(panel, str) and panel == NO_PANEL
    panel = None if one_series else panel
    roles = Roles(
        None if weights is None else role_column("weights", weights, arrays),
        None if freq is None else role_column("freq", freq, arrays),
        role_columns("cluster", cluster, arrays),
        role_columns("by", by, arrays),
        time=None if time is None else role_column("time", time, arrays),
        panel=None if panel is None else role_column("panel", panel, arrays),
        subset=_condition(subset, arrays),
    )
    named = [roles.freq, *roles.clusters, *roles.groups, roles.time, roles.panel]
    if x is None and y is None and isinstance(formula, str) and data is not None:
        named = [*_names_in_weights(roles.weights), *named]
        named += names_in(roles.subset, is_formula=False) if roles.subset else ()
        columns = [*names_in(formula), *(name for name in named if name and name not in arrays)]
        source = opened(data, scheduler).holding(columns)
        if clash := next((name for name in arrays if name in source.names), None):
            raise SumsqError.of("inputs.role_clash", name=quoted(clash), option=clash.strip("()"))

        source = with_arrays(source, arrays)
        if not intercept:
            raise SumsqError.of("inputs.intercept")
    elif x is not None and y is not None and formula is None and data is None:
        x, response = _under_own_names(x, y, arrays)
        source = local_arrays(x, {response: y, **arrays}, scheduler)
        taken = {response, *arrays, *source.row_names, roles.weights, *named}
        terms = [name for name in source.names if name not in taken]
        formula = formula_of(response, terms, intercept)
    else:
        raise SumsqError.of("inputs.formula_or_arrays")
    if known and isinstance(known.sigma, str):
        roles = roles._replace(weights=known.weights(source))
    design = design_for(formula, source, roles)
    if known and (rescaled := known.on_model_scale(design)):
        design = design_for(formula, source, roles := roles._replace(weights=rescaled))
    if design.references and (worded := _labels_for_codes(design, source)) != design.formula:
        design = design_for(worded, source, roles)
    if design.responses and not several:
        raise SumsqError.of("formula.one_response")
    if design.endogenous and not instruments:
        raise SumsqError.of("instruments.only_ols", formula=quoted(design.formula))
    for option, name in ("time", time), ("panel", panel):
        if name is not None and not (design.shifts or ordered):
            raise SumsqError.of("time.idle", option=option)
    if one_series and not design.shifts:
        raise SumsqError.of("time.idle", option="panel")
    if design.shifts:
        from sumsq.passes.shifted import with_lags

        design, source = with_lags(design, source, one_pass, one_series)
    if design.unlearned:
        from sumsq.passes.learning import learned

        if one_pass:
            raise SumsqError.of("formula.learning_one_pass", function=[*design.unlearned.values()][-1].text)
        design = learned(design, source, _without_singletons(design, source) if design.absorbed else None)
    return design, source


def _without_singletons(design: Design, source: Source) -> Callable[[ModelFrame], ModelFrame] | None:
    """What leaves a panel's singletons out of some rows, if it has any."""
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
    """With no table at hand yet, text with a sign of arithmetic is taken for an expression."""
    return (
        ()
        if text is None
        else names_in(text, is_formula=False)
        if set(text) & set("/*^") or text.startswith("precision(")
        else (text,)
    )


def formula_of(response: str, terms: Sequence[str], intercept: bool) -> str:
    parts = [*([] if intercept else ["0"]), *map(spelled, terms)]
    return f"{spelled(response)} ~ {' + '.join(parts) or '1'}"


def _formula_of_names(formula: str | None, data: Any, x: Any, y: Any, intercept: bool) -> str:
    """The formula that x="a", or x=["a", "b"], and y="c" stand for."""
    terms: list[Any] = [x] if isinstance(x, str) else list(x) if np.ndim(x) == 1 else [None]
    if formula is not None or data is None or not all(isinstance(name, str) for name in [y, *terms]):
        raise SumsqError.of("inputs.names")
    return formula_of(y, terms, intercept)


def series_name(values: Any) -> str | None:
    """The name of a Series, if it has one."""
    name = None if hasattr(values, "columns") else getattr(values, "name", None)
    return name if isinstance(name, str) and name.strip() else None


def _under_own_names(x: Any, y: Any, others: Mapping[str, Any]) -> tuple[Any, str]:
    """The predictors, and a name for the response. A Series keeps its name, unless that is taken."""
    response = own if (own := series_name(y)) and own not in others else "y"
    if (name := series_name(x)) and name != response:
        return {name: x}, response
    taken = list(map(str, x if isinstance(x, Mapping) else getattr(x, "columns", ())))
    clashes = response in taken if taken else re.fullmatch(r"x\d+", response)
    return x, "y" if clashes else response


def local_arrays(x: Any, others: Mapping[str, Any], scheduler: Any) -> Source:
    if scheduler is not None:
        raise SumsqError.of("dask.not_spreadable")
    return read_arrays(x, **others)


def _labels_for_codes(design: Design, source: Source) -> str:
    """The formula, with ref=1 as ref="male" where a file labels its codes, since a model keeps the labels."""

    def references(node: Node) -> Iterator[tuple[Node, Node]]:
        for child in node.children:
            if (child.kind, child.text) == ("keyword", "ref") and node.children[0].kind == "name":
                yield node.children[0], child.children[0]
            yield from references(child)

    formula = design.formula
    for name, value in reversed([each for part in filter(None, parse(formula)) for each in references(part)]):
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


def rows_to_fit(design: Design, source: Source, one_pass: bool) -> tuple[Data, Data | Unavailable]:
    """The rows, and what the model keeps: the same rows, or why it cannot read them again."""
    rows = Data.of(design, source, once=one_pass)
    return rows, ONE_PASS if one_pass else rows
