"""The fitted equation, with as many digits as it takes to reproduce the fit."""

import math
from fractions import Fraction

from sumsq.models.model import Model
from sumsq.present.numbers import figure
from sumsq.sums import rounded_root


def digits(model: Model, least: int = 6) -> int:
    """Where terms cancel, as with timestamps or powers of a year, six digits would draw another line."""
    problem = model.problem
    squares = [b * b * problem.gram.at(j, j) for j, b in enumerate(model.beta.fractions())]
    ratio = rounded_root(max(squares, default=Fraction(0)), problem.baseline or problem.squares or 1)
    return max(least, min(17, 4 + math.ceil(math.log10(min(max(ratio, 1), 1e20)))))


def pieces(model: Model, least: int = 6, most: int = 12) -> list[str]:
    """["y =", "1.25", "+ 2·x"], with at most `most` terms: a line may break between any two."""
    design, shown = model.design, digits(model, least)
    terms = [(c, b) for c, b in zip(model.problem.columns, model.beta.floats().tolist(), strict=True) if b]
    found = []
    for column, b in terms[: most - 1] if len(terms) > most else terms:
        name = f"·{column.name}" if column.term.pieces else ""
        found.append(f"{'-' if b < 0 else '+'} {figure(abs(b), shown)}{name}")
    if len(terms) > most:
        found.append(f"+ … ({len(terms) - most + 1:,} more terms)")
    found += [f"+ {offset}" for offset in design.offsets]
    if design.absorbed is not None:
        found.append(f"+ effect[{design.absorbed}]")
    first, *rest = found or ["+ 0"]
    return [f"{design.response_name} =", first[2:] if first[0] == "+" else f"-{first[2:]}", *rest]


def equation(model: Model, least: int = 6, most: int = 12) -> str:
    return " ".join(pieces(model, least, most))
