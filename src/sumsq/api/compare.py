"""Models side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from sumsq.api.members import named_results
from sumsq.estimators.result import Result
from sumsq.messages import (
    SumsqError,
    announce,
    catalogue,
    check_choice,
    check_language,
    speaking,
)
from sumsq.present.tables import measures as measuring
from sumsq.present.tables import side_by_side, thesis
from sumsq.present.tables.choices import Precision, among, own_rows, star_levels, texts_of
from sumsq.present.tables.compared import BELOW, Compared
from sumsq.present.tables.layout import TableLayout
from sumsq.present.tables.saving import Medium, Printable
from sumsq.present.tables.terms import Relabelling, chosen_terms, shared_terms
from sumsq.regression.logarithms import logarithm

STYLES = ("econ", "apa")


class Comparison(Printable):
    """A table of models, which prints as text, shows in a notebook, and saves for Word, Excel and more."""

    def __init__(self, layout: TableLayout, records: list[list[str]]) -> None:
        self._laid_out, self._records = layout, records

    def _layout(self, medium: Medium) -> TableLayout:
        return self._laid_out

    def csv(self) -> str:
        """The table with columns for each model's estimates, errors and stars, and with every digit."""
        from sumsq.api.typed_columns import frame_of
        from sumsq.present.tables.delimited import as_csv

        columns = zip(*self._records, strict=True)
        frame = frame_of({str(j): [text or None for text in column] for j, column in enumerate(columns)})
        return as_csv(frame, header=False).removesuffix("\n")


def compare(
    *fits: Any,
    style: str = "econ",
    names: Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    below: str | Sequence[str] | bool | None = True,
    measures: str | Sequence[str] | None = None,
    rows: Mapping[str, Any] | None = None,
    title: str | None = None,
    notes: str | Sequence[str] | None = None,
    stars: bool | float | Sequence[float] | Mapping[str, float] | None = True,
    level: float = 0.95,
    test: Any = None,
    unseen: str | None = None,
    cross_validate: bool | int | Mapping[str, Any] = False,
    digits: int | None = None,
    decimals: int | None = None,
    lang: str | None = None,
) -> Comparison:
    """A table of one model or several, to print, or to `save` for Word, Excel, LaTeX and more.

    Give the fits, or lists of them, or a dict of them by name; `names` name them. The `style` "econ" has a
    column for each. "apa" has B, SE, β, t, p and VIF, with the steps of a hierarchy one under another.

    `keep` chooses terms and orders them, and `drop` leaves some out. A category's name stands for all its
    levels, and * for any letters. `labels` renames terms, variables, fixed effects, clusters and measures.

    `below` is what goes under each estimate: columns of `tidy`, "conf_int" at `level`, or None. `measures`
    are columns of `glance`, "r2_change", "f_change", "durbin_watson" and "mean". `rows` are the author's own,
    like {"Controls": ["No", "Yes"]}; one with the label of another replaces it, or with None removes it.

    `test` is data on which each model is scored, with `unseen` as in `score`. `cross_validate` scores each
    on its own rows: it is True, a count of folds, or a dict of the options of `fit.cross_validate`.

    `stars` are the p-values that earn one star, two and so on: by default 0.05, 0.01 and 0.001. It may also
    be False, or a dict like {"+": 0.1, "*": 0.05}. Figures have 4 significant `digits`, or else `decimals`.

    What makes the fits hard to compare or to trust is said in a warning, and never in the table.
    """
    check_language(lang)
    with speaking(lang):
        results, titles = named_results(fits, names, "compare.error.not_fits")
        check_choice("style", style, STYLES)
        is_apa, offered = style == "apa", measuring.offered(results)
        under = (() if is_apa else ("std_error",)) if below is True else among("below", below, BELOW)
        if level != 0.95 and not any(name.startswith("conf_") for name in under):
            raise SumsqError.of("compare.error.level")
        numbered = catalogue("compare").templates["apa.model"] if is_apa else "({number})"
        usual = (thesis if is_apa else side_by_side).MEASURES
        compared = Compared(
            fits=results,
            titles=titles or [numbered.format(number=place + 1) for place in range(len(results))],
            terms=chosen_terms(shared_terms(results), keep, drop),
            label=Relabelling.of(results, labels, offered, is_spelled_out=is_apa),
            figures=(*thesis.FIGURES, *under) if is_apa else under,
            below=under,
            measures=usual if measures is None else among("measures", measures, offered),
            shows_all_measures=measures is not None,
            rows=own_rows(rows, len(results)),
            stars=star_levels(stars),
            precision=Precision.of(digits, decimals, thesis.DECIMALS if is_apa else None),
            level=level,
            title=" ".join(texts_of(title)),
            notes=texts_of(notes),
            scores={"test": _scores(results, test, unseen), "validated": _validated(results, cross_validate)},
        )
        layout = thesis.layout(compared, titles is not None) if is_apa else side_by_side.layout(compared)
        announce(compared.remarks())
        words = [*filter(None, [layout.title]), *(note.text for note in layout.notes)]
        return Comparison(layout, side_by_side.records(compared, words))


def _scores(results: Sequence[Result], test: Any, unseen: str | None) -> list[dict[str, float]]:
    if test is None:
        if unseen is not None:
            raise SumsqError.of("compare.error.unseen")
        return []
    from sumsq.distributed import opened
    from sumsq.estimators.scoring import score

    source = opened(test, None)
    return [score(result, source, unseen="error" if unseen is None else unseen) for result in results]


def _validated(results: Sequence[Result], asked: Any) -> list[dict[str, float]]:
    if asked is False or asked is None:
        return []
    from sumsq.estimators.validation.held_out import cross_validate

    options = dict(asked) if isinstance(asked, Mapping) else {} if asked is True else {"folds": asked}
    among("cross_validate", list(options), ("folds", "groups", "seed", "scale"))
    scale = options.pop("scale", "model")
    has_logged = any(logarithm(result.design) for result in results)
    # Beside a logged response, a plain column is on its original scale already.
    scales = [
        "model" if has_logged and result.design.response.kind == "name" else scale for result in results
    ]
    outcomes = [
        cross_validate(result, scale=own, **options) for result, own in zip(results, scales, strict=True)
    ]
    announce(dict.fromkeys(note for _, notes in outcomes for note in notes if note.is_warning))
    return [measures for measures, _ in outcomes]
