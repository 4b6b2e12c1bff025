"""The options of `compare`: which terms are shown, under what labels, and with how many digits and stars."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import Any, Self

from sumsq.estimators.result import Result
from sumsq.formula import same_name
from sumsq.formula.design import Column
from sumsq.messages import LANGUAGES, SumsqError, catalogue, quoted, suggestion
from sumsq.present.equation import term_names
from sumsq.present.numbers import figure, last_place, resolving, to_place

USUAL_LEVELS = (0.05, 0.01, 0.001)


def columns_of(fits: Sequence[Result]) -> dict[str, Column]:
    """Every fit's coefficients by name, in the order of their first appearance."""
    columns: dict[str, Column] = {}
    for fit in fits:
        for column in fit.problem.columns[fit.n_dummies :]:
            columns.setdefault(column.name, column)
    return columns


def chosen_terms(columns: Mapping[str, Column], keep: Any, drop: Any) -> list[str]:
    """The coefficients that `keep` names, in its order, less those that `drop` names."""

    def named(option: str, given: Any) -> list[str]:
        texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not all(isinstance(text, str) for text in texts):
            raise SumsqError.of("compare.error.not_names", option=option)
        return [name for text in texts for name in _meant(option, text, columns)]

    kept = columns if keep is None else dict.fromkeys(named("keep", keep))
    dropped = set() if drop is None else set(named("drop", drop))
    return [name for name in kept if name not in dropped]


def _meant(option: str, text: str, columns: Mapping[str, Column]) -> list[str]:
    """The coefficients that a name stands for: its own, all the levels of a term, or those that fit a *."""
    names, terms = list(columns), list(dict.fromkeys(column.term.name for column in columns.values()))
    text = _plain_intercept(text, names)
    if (at := same_name(text, names)) is not None:
        return [names[at]]
    if (at := same_name(text, terms)) is not None:
        return [name for name in names if columns[name].term.name == terms[at]]
    pattern = re.sub(r"[?\[]", r"[\g<0>]", text)  # only * is a wildcard
    if fitting := [name for name in names if fnmatchcase(name, pattern)]:
        return fitting
    remedy = suggestion(text, dict.fromkeys([*terms, *names]))
    raise SumsqError.of("compare.error.no_term", option=option, name=quoted(text), remedy=remedy)


def _plain_intercept(text: str, names: Sequence[str]) -> str:
    """The intercept may be asked for by the name that a page gives it."""
    shown = text not in names and text in (catalogue("summary", lang)("intercept") for lang in LANGUAGES)
    return "Intercept" if shown else text


@dataclass(frozen=True)
class Relabelling:
    """The words that stand for terms, responses, weights, fixed effects and clusters."""

    given: Mapping[str, str]
    usual: Mapping[str, str]  # of the coefficients, in the language in use

    @classmethod
    def of(cls, fits: Sequence[Result], labels: Any) -> Self:
        if not isinstance(labels, Mapping | None):
            raise SumsqError.of("compare.error.labels")
        columns = columns_of(fits)
        known = [*columns, *(piece.name for column in columns.values() for piece in column.term.pieces)]
        for fit in fits:
            roles = fit.design.roles
            known += [fit.design.response_name, *fit.design.all_effect_names, *roles.cluster_names]
            known += filter(None, [roles.weights, roles.freq])
        known, given = list(dict.fromkeys(known)), {}
        for name, label in (labels or {}).items():
            if (at := same_name(_plain_intercept(str(name), known), known)) is None:
                remedy = suggestion(str(name), known)
                raise SumsqError.of(
                    "compare.error.no_term", option="labels", name=quoted(str(name)), remedy=remedy
                )
            given[known[at]] = str(label)
        usual = {
            name: shown
            for fit in fits
            for name, shown in zip(fit.problem.names, term_names(fit), strict=True)
        }
        return cls(given, usual)

    def __call__(self, name: str) -> str:
        return self.given.get(name, name)

    def of_term(self, column: Column) -> str:
        """A coefficient's own label; or else one made from those of its variables and levels."""

        def part(name: str) -> str | None:
            if name not in column.levels:
                return self.given.get(name)
            level_label = self.given.get(f"{name}[{column.levels[name]}]")
            return level_label or (f"{self(name)}: {column.levels[name]}" if name in self.given else None)

        if column.name in self.given:
            return self.given[column.name]
        names = [piece.name for piece in column.term.pieces]
        if not any(map(part, names)):
            return self.usual[column.name]
        return " × ".join(part(n) or (f"{n}[{column.levels[n]}]" if n in column.levels else n) for n in names)


def star_levels(stars: Any) -> dict[str, float]:
    """Each mark with the p-value below which it is given, from the weakest to the strongest."""
    if stars is None or isinstance(stars, bool):
        stars = USUAL_LEVELS if stars else ()
    given = (
        stars.values() if isinstance(stars, Mapping) else stars if isinstance(stars, Iterable) else [stars]
    )
    levels = list(given)
    if not all(isinstance(p, Real) and 0 < float(p) < 1 for p in levels) or len(set(levels)) < len(levels):
        raise SumsqError.of("compare.error.stars", value=quoted(str(stars)))
    if isinstance(stars, Mapping):
        return {str(mark): float(stars[mark]) for mark in sorted(stars, key=stars.__getitem__, reverse=True)}
    return {"*" * count: float(p) for count, p in enumerate(sorted(levels, reverse=True), 1)}


@dataclass(frozen=True)
class Precision:
    """Significant digits, or else decimal places."""

    digits: int
    decimals: int | None

    @classmethod
    def of(cls, digits: Any, decimals: Any) -> Self:
        if digits is not None and decimals is not None:
            raise SumsqError.of("compare.error.digits_and_decimals")
        for option, value, least in ("digits", digits, 1), ("decimals", decimals, 0):
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= 17):
                raise SumsqError.of(
                    "compare.error.digits", option=option, value=quoted(str(value)), least=least
                )
        return cls(4 if digits is None else int(digits), None if decimals is None else int(decimals))

    def of_term(self, value: float, error: float = math.nan) -> str:
        """An estimate or its error. One that the decimals would turn into 0 keeps its first digit."""
        if self.decimals is not None and 0 < abs(value) <= 10**-self.decimals / 2:
            return to_place(value, last_place(value, 1))
        return self(value, error)

    def __call__(self, value: float, error: float = math.nan) -> str:
        """A figure. Significant digits are added until they reach the second digit of the error."""
        if not math.isfinite(value):
            return figure(value)
        if self.decimals is not None and abs(value) < 1e15:
            return f"{value:z,.{self.decimals}f}"
        digits = max(self.digits, min(resolving(value, error, self.digits), 10))
        return to_place(value, last_place(value, digits)) if value else "0"
