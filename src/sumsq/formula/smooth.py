"""Smooth functions of the coefficients, written in term names: "-x / (2*x^2)", "exp(g[b]) - 1".

A function's value and its gradient are worked out together. Arithmetic is exact, and a function such as
`log` is rounded once.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sumsq.formula.functions import FUNCTIONS, INTERNAL
from sumsq.formula.syntax import Mistake, Node
from sumsq.formula.term_names import TermNames
from sumsq.messages import Message, SumsqError, listed, quoted

MAX_EXACT_BITS = 1 << 16  # of an exact value. One beyond them is rounded to float64.
SMOOTH = [name for name, function in FUNCTIONS.items() if not function.chooses and name not in INTERNAL]
ARITHMETIC = ("number", "name", "group", "sum", "product", "power", "call")  # the kinds of node


class Dual(NamedTuple):
    """A value, with its derivative by each coefficient that it names."""

    value: Fraction
    gradient: Mapping[int, Fraction]


def function_in(text: str, terms: TermNames) -> Node:
    """Read an expression in the coefficients."""
    if not isinstance(text, str):
        raise SumsqError.of("inference.expression_text", value=quoted(repr(text)))
    try:
        tree = terms.parser(text).expression()
        check_arithmetic(tree)
        if not any(tree.names()):
            raise Mistake(tree, Message("inference.no_coefficient"))
    except Mistake as mistake:
        raise mistake.shown(text) from None
    return tree


def differentiated(tree: Node, terms: TermNames, beta: Sequence[Fraction]) -> Dual | None:
    """An expression's value and gradient at `beta`. Returns None if one is undefined."""
    try:
        return evaluated(tree, terms, beta)
    except (ArithmeticError, ValueError):
        return None


def check_arithmetic(tree: Node) -> None:
    """Refuse a tree that has anything but numbers, terms, arithmetic and smooth functions of one argument."""
    for node in tree.walk():
        if node.kind == "call" and node.text not in (*SMOOTH, "I"):
            known = listed(SMOOTH, len(SMOOTH))
            raise Mistake(node, Message("inference.no_function", name=quoted(node.text), known=known))
        if node.kind == "call" and len(node.children) != 1:
            raise Mistake(node, Message("formula.one_argument", function=node.text))
        if node.kind not in ARITHMETIC:
            raise Mistake(node, Message("inference.not_arithmetic"))


def evaluated(node: Node, terms: TermNames, beta: Sequence[Fraction]) -> Dual:
    """The value and gradient of some arithmetic.

    Raises ArithmeticError or ValueError where it is undefined.
    """
    if node.kind == "name":
        j = terms.places[node.text]
        return Dual(beta[j], {j: Fraction(1)})
    if node.kind == "number":
        # A number is taken as it is written, so that 0.1 is a tenth, unless its exponent is out of range.
        return Dual(Fraction(node.text if 1e-300 < float(node.text) < 1e300 else float(node.text)), {})
    parts = [evaluated(child, terms, beta) for child in node.children]
    match node.kind:
        case "sum":
            links = [(-1 if sign == "-" else 1, part) for sign, part in zip(node.signs, parts, strict=True)]
            return chained(sum(sign * part.value for sign, part in links), *links)
        case "product":
            total = parts[0]
            for sign, part in zip(node.signs[1:], parts[1:], strict=True):
                total = quotient(total, part) if sign == "/" else product(total, part)
            return total
        case "power":
            return power(*parts)
        case "call" if node.text != "I":
            return applied(node.text, *parts)
    return parts[0]


def chained(value: Fraction | float, *links: tuple[Fraction | float, Dual]) -> Dual:
    """The chain rule. Each link is the value's derivative by one argument, and that argument."""
    gradient: dict[int, Fraction] = {}
    for slope, argument in links:
        for j, derivative in argument.gradient.items():
            gradient[j] = _shortened(gradient.get(j, 0) + Fraction(slope) * derivative)
    return Dual(_shortened(Fraction(value)), gradient)


def product(a: Dual, b: Dual) -> Dual:
    return chained(a.value * b.value, (b.value, a), (a.value, b))


def quotient(a: Dual, b: Dual) -> Dual:
    return chained(a.value / b.value, (1 / b.value, a), (-a.value / b.value**2, b))


def power(base: Dual, exponent: Dual) -> Dual:
    """A power, which is exact for a constant whole exponent, and otherwise worked out in float64."""
    a, b = base.value, exponent.value
    if b.denominator == 1 and abs(b) * _bits(a) <= MAX_EXACT_BITS and not exponent.gradient:
        return chained(a ** int(b), (b * a ** int(b - 1) if b else 0, base))
    value = math.pow(a, b)
    by_base = float(b) * math.pow(a, b - 1) if base.gradient else 0
    by_exponent = value * math.log(a) if exponent.gradient else 0
    return chained(value, (by_base, base), (by_exponent, exponent))


def applied(name: str, argument: Dual) -> Dual:
    """One of a formula's functions, of the argument rounded to float64."""
    function, x = FUNCTIONS[name], np.array(float(argument.value))
    with np.errstate(all="ignore"):
        y = function.value(x)
        slope = function.derivative(x, y) if argument.gradient else 0
    if name == "abs" and argument.gradient and not x:
        raise ValueError("a corner has no slope")
    return chained(float(y), (float(slope), argument))


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _shortened(value: Fraction) -> Fraction:
    return value if _bits(value) <= MAX_EXACT_BITS else Fraction(float(value))
