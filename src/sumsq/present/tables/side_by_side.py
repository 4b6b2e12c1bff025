"""Models side by side: which rows their table has, and what stands in each cell."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sumsq.estimators.result import Result
from sumsq.messages import Unavailable, available, catalogue, language, listed
from sumsq.present.numbers import figure
from sumsq.present.summary import covariance_name, has_named_errors, instrumentation
from sumsq.present.tables.choices import Precision, Relabelling, columns_of
from sumsq.present.tables.layout import Cell, Entry, TableLayout
from sumsq.regression.known_errors import weights_shown

MEASURES = ("r2", "adj_r2", "within_r2", "pseudo_r2", "rmse", "aic", "bic")
TEST_MEASURES = ("rmse", "mae", "r2")


@dataclass(frozen=True, kw_only=True)
class SideBySide:
    """Some fits, and the choices that shape their table."""

    fits: Sequence[Result]
    titles: Sequence[str]
    terms: Sequence[str]
    label: Relabelling
    stars: Mapping[str, float]
    precision: Precision
    scores: Sequence[Mapping[str, float]] = ()  # of each fit, on test rows

    def layout(self) -> TableLayout:
        responses = (self.label(fit.design.response_name) for fit in self.fits)
        header = _words("", self.titles), _words(catalogue("compare")("response"), responses)
        terms = tuple(self._terms())
        blocks = header, terms, tuple(self._settings()), tuple(self._measures()), tuple(self._scores())
        return TableLayout(blocks, (*self._legend(terms), *self._cautions()), language())

    def _terms(self) -> Iterator[Entry]:
        columns, by_fit = columns_of(self.fits), [self._coefficients(fit) for fit in self.fits]
        for name in self.terms:
            estimates, errors = zip(*(cells.get(name, (Cell(), Cell())) for cells in by_fit), strict=True)
            yield Entry(self.label.of_term(columns[name]), estimates, errors)

    def _coefficients(self, fit: Result) -> dict[str, tuple[Cell, Cell]]:
        """Each term's estimate with its stars, and its standard error."""
        columns, cells = fit.term_columns(), {}
        for j in fit.problem.reported:
            name, b = fit.names[j], float(fit.shown[j])
            e, p = (
                float(columns[key][j]) if key in columns else math.nan for key in ("std_error", "p_value")
            )
            if fit.perfect:  # the error is only rounding
                e *= 0
            stars = next((mark for mark in reversed([*self.stars]) if p < self.stars[mark]), "")
            estimate = Cell(self.precision.of_term(b, e), b, stars)
            error = Cell(f"({self.precision.of_term(e)})", e) if math.isfinite(e) else Cell()
            cells[name] = Cell(catalogue("summary")("aliased")) if j in fit.aliases else estimate, error
        return cells

    def _settings(self) -> Iterator[Entry]:
        """The rows that say how each model was fitted, where there is anything to say."""
        say, fits, label = catalogue("compare"), self.fits, self.label
        for name in dict.fromkeys(name for fit in fits for name in fit.design.all_effect_names):
            absorbs = (say("yes" if name in fit.design.all_effect_names else "no") for fit in fits)
            yield _words(say("effect", name=label(name)), absorbs)
        rows = {
            "method": [str(fit.method) for fit in fits] if _methods_matter(fits) else [],
            "endogenous": [", ".join(map(label, instrumentation(fit.design)["terms"])) for fit in fits],
            "instruments": [
                ", ".join(map(label, instrumentation(fit.design)["instruments"])) for fit in fits
            ],
            "subset": [fit.design.roles.subset or "" for fit in fits],
            "weights": [label(weights_shown(fit.design) or "") for fit in fits],
            "freq": [label(fit.design.roles.freq or "") for fit in fits],
            "errors": [self._errors(fit) for fit in fits],
        }
        yield from (_words(say(key), cells) for key, cells in rows.items() if any(cells))
        counts = list(map(_clusters, fits))
        for name in dict.fromkeys(name for count in counts for name in count):
            yield Entry(say("clusters", name=label(name)), tuple(_count(count.get(name)) for count in counts))

    def _errors(self, fit: Result) -> str:
        if isinstance(fit.covariance, Unavailable):
            return ""
        if not has_named_errors(fit):
            return catalogue("compare")(f"errors_{fit.covariance.kind}")
        return covariance_name(
            available(fit.covariance), list(map(self.label, fit.design.roles.cluster_names)), brief=True
        )

    def _measures(self) -> Iterator[Entry]:
        wording, by_fit = catalogue("summary").table("measures"), [fit.measures() for fit in self.fits]
        yield Entry("n", tuple(_count(fit.n) for fit in self.fits))
        for name in [*MEASURES, *(name for name in wording if name.startswith("first_stage"))]:
            values = [
                0.0 if name == "rmse" and fit.perfect else measures.get(name, math.nan)
                for fit, measures in zip(self.fits, by_fit, strict=True)
            ]
            if not all(map(math.isnan, values)):
                yield Entry(
                    wording[name][0],
                    tuple(
                        self._measure(name, value) if name in measures else Cell()
                        for value, measures in zip(values, by_fit, strict=True)
                    ),
                )

    def _scores(self) -> Iterator[Entry]:
        """The rows of each fit's errors on the test rows."""
        if not self.scores:
            return
        say, wording = catalogue("compare"), catalogue("summary").table("measures")
        yield Entry(say("test", measure="n"), tuple(_count(int(score["n"])) for score in self.scores))
        for name in TEST_MEASURES:
            cells = tuple(self._measure(name, score[name]) for score in self.scores)
            yield Entry(say("test", measure=wording[name][0]), cells)

    def _measure(self, name: str, value: float) -> Cell:
        if not math.isfinite(value):
            return Cell(figure(value))
        if name in ("aic", "bic"):
            return Cell(f"{value:z,.1f}", float(value))
        # An R² just short of 1 must not read as a perfect fit.
        return Cell(self.precision(value, 1 - value if name.endswith("r2") else math.nan), float(value))

    def _legend(self, terms: Sequence[Entry]) -> Iterator[str]:
        if any(cell.text for entry in terms for cell in entry.errors):
            levels = ", ".join(f"{mark} p < {level:g}" for mark, level in self.stars.items())
            yield catalogue("compare")("legend") + (f" {levels}." if levels else "")

    def _cautions(self) -> Iterator[str]:
        """The notes on what makes these fits hard to compare."""
        say, fits, titles = catalogue("compare"), self.fits, self.titles
        pairs = ((i, j) for j in range(len(fits)) for i in range(j))
        if odd := next(((i, j) for i, j in pairs if not fits[i].problem.has_rows_of(fits[j].problem)), None):
            i, j = odd
            yield say("other_rows", first=titles[i], first_n=fits[i].n, second=titles[j], second_n=fits[j].n)
        elif any(fit.design.target != fits[0].design.target for fit in fits):
            yield say("other_responses")
        if len({score["n"] for score in self.scores}) > 1:
            yield say("other_test_rows")
        if plain := [title for fit, title in zip(fits, titles, strict=True) if not fit.design.centred]:
            yield say("uncentred", fits=tuple(plain))
        if short := [title for fit, title in zip(fits, titles, strict=True) if not fit.converged]:
            yield say("stopped_short", fits=tuple(short))
        for fit, title in zip(fits, titles, strict=True):
            unsafe = fit.unsafe()
            if doubted := [name for name in self.terms if name in unsafe]:
                yield say("doubted", fit=title, terms=listed(doubted))


def _words(label: str, texts: Iterable[str]) -> Entry:
    return Entry(label, tuple(map(Cell, texts)))


def _count(count: int | None) -> Cell:
    return Cell() if count is None else Cell(f"{count:,}", count)


def _methods_matter(fits: Sequence[Result]) -> bool:
    """A reader takes least squares for granted."""
    return len({fit.method for fit in fits}) > 1 or fits[0].ols_scores is None


def _clusters(fit: Result) -> dict[str, int]:
    counts = () if isinstance(fit.covariance, Unavailable) else fit.covariance.clusters
    return dict(zip(fit.design.roles.cluster_names, counts, strict=False))
