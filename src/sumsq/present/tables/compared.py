"""What a comparison holds, in either style: the cells of its terms, settings and measures."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from numbers import Integral, Real
from typing import Any, NamedTuple

from sumsq.estimators.result import Extras, Result
from sumsq.inference.treated import Treated
from sumsq.messages import (
    Message,
    SumsqError,
    Unavailable,
    available,
    catalogue,
    figure,
    listed,
    quoted,
    suggestion,
)
from sumsq.present import numbers
from sumsq.present.summary import covariance_name, has_named_errors, instrumentation
from sumsq.present.tables.captions import heading
from sumsq.present.tables.choices import Precision
from sumsq.present.tables.layout import Cell
from sumsq.present.tables.measures import CHANGES, FitMeasure, measured, missing_changes
from sumsq.present.tables.terms import Relabelling, SharedTerm

# What may stand under an estimate.
BELOW = ("std_error", "statistic", "p_value", "conf_int", "conf_low", "conf_high", "df", "std_coef", "vif")
TEST_MEASURES = ("n", "rmse", "mae", "r2")
# What has two decimals.
STATISTICS = ("statistic", "f", "f_change", "first_stage_f", "vif", "durbin_watson", "chi2")


class Entry(NamedTuple):
    """A label, with a cell for each model. `name` is that of a measure or a setting."""

    name: str
    label: str
    cells: tuple[Cell, ...]


@dataclass(frozen=True, kw_only=True)
class Compared:
    """Some fits, and their author's choices."""

    fits: Sequence[Result]
    titles: Sequence[str]
    terms: Sequence[SharedTerm]
    label: Relabelling
    figures: Sequence[str]  # of a term, beside its estimate or below it
    below: Sequence[str]  # those of them that are below
    measures: Sequence[str]
    shows_all_measures: bool  # or else only those that some fit has
    rows: Mapping[str, Sequence[Any] | None]
    stars: Mapping[str, float]
    precision: Precision
    level: float
    title: str
    notes: Sequence[str]
    scores: Mapping[str, Sequence[Mapping[str, float]]]  # of each fit, as "test" or "validated", if any

    @cached_property
    def _columns(self) -> list[dict[str, Any]]:
        extras = Extras("std_coef" in self.figures, "vif" in self.figures)
        return [fit.term_columns(self.level, extras) | {"estimate": fit.shown} for fit in self.fits]

    def value(self, term: SharedTerm, place: int, name: str) -> float:
        """A figure of a term in one fit, or NaN if it has none."""
        columns, j = self._columns[place], term.places.get(place)
        if j is not None and name == "df" and "std_error" in columns and "df" not in columns:
            return float(available(self.fits[place].covariance).df)
        if j is None or name not in columns:
            return math.nan
        is_rounding = name == "std_error" and self.fits[place].noiseless
        return float(columns[name][j]) * (0 if is_rounding else 1)

    @property
    def statistic_name(self) -> str:
        return "/".join(sorted({fit.choice.statistic_name for fit in self.fits}))

    def stars_of(self, p: float) -> str:
        return next((mark for mark in reversed([*self.stars]) if p < self.stars[mark]), "")

    def cell(self, term: SharedTerm, place: int, name: str) -> Cell:
        """A figure of a term in one fit, with no brackets or stars."""
        if name == "conf_int":
            ends = [self.cell(term, place, end).text for end in ("conf_low", "conf_high")]
            return Cell(", ".join(ends)) if all(ends) else Cell()
        if name == "estimate" and term.places.get(place) in self.fits[place].aliases:
            return Cell(catalogue("summary")("aliased"))
        if not math.isfinite(value := self.value(term, place, name)):
            return Cell()
        if name not in ("estimate", "std_error", "conf_low", "conf_high"):
            return self._figure(name, value)
        estimate, error = (self.value(term, place, part) for part in ("estimate", "std_error"))
        return Cell(self.precision.for_term(estimate, error)(value, error), value)

    def _figure(self, name: str, value: float) -> Cell:
        if isinstance(value, bool):
            return Cell(catalogue("tables")("yes" if value else "no"))
        if isinstance(value, Integral):
            return Cell(f"{value:,}", int(value))
        if not math.isfinite(value):
            return Cell(figure(value))
        if name.endswith("p_value"):
            text = numbers.published_probability(value)
        elif name in STATISTICS:
            text = f"{value:z,.2f}" if abs(value) < 1e9 else numbers.statistic(value)
        elif name == "df":
            text = numbers.degrees(value)
        else:  # a figure in the data's own units must not round to 0, as a share may
            is_share = re.search("r2($|_)|std_coef", name)
            text = (self.precision if is_share else self.precision.for_term(value, 0))(value, name=name)
        return Cell(text, float(value))

    @cached_property
    def measured(self) -> list[dict[str, FitMeasure]]:
        return measured(self.fits, self.measures)

    @cached_property
    def entries(self) -> list[list[Entry]]:
        """The responses, the settings with the author's own rows, the measures, and the scores on test rows.

        A row of the author's takes the place of one that has its label, and with None removes that.
        """
        responses = _words("response", (self.label(fit.design.response_name) for fit in self.fits))
        blocks = [[responses], list(self._settings()), list(self._measures()), list(self._scores())]
        for label, values in self.rows.items():
            block = next((block for block in blocks if any(entry.label == label for entry in block)), None)
            own = [] if values is None else [Entry("", label, tuple(map(self._own_cell, values)))]
            if block is not None:
                place = [entry.label for entry in block].index(label)
                block[place : place + 1] = own
            elif own:
                blocks[1].insert(sum(entry.name in ("", "effect") for entry in blocks[1]), own[0])
            else:
                offer = suggestion(label, (entry.label for block in blocks for entry in block))
                raise SumsqError.of("compare.error.no_row", label=quoted(label), remedy=offer)
        return blocks

    def _own_cell(self, value: Any) -> Cell:
        if isinstance(value, bool):
            return Cell(catalogue("compare")("yes" if value else "no"))
        if isinstance(value, Integral):  # which may be a year
            return Cell(f"{value:,}" if abs(int(value)) > 9999 else str(value), int(value))
        return (
            self._figure("", float(value))
            if isinstance(value, Real)
            else Cell("" if value is None else str(value))
        )

    def _settings(self) -> Iterator[Entry]:
        """The rows that say how each model was fitted, where there is anything to say."""
        say, fits, label = catalogue("compare"), self.fits, self.label
        for name in dict.fromkeys(name for fit in fits for name in fit.design.all_effect_names):
            cells = tuple(Cell(say("yes" if _has_effect(fit, name) else "no")) for fit in fits)
            yield Entry("effect", say("effect", name=label(name)), cells)
        sides = [instrumentation(fit.design) for fit in fits]
        rows = {
            "method": [str(fit.method) for fit in fits] if _methods_matter(fits) else [],
            "endogenous": [", ".join(map(label, side["terms"])) for side in sides],
            "instruments": [", ".join(map(label, side["instruments"])) for side in sides],
            "subset": [fit.design.roles.subset or "" for fit in fits],
            "weights": [label(fit.weights_shown or "") for fit in fits],
            "freq": [label(fit.design.roles.freq or "") for fit in fits],
            "errors": [self._errors(fit) for fit in fits],
        }
        yield from (_words(name, cells) for name, cells in rows.items() if any(cells))
        counts = list(map(_clusters, fits))
        for name in dict.fromkeys(name for count in counts for name in count):
            cells = tuple(self._figure("n", count[name]) if name in count else Cell() for count in counts)
            yield Entry("clusters", say("clusters", name=label(name)), cells)

    def _errors(self, fit: Result) -> str:
        if isinstance(fit.covariance, Unavailable):
            return ""
        if not has_named_errors(fit):
            return catalogue("compare")(f"errors_{fit.covariance.kind}")
        return covariance_name(
            fit.covariance, list(map(self.label, fit.design.roles.cluster_names)), brief=True
        )

    def _measures(self) -> Iterator[Entry]:
        def cell(name: str, found: FitMeasure | None) -> Cell:
            if found is None:
                return Cell()
            figure = self._figure(name, found.value)
            has_stars = found.test and figure.value is not None
            return (
                figure._replace(stars=self.stars_of(found.test.p_value))
                if found.test and has_stars
                else figure
            )

        for name in self.measures:
            by_fit = [of_fit.get(name) for of_fit in self.measured]
            if self.shows_all_measures or any(found and not math.isnan(found.value) for found in by_fit):
                usual = catalogue("compare")("n") if name == "n" else heading(name)
                yield Entry(
                    name, self.label.of_measure(name, usual), tuple(cell(name, found) for found in by_fit)
                )

    def _scores(self) -> Iterator[Entry]:
        say = catalogue("compare")
        for kind, scores in self.scores.items():
            for name in TEST_MEASURES if scores else ():
                cells = tuple(self._figure(name, score[name]) for score in scores)
                label = say(kind, measure=say("n") if name == "n" else heading(name))
                yield Entry(f"{kind}_{name}", label, cells)

    def legend(self, has_stars: bool, write_p: Callable[[float], str] = "{:g}".format) -> str:
        """The sentences on what is in brackets, on the stars, and on any average effect of `sunab`."""
        say, sentences = catalogue("compare"), []
        for name, brackets in self.brackets.items():
            if any(self.cell(term, place, name).text for term in self.terms for place in term.places):
                what = say(f"below.{name}", level=f"{100 * self.level:g}", statistic=self.statistic_name)
                sentences.append(say("in_round" if brackets == "()" else "in_square", what=what))
        if has_stars and self.stars:
            sentences.append(
                ", ".join(f"{mark} p < {write_p(level)}" for mark, level in self.stars.items()) + "."
            )
        return " ".join([*sentences, *self._average_effects(write_p)])

    def _average_effects(self, write_p: Callable[[float], str]) -> Iterator[str]:
        for fit, title in zip(self.fits, self.titles, strict=True):
            if not fit.has_average_effect:
                continue
            att = (treated := Treated.of(fit.problem)).figures(fit.delta)
            estimate, error, p = att["estimate"], att["std_error"], att["p_value"]
            start = f"{title}: " * (len(self.fits) > 1)
            if math.isfinite(p):
                write = self.precision.for_term(estimate, error)
                figures = {"estimate": write(estimate, error), "error": write(error, error)}
                figures["p"] = f"< {write_p(0.001)}" if p < 0.001 else f"= {write_p(round(p, 3))}"
                yield start + catalogue("compare")("att", **figures)
                yield from map(str, treated.caution(fit.problem, fit.unsafe()))
            elif math.isfinite(estimate):
                yield f"{start}{treated.note(fit.delta, ())}"

    @property
    def brackets(self) -> dict[str, str]:
        """Those of each figure below an estimate. An interval's are square, and the others' take turns."""
        others = [name for name in self.below if name != "conf_int"]
        return {name: "[]" if name == "conf_int" or others.index(name) % 2 else "()" for name in self.below}

    def under(self, term: SharedTerm, place: int, name: str) -> Cell:
        """A figure in its brackets."""
        cell = self.cell(term, place, name)
        return cell._replace(text=cell.text.join(self.brackets[name])) if cell.text else cell

    def remarks(self) -> Iterator[Message]:
        """What the author should know before trusting the table."""
        fits, titles = self.fits, self.titles
        pairs = sorted(combinations(range(len(fits)), 2), key=lambda ij: -abs(fits[ij[0]].n - fits[ij[1]].n))
        if odd := next(((i, j) for i, j in pairs if not fits[i].problem.has_rows_of(fits[j].problem)), None):
            first, second = odd
            counts = {"first_n": fits[first].n, "second_n": fits[second].n}
            key, facts = ("other_rows", counts) if fits[first].n != fits[second].n else ("as_many_rows", {})
            yield Message(f"compare.{key}", first=titles[first], second=titles[second], **facts)
        elif any(fit.design.target != fits[0].design.target for fit in fits):
            yield Message("compare.other_responses")
        if {*CHANGES} & {*self.measures}:
            yield from missing_changes(fits, titles)
        if any(len({score["n"] for score in scores}) > 1 for scores in self.scores.values()):
            yield Message("compare.other_test_rows")
        titled = list(zip(fits, titles, strict=True))
        plain = tuple(title for fit, title in titled if not fit.design.centred)
        if plain and any(re.search("r2($|_)", name) for name in self.measures):
            yield Message("compare.uncentred", fits=plain)
        if short := tuple(title for fit, title in titled if not fit.converged):
            yield Message("compare.stopped_short", fits=short)
        for place, (fit, title) in enumerate(titled):
            unsafe = fit.unsafe()
            names = (term.columns[place].name for term in self.terms if place in term.places)
            if doubted := [name for name in names if name in unsafe]:
                yield Message("compare.doubted", fit=title, terms=listed(doubted))


def _words(name: str, texts: Iterable[str]) -> Entry:
    return Entry(name, catalogue("compare")(name), tuple(map(Cell, texts)))


def _has_effect(fit: Result, name: str) -> bool:
    """Whether a fit has a constant for each level of a column, absorbed or as a category among its terms."""
    categories = (term.factors for term in fit.design.terms if len(term.factors) == len(term.pieces))
    return name in fit.design.all_effect_names or tuple(sorted(name.split("^"))) in categories


def _methods_matter(fits: Sequence[Result]) -> bool:
    """A reader takes least squares for granted."""
    return len({fit.method for fit in fits}) > 1 or fits[0].estimator != "ols"


def _clusters(fit: Result) -> dict[str, int]:
    counts = () if isinstance(fit.covariance, Unavailable) else fit.covariance.clusters
    return dict(zip(fit.design.roles.cluster_names, counts, strict=False))
