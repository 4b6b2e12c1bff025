"""Whether one fit is nested in another is a matter of spans, so it takes the sums between their columns."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from sumsq.columns import Form, Label
from sumsq.formula import spelled
from sumsq.formula.references import number
from sumsq.messages import SumsqError, Unavailable
from sumsq.passes import Data, first_pass
from sumsq.regression.problem import Problem
from sumsq.sums import Sums


def candidates(
    small: Problem, forms: Sequence[Form], large: Problem, rows: Sequence[Data | Unavailable]
) -> Iterator[tuple[Sequence[Form], Sums]]:
    """Yield ways to write some columns of the smaller fit beside sums that also hold those of the larger.

    The first uses the larger fit's own sums. The second takes a pass over the rows.
    """
    parts = {label: _parts(label, large.sums) for form in forms for label in form}
    if all(parts.values()) and not any(label.monomial in large.design.lone_responses for label in parts):
        yield [_rewritten(form, parts) for form in forms], large.sums
    larger, smaller = large.design, small.design
    both = replace(
        larger,
        variables=tuple(dict.fromkeys(larger.variables + smaller.variables)),
        terms=(*larger.terms, *(term for term in smaller.terms if term not in larger.terms)),
        computed={**larger.computed, **smaller.computed},
        binned={**larger.binned, **smaller.binned},
    )
    for data in rows:
        if isinstance(data, Data):
            with suppress(SumsqError):  # one fit's rows may have gone, or lack the other's columns
                joint = Problem(first_pass(Data.of(both, data.source, meanings=data.reader.meanings)))
                if joint.has_rows_of(small) and joint.has_rows_of(large):
                    yield forms, joint.sums
                    return


def _rewritten(form: Form, parts: Mapping[Label, Form]) -> Form:
    """Write a column in terms of the parts that each of its labels is made of."""
    rewritten: dict[Label, Fraction] = defaultdict(Fraction)
    for label, c in form.items():
        for part, d in parts[label].items():
            rewritten[part] += c * d
    return rewritten


def _parts(label: Label, sums: Sums) -> Form:
    """Write a labelled column in terms of those that were summed.

    The result is empty if their names show no way.

    x is the sum of g[a]:x over the levels of g, and a number is its own levels' dummies times their values.
    """
    if label in sums:
        return {label: Fraction(1)}
    families: dict[tuple[str, ...], dict[Label, Fraction]] = {}
    for other in sums.left:
        values = {spelled(name): number(level) for name, level in other.cell}
        rest = Counter(label.monomial) - Counter(other.monomial)
        if (
            set(label.cell) <= set(other.cell)
            and len(other.monomial) + rest.total() == len(label.monomial)
            and all(math.isfinite(values.get(name, math.nan)) for name in rest)
        ):
            family = families.setdefault((*(name for name, _ in other.cell), "", *other.monomial), {})
            family[other] = math.prod((Fraction(values[name]) for name in rest.elements()), start=Fraction(1))
    return next(iter(families.values()), {})
