"""A formula bound to the types of its columns, and the design matrix that it gives once levels are known."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

from sumsq.columns import CONSTANT, Family, Form, Label, Monomial
from sumsq.formula.absorbed import Effect, dummy_term, effect_name
from sumsq.formula.algebra import UNIT, Polynomial, add
from sumsq.formula.references import level_named
from sumsq.formula.shifts import LaggedColumn
from sumsq.formula.steps import TimeStep
from sumsq.formula.syntax import Node, spelled
from sumsq.formula.terms import MAX_TERMS, Term
from sumsq.messages import Message, SumsqError, listed, quoted
from sumsq.sources import Kind

# For each transform by its text: a centre and a spread, the knots with both ends, or the range of a cut.
Learned: TypeAlias = tuple[tuple[str, tuple[Fraction, ...]], ...]


class Variable(NamedTuple):
    """A name in the formula, the column that it stands for, and what that holds."""

    name: str
    column: str
    kind: Kind


class Roles(NamedTuple):
    """The columns that a fit uses outside its formula, and the condition that its rows meet."""

    weights: str | None = None
    freq: str | None = None
    clusters: tuple[Effect, ...] = ()  # each way of clustering has one column, or a combination of several
    groups: tuple[str, ...] = ()
    subset: str | None = None
    computed_weights: bool = False  # `weights` is an expression, which names a variable as a column would
    time: str | None = None
    time_parts: tuple[str, ...] = ()  # the columns from which `time` is put together, if it is
    panel: str | None = None
    is_one_series: bool = False  # the user has ruled out a panel
    step: TimeStep | None = None  # of `time`, where lags have learned it from the rows
    effects_as_terms: bool = False  # the estimator cannot absorb fixed effects

    @property
    def has_sigma(self) -> bool:
        """Whether the weights are those of a column or an expression of known errors."""
        return (self.weights or "").startswith("precision(")

    @property
    def cluster_names(self) -> tuple[str, ...]:
        return tuple(map(effect_name, self.clusters))

    @property
    def cluster_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for way in self.clusters for column in way))


class Response(NamedTuple):
    node: Node
    name: str
    polynomial: Polynomial


class Column(NamedTuple):
    """A column of the design matrix."""

    name: str
    term: Term
    levels: Mapping[str, str]  # of the term's categories
    form: Form


@dataclass(frozen=True, eq=False)
class Design:
    """All that a formula says, bound to the types of its columns.

    `bind` makes it again from its first five fields, which are plain data.
    """

    formula: str
    variables: tuple[Variable, ...]
    dot: tuple[str, ...]
    roles: Roles
    learned: Learned
    response: Node
    response_name: str
    outcome: Polynomial
    offset: Polynomial
    offsets: tuple[str, ...]  # its parts, as they are shown
    terms: tuple[Term, ...]
    absorbed: tuple[Effect, ...]
    references: Mapping[str, str]
    computed: Mapping[str, Node]  # the variables that are evaluated in float64
    notes: tuple[Message, ...]
    binned: Mapping[str, Node] = field(default_factory=dict)  # the categories that `cut` and its kin make
    transforms: Mapping[str, Node] = field(default_factory=dict)  # the calls that learn from the rows
    shifts: Mapping[str, LaggedColumn] = field(default_factory=dict)  # the columns that are lags of others
    subset: Node | None = None
    responses: tuple[Response, ...] = ()  # those of cbind, which are all read and summed, whichever is fitted
    choice: int = 0  # which of them that is
    reference_first: bool = False  # in every term, as in models of format 1
    endogenous: tuple[Term, ...] = ()  # the last of `terms`, which are instrumented
    instruments: tuple[Term, ...] = ()  # beside the other terms, which are their own

    @cached_property
    def bound(self) -> Mapping[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    @property
    def joint(self) -> "Design":
        """The design with its instruments as more terms: all that a fit reads and sums."""
        return self._joint if self.instruments else self

    @cached_property
    def _joint(self) -> "Design":
        return replace(self, terms=self.terms + self.instruments, endogenous=(), instruments=())

    @property
    def structural(self) -> "Design":
        """The design without its instruments, which is all that new rows need."""
        return self._structural if self.instruments else self

    @cached_property
    def _structural(self) -> "Design":
        binned = {name: call for name, call in self.binned.items() if name in self.factors}
        return replace(self, binned=binned, endogenous=(), instruments=())

    @property
    def intercept(self) -> bool:
        return bool(self.terms) and not self.terms[0].pieces

    @cached_property
    def whole_terms(self) -> tuple[Term, ...]:
        """The terms, with all the columns of a spline as one."""
        return tuple({id(term.whole): term.whole for term in self.terms}.values())

    @cached_property
    def tested_terms(self) -> tuple[Term, ...]:
        """The terms as they are tested: the columns of a spline, or the powers of a `poly`, are one."""
        return tuple({id(term.tested): term.tested for term in self.terms}.values())

    @property
    def centred(self) -> bool:
        """Whether R² compares the fit with the mean, rather than with zero."""
        return self.intercept or bool(self.absorbed)

    @property
    def effect_names(self) -> tuple[str, ...]:
        return tuple(map(effect_name, self.absorbed))

    @cached_property
    def all_effects(self) -> tuple[Effect, ...]:
        """The fixed effects, whether they are absorbed or have their dummies among the terms."""
        as_terms = (tuple(piece.name for piece in term.pieces) for term in self.terms if term.is_effect)
        return (*self.absorbed, *as_terms)

    @property
    def all_effect_names(self) -> tuple[str, ...]:
        return tuple(map(effect_name, self.all_effects))

    @property
    def effect_columns(self) -> tuple[str, ...]:
        """The columns that the fixed effects are made of."""
        return tuple(dict.fromkeys(name for effect in self.absorbed for name in effect))

    @cached_property
    def cohorts(self) -> Term | None:
        """The term of `sunab`, if there is one."""
        return next((term for term in self.terms if term.pieces and term.pieces[0].node.calls("sunab")), None)

    @property
    def cuts(self) -> dict[str, Node]:
        """The categories that are intervals of a number."""
        return {name: call for name, call in self.binned.items() if call.calls("cut")}

    @property
    def dates(self) -> tuple[str, ...]:
        """The columns of dates that the right side of the formula names."""
        named = {self.shifts[name].column if name in self.shifts else name for name in self.needed}
        return tuple(dict.fromkeys(c for _, c, kind in self.variables if kind == "date" and c in named))

    def kind_of(self, column: str) -> Kind:
        """What a column holds when it is read as numbers."""
        kind = next(variable.kind for variable in self.variables if variable.column == column)
        return "number" if kind == "category" else kind

    @property
    def outcomes(self) -> list[Polynomial]:
        return [response.polynomial for response in self.responses] or [self.outcome]

    @property
    def is_of_changes(self) -> bool:
        """Whether the response sets a column against its own past or future, as `diff` does."""
        names = {name.text for name in self.response.names()}
        return len(names) > 1 and not names.isdisjoint(self.shifts)

    def choosing(self, choice: int) -> "Design":
        """Give the design of one of several responses."""
        node, name, polynomial = self.responses[choice]
        chosen = replace(self, response=node, response_name=name, outcome=polynomial, choice=choice)
        if not self.factors:
            vars(chosen)["plain_columns"] = self.plain_columns  # which every response shares
        return chosen

    def of_each_response(self) -> list["Design"]:
        return [self.choosing(choice) for choice in range(len(self.responses))] or [self]

    def with_dummies(self, effects: Collection[Effect]) -> "Design":
        """The same model with dummy terms, before the others, in place of some of its absorbed effects."""
        absorbed = tuple(effect for effect in self.absorbed if effect not in effects)
        intercept = [] if absorbed else [Term((), UNIT, frozenset())]
        dummies = [dummy_term(effect) for effect in self.absorbed if effect in effects]
        return replace(self, terms=(*intercept, *dummies, *self.terms), absorbed=absorbed)

    @property
    def weighting(self) -> Node | None:
        """The expression that gives the weights, if they are not a column."""
        return self.computed[spelled(self.roles.weights or "")] if self.roles.computed_weights else None

    @cached_property
    def unlearned(self) -> Mapping[str, Node]:
        """The transforms that have yet to see the rows. Until they have, the design can only be looked at."""
        used = (*self.computed.values(), *self.binned.values())
        if not any(part.is_unsettled for node in used for part in node.walk()):
            return {}
        read = {*self.numeric, *self.texts_in(*used)}  # a term that is subtracted again may name others
        return {
            name: call
            for name, call in self.transforms.items()
            if call.is_unsettled and {*self.numbers_in(call), *self.texts_in(call)} <= read
        }

    @cached_property
    def target(self) -> Form:
        """What is fitted: the response less the offset."""
        return form(add(self.outcome, self.offset, -1))

    @cached_property
    def weight(self) -> Monomial:
        """The product of variables that weighs a row: any weights, and any frequencies."""
        return tuple(
            sorted(spelled(name) for name in (self.roles.weights, self.roles.freq) if name is not None)
        )

    @property
    def frequency(self) -> Monomial:
        return () if self.roles.freq is None else (spelled(self.roles.freq),)

    @cached_property
    def factors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.factors))

    def columns_of(self, polynomials: Iterable[Polynomial]) -> dict[str, Kind]:
        """The numeric columns that some polynomials are made of, and what each holds."""
        used = {name for polynomial in polynomials for monomial in polynomial for name in monomial}
        return self._numbers(used, (self.computed[name] for name in used & self.computed.keys()))

    def _numbers(self, variables: Collection[str], nodes: Iterable[Node]) -> dict[str, Kind]:
        """The columns that are some variables or are named in some nodes, and what each holds as a number."""
        inside = {name.text for node in nodes for name in node.names()}
        return {
            column: "number" if kind == "category" else kind
            for name, column, kind in self.variables
            if name in inside or spelled(column) in variables
        }

    def numbers_in(self, *nodes: Node) -> dict[str, Kind]:
        """The columns that some expressions read as numbers, and what each holds."""
        return self._numbers((), nodes)

    def texts_in(self, *nodes: Node) -> tuple[str, ...]:
        """The columns whose text some expressions compare."""
        labels = (part for node in nodes for part in node.walk() if part.kind == "label")
        return tuple(dict.fromkeys(self.bound[label.text].column for label in labels))

    @property
    def _comparisons(self) -> list[Node]:
        trees = (*filter(None, [self.subset]), *self.computed.values())
        return [part for tree in trees for part in tree.walk() if part.kind == "comparison"]

    @cached_property
    def named_levels(self) -> Mapping[str, tuple[str, ...]]:
        """For each category, the levels that conditions ask for by name."""
        named: dict[str, tuple[str, ...]] = {}
        for node in self._comparisons:
            sides = [side.bare for side in node.children]
            members = [member for side in sides for member in (side.value if side.kind == "list" else [side])]
            texts = tuple(member.text[1:-1] for member in members if member.kind == "text")
            for column in self.texts_in(node) if set(node.signs[1:]) <= {"==", "!=", "in", "not in"} else ():
                named[column] = tuple(dict.fromkeys(named.get(column, ()) + texts))
        return named

    @property
    def compared_dates(self) -> list[str]:
        """The columns of dates that conditions read."""
        return [column for column, kind in self.numbers_in(*self._comparisons).items() if kind == "date"]

    def _inner_nodes(self, polynomials: Iterable[Polynomial]) -> list[Node]:
        """The expressions behind the computed variables of some polynomials, and those of the cuts."""
        used = dict.fromkeys(
            name for polynomial in polynomials for monomial in polynomial for name in monomial
        )
        return [
            *(self.computed[name] for name in used if name in self.computed),
            *self.structural.binned.values(),
        ]

    @property
    def predictors(self) -> list[Polynomial]:
        return [self.offset, *(term.polynomial for term in self.terms)]

    @cached_property
    def inputs(self) -> Mapping[str, Kind]:
        """The numeric columns that a prediction needs."""
        return {**self.columns_of(self.predictors), **self.numbers_in(*self.structural.binned.values())}

    @cached_property
    def text_inputs(self) -> tuple[str, ...]:
        """The columns whose text a prediction compares, as in I(g == "a")."""
        return self.texts_in(*self._inner_nodes(self.predictors))

    @cached_property
    def needed(self) -> tuple[str, ...]:
        """All the columns that a prediction needs, in the order of the formula."""
        wanted = {*self.inputs, *self.text_inputs, *self.factors, *self.effect_columns}
        return tuple(dict.fromkeys(v.column for v in self.variables if v.column in wanted))

    @cached_property
    def numeric(self) -> Mapping[str, Kind]:
        """The numeric columns of the terms, the instruments and the response."""
        return {**self.joint.inputs, **self.columns_of(self.outcomes)}

    @cached_property
    def families(self) -> tuple[Family, ...]:
        """The columns to sum: the constant, and every monomial of the terms and the target.

        `lone_responses` come last.
        """
        terms = self.joint.terms
        inside = (Family(term.factors, monomial) for term in terms for monomial in term.polynomial)
        counts = (Family(term.factors, ()) for term in terms if term.factors)
        outside = (
            Family((), monomial) for polynomial in (*self.outcomes, self.offset) for monomial in polynomial
        )
        distinct = dict.fromkeys((CONSTANT, *inside, *counts, *outside))
        last = [Family((), m) for m in self.lone_responses]
        return (*(family for family in distinct if family not in last), *last)

    @cached_property
    def lone_responses(self) -> tuple[Monomial, ...]:
        """The responses of cbind whose variable is nowhere else. No fit needs the product of two."""
        if len(self.responses) < 2 or self.absorbed:
            return ()
        uses = Counter(
            name for polynomial in (*self.outcomes, *self.predictors) for m in polynomial for name in m
        )
        return tuple(
            m for outcome in self.outcomes if len(outcome) == 1 for m in outcome if len(m) == 1 == uses[m[0]]
        )

    def columns(self, levels: Mapping[str, Sequence[str]]) -> tuple[Column, ...]:
        """List the columns of the design matrix, given each category's levels with the reference first."""
        self.check_width({name: len(its_levels) for name, its_levels in levels.items()})
        columns = []
        for term in self.terms:
            names = [piece.name for piece in reversed(term.pieces) if piece.is_category]
            for chosen in product(*(self._coded(term, name, levels[name]) for name in names)):
                cell = dict(zip(names, chosen, strict=True))
                name = ":".join(f"{p.name}[{cell[p.name]}]" if p.is_category else p.name for p in term.pieces)
                columns.append(Column(name or "Intercept", term, cell, form(term.polynomial, cell)))
        seen: Counter[str] = Counter()
        for j, column in enumerate(columns):  # a column of the data may be called "Intercept" or "x^2"
            columns[j] = column._replace(name=column.name + "'" * seen[column.name])
            seen[column.name] += 1
        return tuple(columns)

    def _coded(self, term: Term, factor: str, levels: Sequence[str]) -> Sequence[str]:
        """The levels of a category that get a column in a term.

        Where an interaction has them all, one that `ref=` names comes last: if any is aliased, it is that
        one.
        """
        if levels and (omitted := next((piece.omitted for piece in term.pieces if piece.name == factor), ())):
            left_out = {level_named(factor, levels, level) for level in omitted}
            return [level for level in levels if level not in left_out]
        if factor not in term.full:
            return levels[1:]
        if factor in self.references and len(term.pieces) > 1 and not self.reference_first:
            return [*levels[1:], *levels[:1]]
        return levels

    @cached_property
    def plain_columns(self) -> tuple[Column, ...]:
        """With no categories, the columns are the same for any data."""
        return self.columns({})

    def check_width(self, levels: Mapping[str, int]) -> None:
        """Refuse a design that would be too wide with so many levels of each category."""
        width = sum(
            math.prod(levels[f] - (f not in t.full) for f in t.factors) for t in self.terms if t.pieces
        )
        if width > MAX_TERMS and (effects := [effect_name(t.factors) for t in self.terms if t.is_effect]):
            raise SumsqError.of("effects.too_many_dummies", effects=listed(effects), most=MAX_TERMS)
        if width > MAX_TERMS:
            name = max(levels, key=lambda name: levels[name])
            raise SumsqError.of(
                "formula.too_wide",
                name=quoted(name),
                count=levels[name],
                most=MAX_TERMS,
                spelled=spelled(name),
            )


def form(polynomial: Polynomial, levels: Mapping[str, str] | None = None) -> Form:
    """Turn a polynomial into a column: on all rows, or only on those with the given levels."""
    cell = tuple(sorted(levels.items())) if levels else ()
    return {Label(cell, monomial): c for monomial, c in polynomial.items()}
