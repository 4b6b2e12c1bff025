"""The coefficients of several fits, lined up by what they mean, and the labels that they get."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Self

from sumsq.estimators.result import Result
from sumsq.formula import Column, same_name, spelled
from sumsq.messages import SumsqError, catalogue, quoted, suggestion

POWERS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(eq=False)
class SharedTerm:
    """One coefficient, wherever it occurs. x:w is w:x, but a level against another reference is another."""

    references: Mapping[str, str]  # of its categories that have one
    columns: dict[int, Column] = field(default_factory=dict)  # by the fit's place
    places: dict[int, int] = field(default_factory=dict)  # of those columns in their fits
    has_namesake: bool = False

    @property
    def column(self) -> Column:
        return next(iter(self.columns.values()))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns.values()]

    @property
    def term_names(self) -> list[str]:
        return [column.term.name for column in self.columns.values()]


def shared_terms(fits: Sequence[Result]) -> list[SharedTerm]:
    """Every fit's coefficients, in the order of their first appearance."""
    by_meaning: dict[Any, dict[Any, SharedTerm]] = {}
    terms = []
    for place, fit in enumerate(fits):
        for j in fit.problem.reported:
            column = fit.problem.columns[j]
            references = dict(_references(fit, column))
            pieces = frozenset((piece.name, column.levels.get(piece.name)) for piece in column.term.pieces)
            namesakes = by_meaning.setdefault(pieces, {})
            if (term := namesakes.get(key := frozenset(references.items()))) is None:
                terms.append(term := namesakes.setdefault(key, SharedTerm(references)))
            term.columns[place], term.places[place] = column, j
            for namesake in namesakes.values():
                namesake.has_namesake = len(namesakes) > 1
    return terms


def _references(fit: Result, column: Column) -> Iterator[tuple[str, str]]:
    for piece in column.term.pieces if column.term is not fit.design.cohorts else ():
        if piece.is_category and (piece.omitted or piece.name not in column.term.full):
            yield piece.name, ", ".join(piece.omitted) or fit.problem.levels[piece.name][0]


def chosen_terms(terms: Sequence[SharedTerm], keep: Any, drop: Any) -> list[SharedTerm]:
    """The coefficients that `keep` names, in its order, less those that `drop` names."""

    def named(option: str, given: Any) -> list[SharedTerm]:
        texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not all(isinstance(text, str) for text in texts):
            raise SumsqError.of("compare.error.not_names", option=option)
        return [term for text in texts for term in _meant(option, text, terms)]

    kept = terms if keep is None else dict.fromkeys(named("keep", keep))
    dropped = set() if drop is None else set(named("drop", drop))
    return [term for term in kept if term not in dropped]


def _meant(option: str, text: str, terms: Sequence[SharedTerm]) -> list[SharedTerm]:
    """The coefficients that a name stands for: its own, all the levels of a term, or those that fit a *."""
    names = [name for term in terms for name in term.names]
    wholes = [name for term in terms for name in term.term_names]
    if (at := same_name(text, names)) is not None:
        return [term for term in terms if names[at] in term.names]
    if (at := same_name(text, wholes)) is not None:
        return [term for term in terms if wholes[at] in term.term_names]
    pattern = re.sub(r"[?\[]", r"[\g<0>]", text)  # only * is a wildcard
    if fitting := [term for term in terms if any(fnmatchcase(name, pattern) for name in term.names)]:
        return fitting
    remedy = suggestion(text, dict.fromkeys([*wholes, *names]))
    raise SumsqError.of("compare.error.no_term", option=option, name=quoted(text), remedy=remedy)


@dataclass(frozen=True)
class Relabelling:
    """The words that stand for terms, variables, weights, fixed effects, clusters and measures."""

    given: Mapping[str, str]
    variables: Sequence[str]  # the columns of the data that the fits use
    is_spelled_out: bool  # whether a term with no label is in words too, as "g: b × x²" for g[b]:x^2

    @classmethod
    def of(cls, fits: Sequence[Result], labels: Any, measures: Sequence[str], is_spelled_out: bool) -> Self:
        if not isinstance(labels, Mapping | None):
            raise SumsqError.of("compare.error.labels")
        columns = [column for fit in fits for column in fit.problem.columns[fit.n_dummies :]]
        variables = list(dict.fromkeys(variable.column for fit in fits for variable in fit.design.variables))
        known = [name for column in columns for name in (column.name, *(p.name for p in column.term.pieces))]
        for fit in fits:
            roles = fit.design.roles
            known += [fit.design.response_name, *fit.design.all_effect_names, *roles.cluster_names]
            known += filter(None, [roles.weights, roles.freq])
        known, given = list(dict.fromkeys([*known, *variables, *measures])), {}
        for name, label in (labels or {}).items():
            if (at := same_name(str(name), known)) is None:
                remedy = suggestion(str(name), known)
                raise SumsqError.of(
                    "compare.error.no_term", option="labels", name=quoted(str(name)), remedy=remedy
                )
            given[known[at]] = str(label)
        return cls(given, variables, is_spelled_out)

    def __call__(self, name: str) -> str:
        """A name's own label; or else the name, with those of the variables in it."""
        if name in self.given:
            return self.given[name]
        if self.is_spelled_out and (centred := re.fullmatch(r"center\(([^()]*)\)", name)):
            return catalogue("compare")("centred", name=self(centred[1]))
        words = {
            spelled(column): self.given.get(column, self.given.get(spelled(column), column))
            for column in self.variables
            if self.is_spelled_out or self.given.keys() & {column, spelled(column)}
        }
        if not (words and any(spelling in name for spelling in words)):
            return name
        variable = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return re.sub(
            rf"(?<![\w.`])({variable})(?![\w.(`])(?:\^(\d+)(?![\d.]))?",
            lambda match: words[match[1]] + (match[2] or "").translate(POWERS),
            name,
        )

    def of_measure(self, name: str, usual: str) -> str:
        return usual if name in self.variables else self.given.get(name, usual)

    def own(self, term: SharedTerm) -> str | None:
        """The label that was given for a coefficient itself."""
        return next((self.given[name] for name in term.names if name in self.given), None)

    def of_term(self, term: SharedTerm, tells_apart: bool = True) -> str:
        """A coefficient's own label, or one made from its variables'. A namesake also names its reference."""
        column, say = term.column, catalogue("compare")
        label = self.own(term) or self._made(column)
        if not (tells_apart and term.has_namesake and term.references):
            return label
        return say("against", label=label, references=tuple(term.references.values()))

    def _made(self, column: Column) -> str:
        def part(name: str, level: str | None) -> str:
            if level is None:
                return self(name)
            as_written = f"{name}[{level}]"
            if as_written in self.given:
                return self.given[as_written]
            return f"{self(name)}: {level}" if self.is_spelled_out or self(name) != name else as_written

        if not column.term.pieces:
            intercept = catalogue("summary")("intercept")
            return column.name if intercept in self.variables else intercept
        factors = [
            # The columns of `sunab` go by the name of the period.
            (
                piece.node.variable.text if piece.node.calls("sunab") else piece.name,
                column.levels.get(piece.name),
            )
            for piece in column.term.pieces
        ]
        as_written = [name if level is None else f"{name}[{level}]" for name, level in factors]
        parts = [part(*factor) for factor in factors]
        return column.name if parts == as_written and not self.is_spelled_out else " × ".join(parts)
