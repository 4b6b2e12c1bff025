"""Which steps a fit's explanation has, and the value that `fit.explain` returns."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Self

from sumsq.estimators.result import Result
from sumsq.inference.distributions import t_critical
from sumsq.messages import (
    Catalogue,
    SumsqError,
    Unavailable,
    catalogue,
    check_language,
    listed,
    quoted,
    speaking,
)
from sumsq.present import equation
from sumsq.present.explain import descent, line, matrix, meanings, uncertainty
from sumsq.present.explain.document import Block, Chain, Heading, Prose, joined, prose
from sumsq.present.explain.errors import determination, measures, weighted
from sumsq.present.explain.figures import Sheet
from sumsq.present.line import Line, is_line
from sumsq.regression.known_errors import weights_shown

FORMATS = ("text", "markdown")
CALCULATOR_DIGITS = 14  # beyond which a reader is told that a calculator will not do


class Explanation(str):
    """Text that shows as itself in a shell, and with its formulas typeset in a notebook."""

    markdown: str

    @classmethod
    def of(cls, result: Result, lang: str, form: str, level: float) -> Self:
        check_language(lang)
        with speaking(lang):
            if form not in FORMATS:
                raise SumsqError.of(
                    "common.choice", option="format", value=quoted(str(form)), choices=listed(FORMATS)
                )
            steps = blocks(result, lang, level)
        if notes := [Prose([note.text(lang)], item=True) for note in result.notes]:
            steps += [Heading(catalogue("summary", lang)("notes")), *notes]
        explanation = cls(joined(steps, form))
        explanation.markdown = joined(steps, "markdown")
        return explanation

    @classmethod
    def in_turn(cls, parts: Sequence[Self]) -> Self:
        """Those of several fits as one."""
        explanation = cls("\n\n".join(parts))
        explanation.markdown = "\n\n---\n\n".join(part.markdown for part in parts)
        return explanation

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return self.markdown


def blocks(result: Result, lang: str, level: float, *, meaning: bool = True) -> list[Block]:
    """The numbered steps. A report leaves out the `meaning`, since it opens with that."""
    say, sheet, numbers = catalogue("explain", lang), Sheet(), count(1)
    t_critical(level, 1)
    steps = list(_steps(say, sheet, result, level, meaning))
    sheet.settle()
    printed = (figure.rounded(figure.exact) for working, _ in sheet.steps for figure in working.figures())
    if any(len(number.as_tuple().digits) > CALCULATOR_DIGITS for number in printed):
        steps.insert(1, prose(say, "many_digits"))
    return [_numbered(step, next(numbers)) if isinstance(step, Heading) else step for step in steps]


def _numbered(heading: Heading, number: int) -> Heading:
    return Heading(f"{number}. {heading.words}", f"step-{number}")


def _steps(say: Catalogue, sheet: Sheet, result: Result, level: float, meaning: bool) -> Iterator[Block]:
    descended = list(descent.as_run(say, result, result.descent)) if result.descent else []
    if result.descent:  # its steps aim at the least-squares fit, so that is the one to work out
        result = result.descent.aim
    design, response = result.design, meanings.response_of(result)
    yield prose(say, "opening", equation=equation.equation(result))
    yield from _provisos(say, result)
    yield from descended

    straight = result.ols_scores is not None and is_line(design) and not result.aliases
    worked = line.Worked.of(sheet, result) if straight and design.roles.weights is None else None
    if worked:
        yield from line.derivation(say, sheet, result, worked, response, level)
    elif result.ols_scores and result.ols_scores.solution.estimable:
        yield from matrix.derivation(say, sheet, result, result.ols_scores, response, level)
    else:
        yield from _without_normal_equations(say, sheet, result, level)

    if meaning:
        yield Heading(say("meaning"))
        yield from meanings.in_words(say, result, level)
    if straight and Line.of(result.problem).syy:
        yield Heading(say("regression"))
        yield from line.correlation(say, sheet, worked) if worked else [prose(say, "moments_weighted")]
        yield meanings.to_the_mean(say, result, response)


def _without_normal_equations(say: Catalogue, sheet: Sheet, result: Result, level: float) -> Iterator[Block]:
    """The steps of a fit that the normal equations do not give: its error measures, and its tests."""
    w = "" if result.design.roles.weights is None else "W"
    if result.design.instruments:
        yield Heading(say("stages"))
        yield from _two_stages(say, result, w)
    yield Heading(say("errors"))
    if result.design.instruments:
        yield prose(say, "two_stage_residuals")
    else:
        key = "other_method" if result.ols_scores is None else "nothing_to_solve"
        yield prose(say, key, method=result.method.text(say.lang))
    sse, sst = sheet.figure(0 if result.perfect else result.sse), sheet.figure(result.problem.tss)
    yield Chain("SSE", "Σwᵢeᵢ²" if w else "Σeᵢ²", sse)
    yield from measures(say, sheet, result, sse)
    key = "r2_other" if result.design.centred else "r2_other_uncentred"
    yield from determination(say, sheet, result, sse, sst, weighted(result, key))
    yield from uncertainty.steps(say, sheet, result, sse, uncertainty.unworked(sheet, result), level)


def _two_stages(say: Catalogue, result: Result, w: str) -> Iterator[Block]:
    design = result.design
    endogenous, instruments = (
        listed(t.name for t in terms) for terms in (design.endogenous, design.instruments)
    )
    yield prose(say, "first_stage", endogenous=endogenous, instruments=instruments)
    yield Chain("X̂", f"Z(Z'{w}Z)⁻¹Z'{w}X")
    yield prose(say, "second_stage")
    yield Chain("b", f"(X̂'{w}X̂)⁻¹X̂'{w}y")


def _provisos(say: Catalogue, result: Result) -> Iterator[Block]:
    """What the symbols stand for, where that is more than the columns as they are."""
    design, covariance = result.design, result.covariance
    known = not isinstance(covariance, Unavailable) and covariance.is_unscaled
    for key, name in (
        ("subset", design.roles.subset),
        ("known_weights" if known else "weights", weights_shown(design)),
        ("freq", design.roles.freq),
    ):
        if name is not None:
            yield prose(say, key, name=quoted(name, 200))
    if design.absorbed:
        key = "absorbed_several" if len(design.absorbed) > 1 else weighted(result, "absorbed")
        yield prose(say, key, names=listed(design.effect_names))
    if result.aliases:
        yield prose(say, "aliased", names=listed(result.problem.names[j] for j in result.aliases))
