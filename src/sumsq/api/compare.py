"""Models side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from sumsq.api.members import named_results
from sumsq.estimators.result import Result
from sumsq.messages import check_language, speaking
from sumsq.present.tables.choices import Precision, Relabelling, chosen_terms, columns_of, star_levels
from sumsq.present.tables.comparison import Comparison
from sumsq.present.tables.side_by_side import SideBySide


def compare(
    *fits: Any,
    names: Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    stars: bool | float | Sequence[float] | Mapping[str, float] | None = True,
    test: Any = None,
    digits: int | None = None,
    decimals: int | None = None,
    lang: str | None = None,
) -> Comparison:
    """A table with a column for each model, to print, or to `save` for Word, Excel, LaTeX and more.

    Give the fits, or lists of them, or a dict of them by name. `names` head the columns.

    `keep` chooses terms and orders them, and `drop` leaves some out. A category's name stands for all its
    levels, and * for any letters. `labels` renames terms, variables, responses, fixed effects and clusters.

    `test` is data on which each model is scored, for more rows of the table.

    `stars` are the p-values that earn one star, two and so on: by default 0.05, 0.01 and 0.001. It may also
    be False, or a dict like {"+": 0.1, "*": 0.05}. Figures have 4 significant `digits`, or else `decimals`.
    """
    check_language(lang)
    with speaking(lang):
        results, titles = named_results(fits, names, "compare.error.not_fits")
        return Comparison(
            SideBySide(
                fits=results,
                titles=titles or [f"({i + 1})" for i in range(len(results))],
                terms=chosen_terms(columns_of(results), keep, drop),
                label=Relabelling.of(results, labels),
                stars=star_levels(stars),
                precision=Precision.of(digits, decimals),
                scores=() if test is None else _scores(results, test),
            ).layout()
        )


def _scores(results: Sequence[Result], test: Any) -> list[dict[str, float]]:
    from sumsq.distributed import opened
    from sumsq.estimators.scoring import score

    source = opened(test, None)
    return [score(result, source) for result in results]
