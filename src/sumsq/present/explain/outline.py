"""Which steps a fit's explanation has, and the value that `fit.explain` returns."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from sumsq.estimators.result import Result
from sumsq.estimators.working import Figure, Sheet, TermTable
from sumsq.inference.distributions import check_level
from sumsq.messages import Catalogue, Message, SumsqError, catalogue, check_choice, listed, quoted
from sumsq.present import equation
from sumsq.present.explain import line, matrix, meanings, uncertainty
from sumsq.present.explain.document import Block, Chain, FigureTable, Heading, Prose, joined, prose, step
from sumsq.present.explain.errors import determination, measures, weighted
from sumsq.regression.line import Line, is_line

FORMATS = ("text", "markdown")
CALCULATOR_DIGITS = 14  # beyond which a reader is told that a calculator will not do


class ExplainOptions(NamedTuple):
    level: float = 0.95
    parts: Any = None  # the names or the numbers of some steps
    blank: bool = False
    has_meaning: bool = True  # a report leaves that step out, since it opens with it


class Explanation(str):
    """Text that shows as itself in a shell, and with its formulas typeset in a notebook."""

    markdown: str

    @classmethod
    def of(cls, results: Sequence[Result], form: str, options: ExplainOptions) -> Self:
        """That of each of some fits in turn, in the language in use."""
        check_choice("format", form, FORMATS)
        by_fit = [_with_notes(blocks(result, options), result, options.blank) for result in results]
        explanation = cls("\n\n".join(joined(steps, form) for steps in by_fit))
        explanation.markdown = "\n\n---\n\n".join(joined(steps, "markdown") for steps in by_fit)
        return explanation

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return self.markdown


def _with_notes(steps: list[Block], result: Result, is_worksheet: bool) -> list[Block]:
    """Add those that no step has said. A worksheet has only warnings, since others may give answers away."""
    doubts = {str(doubt.note) for doubt in result.doubts}  # to which the steps point
    texts = (str(note) for note in result.notes if note.is_warning or not is_worksheet)
    notes = [Prose([text], item=True) for text in texts if text in doubts or Prose([text]) not in steps]
    return [*steps, Heading(catalogue("summary")("notes")), *notes] if notes else steps


def blocks(result: Result, options: ExplainOptions) -> list[Block]:
    """The opening, and the numbered steps."""
    say, sheet = catalogue("explain"), Sheet()
    check_level(options.level)
    every = _by_step(_steps(say, sheet, result, options))
    steps = _picked(every, options.parts)
    picked = {heading.part for heading, _ in steps}
    left_out = (block for heading, body in every if heading.part not in picked for block in body)
    for side in (side for block in left_out for side in block.found()):
        if isinstance(side, Figure):
            side.is_given = True
    sheet.settle()
    if options.blank:
        opening = [prose(say, "worksheet", formula=result.design.formula), *_provisos(say, result)]
    else:
        opening = [prose(say, "opening", equation=equation.equation(result)), *_provisos(say, result)]
    printed = (figure.rounded(figure.exact) for working, _ in sheet.steps for figure in working.figures())
    has_arithmetic = any(isinstance(block, Chain) for _, body in steps for block in body)
    if has_arithmetic and any(len(number.as_tuple().digits) > CALCULATOR_DIGITS for number in printed):
        opening.insert(1, prose(say, "many_digits"))
    for number, (heading, body) in enumerate(steps, 1):
        opening.append(Heading(f"{number}. {heading.words}", heading.part, f"step-{number}"))
        opening += (
            block for part, earlier in heading.recalls.items() if part not in picked for block in earlier
        )
        opening += (block.asked() if options.blank else block for block in body)
    return opening


def _by_step(every: Iterable[Block]) -> list[tuple[Heading, list[Block]]]:
    steps: list[tuple[Heading, list[Block]]] = []
    for block in every:
        if isinstance(block, Heading):
            steps.append((block, []))
        else:
            steps[-1][1].append(block)
    return steps


def _picked(steps: list[tuple[Heading, list[Block]]], parts: Any) -> list[tuple[Heading, list[Block]]]:
    """The steps that `parts` names, or numbers as the whole explanation does. They keep their order."""
    if parts is None:
        return steps
    wanted = list(map(str, parts if isinstance(parts, Iterable) and not isinstance(parts, str) else [parts]))
    names = [heading.part for heading, _ in steps]
    numbers = {str(number): name for number, name in enumerate(names, 1)}
    unknown = [part for part in wanted if part not in (*names, *numbers)]
    if unknown or not wanted:
        offer = ", ".join(f"{number} {quoted(name)}" for number, name in numbers.items())
        raise SumsqError.of("explain.no_part", name=quoted("".join(unknown[:1])), parts=offer)
    chosen = {numbers.get(part, part) for part in wanted}
    return [(heading, body) for heading, body in steps if heading.part in chosen]


def _steps(say: Catalogue, sheet: Sheet, result: Result, options: ExplainOptions) -> Iterator[Block]:
    if own := list(_objective(say, sheet, result)):
        yield step(say, "objective")
        yield from own
    solved = result.least_squares_behind or result
    response = meanings.response_of(result)
    level = options.level
    straight = solved.ols_scores is not None and is_line(solved.design) and not solved.aliases
    worked = line.Worked.of(sheet, solved) if straight and solved.design.roles.weights is None else None
    if worked:
        derivation = line.derivation(say, sheet, solved, worked, response, level)
    elif solved.ols_scores and solved.ols_scores.solution.estimable:
        derivation = matrix.derivation(say, sheet, solved, solved.ols_scores, response, level)
    else:
        derivation = _without_normal_equations(say, sheet, result, level)
    for heading, body in _by_step(derivation):
        if solved is result or heading.part != "sureness":  # the fit behind has errors, but this one has none
            yield from (heading, *body)

    if options.has_meaning:
        yield step(say, "meaning", **(_to_interpret(say, sheet, result) if options.blank else {}))
        yield from meanings.questions(say, result) if options.blank else meanings.in_words(say, result, level)
    if straight and Line.of(solved.problem).syy:
        regresses = meanings.regresses_to_the_mean(solved)
        yield Heading(say("regression" if regresses else "correlation_heading"), "correlation")
        yield from line.correlation(say, sheet, worked) if worked else [prose(say, "moments_weighted")]
        yield meanings.in_deviations(say, solved, response, regresses)


def _to_interpret(say: Catalogue, sheet: Sheet, result: Result) -> dict[str, list[Block]]:
    """The figures whose meaning a worksheet asks, by the step that would have found them."""
    solution: list[Block] = [prose(say, "given_fit", equation=equation.equation(result))]
    r2: list[Block] = [Chain("R²", sheet.figure(result.r2))] if math.isfinite(result.r2) else []
    return {"solution": solution, "variation" if result.ols_scores else "errors": r2}


def _objective(say: Catalogue, sheet: Sheet, result: Result) -> Iterator[Block]:
    """What an estimator says of itself."""
    for piece in result.worked(sheet):
        if isinstance(piece, Message):
            key, facts = piece.key.removeprefix("explain."), dict[str, Any](piece.facts)
            yield prose(say, key, item=key.startswith("item_"), **facts)
        elif isinstance(piece, TermTable):
            names = equation.term_names(result)
            yield FigureTable(say("term"), [names[j] for j in piece.places], piece.columns)
        else:
            yield Chain(*piece)


def _without_normal_equations(say: Catalogue, sheet: Sheet, result: Result, level: float) -> Iterator[Block]:
    """The steps of a fit that the normal equations do not give: its error measures, and its tests."""
    yield step(say, "errors")
    yield prose(say, "other_errors" if result.ols_scores is None else "nothing_to_solve")
    sse, sst = sheet.figure(0 if result.perfect else result.sse), sheet.figure(result.problem.tss)
    yield Chain("SSE", "Σeᵢ²" if result.design.roles.weights is None else "Σwᵢeᵢ²", sse)
    yield from measures(say, sheet, result, sse)
    key = "r2_other" if result.design.centred else "r2_other_uncentred"
    yield from determination(say, sheet, result, sse, sst, weighted(result, key))
    yield from uncertainty.steps(say, sheet, result, sse, uncertainty.unworked(sheet, result), level)


def _provisos(say: Catalogue, result: Result) -> Iterator[Block]:
    """What the symbols stand for, where that is more than the columns as they are."""
    design = result.design
    for key, name in (
        ("subset", design.roles.subset),
        ("known_weights" if result.has_known_errors else "weights", result.weights_shown),
        ("freq", design.roles.freq),
    ):
        if name is not None:
            yield prose(say, key, name=quoted(name, 200))
    if design.absorbed:
        key = "absorbed_several" if len(design.absorbed) > 1 else weighted(result, "absorbed")
        yield prose(say, key, names=listed(design.effect_names))
    if result.aliases:
        yield prose(
            say, "aliased", names=listed(dict.fromkeys(map(result.problem.name_shown, result.aliases)))
        )
