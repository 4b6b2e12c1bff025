"""Turns a seed into a case: a table, a call of an estimator, and a source."""

import inspect
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache

import numpy as np
from combinations.features import AXES, ESTIMATORS, NOT_DRAWN, REFUSED, TERMS, clashes
from combinations.sources import SOURCES, able_to_hold
from combinations.tables import draw_table

import sumsq

MAX_EXTRA_TERMS = 3
MAX_WINDOWS = 50  # under most options each is a fit of its own


@dataclass(frozen=True, eq=False)
class Case:
    seed: int
    tags: frozenset
    table: object = None
    source: object = None
    function: str = "ols"
    response: str = "y"
    terms: list = field(default_factory=list)
    effects: list = field(default_factory=list)
    instruments: str = ""
    kept_rows: object = None
    options: dict = field(default_factory=dict)

    @property
    def formula(self):
        sections = [" + ".join(self.terms), " + ".join(self.effects), self.instruments]
        return f"{self.response} ~ {' | '.join(filter(None, sections))}"

    def fit(self, data, **options):
        return getattr(sumsq, self.function)(self.formula, data, **self.options | options)

    def without(self, *keywords):
        return replace(
            self, options={key: value for key, value in self.options.items() if key not in keywords}
        )

    def __str__(self):
        keywords = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return (
            f"seed {self.seed}: sumsq.{self.function}({self.formula!r}, data{keywords})"
            f" on {self.table.height} rows, source: {self.source.name}"
        )


CASE_FIELDS = {case_field.name for case_field in fields(Case)}


@lru_cache(maxsize=1000)
def draw_case(seed, refused=False):
    """A combination that the manual allows, or with `refused`, one that it refuses for just one reason."""
    rng = np.random.default_rng([seed, refused])
    table = draw_table(rng)
    # An allowed case keeps its estimator through the retries, so that strict estimators stay frequent.
    estimator = _pick(rng, ESTIMATORS)
    while True:
        features = [estimator if axis is ESTIMATORS and not refused else _pick(rng, axis) for axis in AXES]
        features += [] if "line" in features[0].tags else _pick_terms(rng)
        case = _combine(seed, features)
        if case and len(clashes(case.tags, REFUSED)) == refused:
            sources = able_to_hold(case.tags, SOURCES)
            table = table.head(MAX_WINDOWS) if "windows" in case.tags else table
            return replace(case, table=table, source=sources[rng.integers(len(sources))])


def _probabilities(features):
    odds = np.array([feature.odds for feature in features])
    return odds / odds.sum()


def _pick(rng, axis):
    return axis[rng.choice(len(axis), p=_probabilities(axis))]


def _pick_terms(rng):
    count = rng.integers(1, MAX_EXTRA_TERMS + 1)
    return [TERMS[index] for index in rng.choice(len(TERMS), count, replace=False, p=_probabilities(TERMS))]


def _combine(seed, features):
    """The case that has all these features, or None if they do not go together."""
    terms, parts = ["x"], {}
    for feature in features:
        for key, value in feature.parts.items():
            if key == "terms":
                terms += value
            elif key not in parts:
                parts[key] = value
            elif parts[key] != value:
                return None
    options = {key: parts.pop(key) for key in list(parts) if key not in CASE_FIELDS}
    tags = frozenset().union(*(feature.tags for feature in features))
    case = Case(seed, tags, terms=terms, options=options, **parts)
    if clashes(tags, NOT_DRAWN) or ("no time" in tags and "time" in options):
        return None
    return (
        case if options.keys() <= inspect.signature(getattr(sumsq, case.function)).parameters.keys() else None
    )
