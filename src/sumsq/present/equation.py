"""The fitted equation, with as many digits as it takes to reproduce the fit."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from sumsq.estimators.result import Result
from sumsq.exact import rounded, rounded_root
from sumsq.messages import catalogue, figure
from sumsq.regression.line import Line

FEW_COLUMNS = 10  # of one term


def term_names(result: Result) -> list[str]:
    """The name of each coefficient as a page shows it: the intercept's is in the language in use."""
    intercept = catalogue("summary")("intercept")
    if intercept in result.problem.names:  # a column of the data may have that name
        return list(result.problem.names)
    return [column.name if column.term.pieces else intercept for column in result.problem.columns]


def crowding(result: Result) -> set[str]:
    """The terms whose many columns would crowd out the others. An event study's are what it is for."""
    terms = (result.problem.columns[j].term for j in result.problem.reported)
    widths = Counter(term.name for term in terms if not term.is_event)
    return {name for name, width in widths.items() if width > FEW_COLUMNS}


def by_interest(result: Result) -> list[int]:
    """The reported columns as a reader cares about them: any instrumented ones first, the intercept last."""
    wide = crowding(result)

    def rank(j: int) -> tuple[bool, bool, bool]:
        term = result.problem.columns[j].term
        return not term.pieces, term not in result.design.endogenous, term.name in wide

    return sorted(result.problem.reported, key=rank)


def digits(result: Result, least: int = 6) -> int:
    """The significant digits that the equation needs.

    Where terms cancel, as with timestamps or powers of a year, six digits would draw another line.
    """
    problem = result.problem
    squares = [b * b * problem.gram.at(j, j) for j, b in enumerate(result.beta.fractions())]
    ratio = rounded_root(max(squares, default=Fraction(0)), problem.baseline or problem.squares or 1)
    return max(least, min(17, 4 + math.ceil(math.log10(min(max(ratio, 1), 1e20)))))


def pieces(result: Result, least: int = 6, most: int = 12) -> list[str]:
    """The equation in pieces between which a line may break, like ["y =", "1.25", "+ 2·x"].

    It has at most `most` terms, each with at least `least` significant digits.
    """
    design, shown = result.design, digits(result, least)
    order = sorted(by_interest(result), key=lambda j: bool(result.problem.columns[j].term.pieces))
    terms = [(result.problem.columns[j], float(result.shown[j])) for j in order]
    terms, addends = [(column, b) for column, b in terms if abs(b) > 0], []
    for column, b in terms[: most - 1] if len(terms) > most else terms:
        name = f"·{column.name}" if column.term.pieces else ""
        addends.append(f"{'-' if b < 0 else '+'} {figure(abs(b), shown)}{name}")
    if len(terms) > most:
        addends.append(catalogue("summary")("more_terms", count=len(terms) - most + 1))
    addends += [f"+ {offset}" for offset in design.offsets]
    addends += [f"+ {effect}" for effect in effects(design.all_effect_names)]
    addends += [f"+ {catalogue('summary')('cohort_gaps')}"] if design.cohorts else []
    first, *rest = addends or ["+ 0"]
    return [f"{design.response_name} =", first[2:] if first[0] == "+" else f"-{first[2:]}", *rest]


def equation(result: Result, least: int = 6, most: int = 12) -> str:
    return " ".join(pieces(result, least, most))


def effects(names: Sequence[str]) -> list[str]:
    """What stands for each fixed effect in an equation."""
    return [catalogue("summary")("effect", name=name) for name in names]


def height(result: Result, line: Line) -> str:
    """The name of a line's height at its pivot."""
    say, name = catalogue("summary"), result.problem.names[1]
    if line.is_centred:
        return catalogue("report")("lift", name=name)
    pivot = rounded(line.pivot)
    if pivot and result.design.inputs.get(name) == "date":
        return say("height", name=name, pivot=result.problem.moment(name, line.pivot))
    return (
        say("height", name=name, pivot=figure(pivot, 15) if pivot % 1 else round(line.pivot))
        if pivot
        else say("intercept")
    )
