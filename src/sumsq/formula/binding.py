"""From the text of a formula and the columns of a source to a `Design`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np

from sumsq.formula.absorbed import Effect, effects_in
from sumsq.formula.algebra import Algebra
from sumsq.formula.binder import Binder, column_names
from sumsq.formula.design import Design, Learned, Response, Roles, Variable
from sumsq.formula.endogeneity import refuse_inherited
from sumsq.formula.evaluation import NUMBERED, level_numbers
from sumsq.formula.functions import CONSTANTS, KNOWN
from sumsq.formula.instruments import RightSide, instrumented
from sumsq.formula.parser import expression, parse
from sumsq.formula.quoting import mentioned, with_backticks
from sumsq.formula.steps import TimeStep
from sumsq.formula.syntax import BACKTICKS, CONDITIONS, Mistake, Node, spelled, written
from sumsq.formula.terms import Expansion
from sumsq.formula.transforms import lesson
from sumsq.messages import Message, SumsqError, Text, listed, printable, quoted
from sumsq.sources import Kind, Request, Source
from sumsq.sources.names import ROW_NAMES

MAX_DEGREES = 5000  # beyond the third of each product. The work grows as the square of this count.


@contextmanager
def within(text: str) -> Iterator[None]:
    """Show a mistake at its place in a text."""
    try:
        yield
    except Mistake as mistake:
        raise mistake.shown(text) from None


def design_for(formula: str, source: Source, roles: Roles) -> Design:
    """Bind a formula to the columns of a source."""
    if not isinstance(formula, str):
        raise SumsqError.of("formula.not_text")
    formula = with_backticks(formula, source)
    tree = parse(formula)
    weights, computed = weights_in(roles.weights, source)
    roles = roles._replace(
        weights=weights,
        computed_weights=computed,
        freq=None if roles.freq is None else source.column(roles.freq),
        clusters=tuple(way_in(text, source) for (text,) in roles.clusters),
        groups=tuple(map(source.column, roles.groups)),
        time=None if roles.time is None else source.column(roles.time),
        panel=None if roles.panel is None else source.column(roles.panel),
        subset=None if roles.subset is None else with_backticks(roles.subset, source, is_formula=False),
    )
    columns = columns_named(formula, source, is_formula=True)
    dot: tuple[str, ...] = ()
    if "." in formula and tree.terms.has_dot():
        offsets = [child for child in tree.terms.children if child.calls("offset")]
        sides = filter(None, (tree.response, tree.absorbed, tree.endogenous, tree.instruments, *offsets))
        taken = {columns.get(name.text) for side in sides for name in column_names(side)}
        taken |= {roles.weights, roles.freq, *roles.cluster_columns, *roles.groups, *source.row_names}
        taken |= {roles.time, *map(source.column, roles.time_parts), roles.panel}
        if computed and weights and roles.has_sigma:
            taken |= {*columns_named(weights, source).values()}
        dot = tuple(name for name in source.names if name not in taken and not ROW_NAMES.fullmatch(name))
        columns |= {name: name for name in dot}
    for text in (weights if computed else None, roles.subset):
        if text is not None:
            columns |= columns_named(text, source)
    if roles.time is not None:
        columns[roles.time] = roles.time
    design = bind(formula, tuple(Variable(n, c, source.kind(c)) for n, c in columns.items()), dot, roles)
    if design.endogenous:
        refuse_inherited(design)
    if any(variable.kind == "category" for variable in design.variables):
        refuse_text(design, source)
    return design


def way_in(text: str, source: Source) -> Effect:
    """The columns of one way of clustering. As in an effect, a^b is their combination."""
    if source.find(text) is not None:
        return (source.column(text),)
    return tuple(dict.fromkeys(source.column(name.strip(" `")) for name in text.split("^")))


def weights_in(text: str | None, source: Source) -> tuple[str | None, bool]:
    """Tell whether weights are a column or an expression.

    Returns their text, and whether it is the latter.
    """
    if text is None or source.find(text) is not None:
        return text and source.column(text), False
    quoted_text, is_arithmetic = with_backticks(text, source, is_formula=False), bool(set(text) & set("/*^"))
    try:
        node = expression(quoted_text)
    except SumsqError:
        if is_arithmetic:
            raise
        return source.column(text), False
    if node.kind == "name" or (node.kind == "call" and node.text not in KNOWN and not is_arithmetic):
        return source.column(node.text if node.kind == "name" else text), False
    return quoted_text, True


def columns_named(text: str, source: Source, is_formula: bool = False) -> dict[str, str]:
    """Find the column of each name in a text. A name that is neither a column nor a constant is an error."""
    columns = {}
    for node in mentioned(text, is_formula):
        if (column := source.find(node.text)) is not None:
            columns[node.text] = column
        elif node.text not in CONSTANTS:
            offer: tuple[Text, ...] = (source.hint(node.text),)
            if any(spelled(name) != name and name.startswith(node.text) for name in source.names):
                offer += (BACKTICKS,)
            trees = filter(None, parse(text)) if is_formula else [expression(text)]
            compared = (part for tree in trees for part in tree.walk() if part.kind == "comparison")
            if any(comparison.children[0].end < node.start < comparison.end for comparison in compared):
                offer += (Message("formula.quote_text", text=quoted(node.text).strip("'")),)
            message = Message("formula.no_column", name=quoted(node.text), source=source.name, offer=offer)
            raise Mistake(node, message).shown(text)
    return columns


def refuse_text(design: Design, source: Source) -> None:
    """Refuse a column of text that is used as a number, at its place in the formula.

    Truth values are 0 and 1.
    """

    def check(node: Node, key: str) -> None:
        if node.kind == "name" and design.bound[node.text].kind == "category":
            column = design.bound[node.text].column
            column = design.shifts[column].column if column in design.shifts else column
            try:
                next(source.batches(Request({column: "number"}), 1024), None)
            except SumsqError as error:
                raise Mistake(node, Message(key, column=quoted(column), cause=error.message)) from None
        if node.value == NUMBERED:
            column = design.bound[node.text].column
            for batch in islice(source.batches(Request({}, (column,)), 1024), 1):
                labels = batch.labels[column]
                for code in labels.codes[np.append(np.isnan(level_numbers(labels)), False)[labels.codes]]:
                    facts = {"column": quoted(column), "level": quoted(labels.levels[code])}
                    raise Mistake(node, Message("formula.level_compared", **facts))
        # The cohort of `sunab`, if it is text, gets its own error, at its row.
        children = node.children[1:] if node.calls("sunab") else node.children
        for child in children if node.kind != "keyword" else ():
            check(child, "formula.text_compared" if node.kind in CONDITIONS else key)

    pieces = dict.fromkeys(
        piece for term in design.joint.terms for piece in term.pieces if not piece.is_category
    )
    with within(design.formula):
        for node in [response.node for response in design.responses] or [design.response]:
            check(node, "formula.text_response")
        for node in (*(piece.node for piece in pieces), *design.binned.values()):
            check(node, "formula.text_arithmetic")
    if design.weighting:
        with within(design.roles.weights or ""):
            check(design.weighting, "formula.text_arithmetic")
    if design.subset:
        with within(design.roles.subset or ""):
            check(design.subset, "formula.text_compared")


@lru_cache(maxsize=64)
def bind(
    formula: str, variables: tuple[Variable, ...], dot: tuple[str, ...], roles: Roles, learned: Learned = ()
) -> Design:
    """Make the design of a formula from plain data, with no look at any rows.

    A saved model is bound so too.
    """
    tree, columns = parse(formula), {name: (column, kind) for name, column, kind in variables}
    algebra, binder = Algebra(columns), Binder(columns, dict(learned))
    expansion = Expansion(algebra, dot)
    with within(formula):
        left, right = binder.bound(tree.response), binder.bound(tree.terms)
        effects = effects_in(tree.absorbed, algebra.plain)
        responses = _responses(left, algebra)
        outcomes = [response.polynomial for response in responses]
        if tree.endogenous and tree.instruments:
            inside, outside = binder.bound(tree.endogenous), binder.bound(tree.instruments)
            side = instrumented(expansion, right, inside, outside, absorbs=bool(effects))
        else:
            side = RightSide(expansion.terms(right, absorbs=bool(effects)))
        terms = (*side.terms, *side.instruments)
        for term in terms:
            if len(term.pieces) == 1 and term.pieces[0].polynomial in outcomes:
                raise Mistake(term.pieces[0].node, Message("formula.response_as_term"))
        polynomials = (*outcomes, expansion.offset, *(term.polynomial for term in terms))
        products = {monomial for polynomial in polynomials for monomial in polynomial}
        if sum(max(len(monomial) - 3, 0) for monomial in products) > MAX_DEGREES:
            raise Mistake(right, Message("formula.degrees", count=len(products), most=MAX_DEGREES))
        for call in (call for call in expansion.binned.values() if call.calls("sunab")):
            exogenous = side.terms[: len(side.terms) - side.endogenous]
            if len(effects) < 2 or not any(piece.node is call for term in exogenous for piece in term.pieces):
                raise Mistake(call, Message("time.sunab.effects"))
        if not terms and not effects:
            raise Mistake(right, Message("formula.no_terms"))
    used = {name for monomial in products for name in monomial}
    computed = {name: node for name, node in algebra.computed.items() if name in used}
    if roles.weights is not None and roles.computed_weights:
        computed[spelled(roles.weights)] = _standing_alone(
            roles.weights, Binder(columns, {}, False, binder.shifts)
        )
    subset = None
    if roles.subset is not None:
        subset = _standing_alone(roles.subset, Binder(columns, {}, True, binder.shifts))
    factors = {name for term in terms for name in term.factors}
    lessons = (lesson(call, algebra.plain) for call in binder.transforms.values() if not call.is_unsettled)
    design = Design(
        formula,
        _variables(columns) if binder.shifts else variables,
        dot,
        roles,
        learned,
        *responses[0],
        expansion.offset,
        tuple(expansion.offsets),
        side.terms,
        effects,
        expansion.references,
        computed,
        (
            *_sum_of_responses(left, algebra),
            *expansion.notes,
            *filter(None, lessons),
            *_step(roles, bool(binder.shifts)),
        ),
        binned={name: node for name, node in expansion.binned.items() if name in factors},
        transforms=binder.transforms,
        endogenous=side.terms[len(side.terms) - side.endogenous :],
        instruments=side.instruments,
        shifts=binder.shifts,
        subset=subset,
        responses=responses if left.calls("cbind") else (),
    )
    if not (effects and roles.effects_as_terms):
        return design
    note = Message("effects.as_terms", effects=listed(design.effect_names))
    return replace(design.with_dummies(effects), notes=(*design.notes, note))


def taught(design: Design, learned: Learned) -> Design:
    """Bind the same formula again, with these numbers for its transforms."""
    rebound = bind(design.formula, design.variables, design.dot, design.roles, learned)
    return rebound.choosing(design.choice) if design.choice else rebound


def reweighted(design: Design, weights: str, source: Source) -> Design:
    """A design that can read the weights of new rows, from a column or an expression."""
    text, computed = weights_in(weights, source)
    if not computed:
        return replace(design, roles=design.roles._replace(weights=weights, computed_weights=False))
    assert text is not None
    named = columns_named(text, source)
    more = (
        Variable(name, column, source.kind(column))
        for name, column in named.items()
        if name not in design.bound
    )
    columns = {name: (column, kind) for name, column, kind in (*design.variables, *more)}
    node, variables = _standing_alone(text, Binder(columns, {})), _variables(columns)
    roles = design.roles._replace(weights=weights, computed_weights=True)
    return replace(
        design, variables=variables, roles=roles, computed={**design.computed, spelled(weights): node}
    )


def _variables(columns: Mapping[str, tuple[str, Kind]]) -> tuple[Variable, ...]:
    return tuple(Variable(name, *column_and_kind) for name, column_and_kind in columns.items())


def _step(roles: Roles, has_lags: bool) -> list[Message]:
    """The note on what a lag counts in, if that needs saying."""
    if has_lags and roles.time is None:
        return [Message("time.by_row")]
    if roles.step is None or roles.step == TimeStep():
        return []
    return [Message("time.step_is", column=quoted(roles.time or ""), step=roles.step.name)]


def _responses(left: Node, algebra: Algebra) -> tuple[Response, ...]:
    """Read a formula's left side: one response, or each of those in cbind."""
    responses: dict[str, Response] = {}
    for node in left.children if left.calls("cbind") and left.children else [left]:
        name = written(node, algebra.plain)
        if name in responses:
            raise Mistake(node, Message("formula.response_twice"))
        if node.kind == "keyword":
            raise Mistake(node, Message("formula.named_response"))
        responses[name] = Response(node, name, algebra.polynomial(node))
    return tuple(responses.values())


def _sum_of_responses(left: Node, algebra: Algebra) -> list[Message]:
    """A note if the response is a sum of columns, since some other programs take a + b ~ x for two fits."""
    if left.kind != "sum" or "-" in left.signs or sum(any(child.names()) for child in left.children) < 2:
        return []
    parts = ", ".join(written(child, algebra.spelled) for child in left.children)
    return [
        Message(
            "notes.summed_response", response=quoted(written(left, algebra.plain)), parts=printable(parts)
        )
    ]


def _standing_alone(text: str, binder: Binder) -> Node:
    """Bind the text of weights or of a subset.

    Those decide which rows are fitted, so they cannot learn from them.
    """
    with within(text):
        node = binder.condition(expression(text)) if binder.in_subset else binder.bound(expression(text))
        for call in binder.transforms.values():
            raise Mistake(call, Message("formula.cannot_learn", function=call.text))
        Algebra(binder.columns).polynomial(node)  # to find any mistake in it
    return node
