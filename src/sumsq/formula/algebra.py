"""Arithmetic in a formula: exact polynomials over variables, and the variables that float64 must compute.

`+ - * ^` on columns and numbers stay symbolic, so they are summed with no rounding. A quotient or a function
becomes a variable of its own, named by its text, whose float64 values are the data.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import TypeAlias

import numpy as np

from sumsq.columns import DAY, Monomial, Numbers, times
from sumsq.formula.evaluation import evaluate
from sumsq.formula.functions import FUNCTIONS, KNOWN, OFFERED
from sumsq.formula.syntax import BACKTICKS, Mistake, Node, spelled, written
from sumsq.messages import Message, listed, quoted
from sumsq.sources import Kind

Polynomial: TypeAlias = Mapping[Monomial, Fraction]

HIGHEST_DEGREE = 100
MAX_PRODUCTS = 2000
UNIT: Polynomial = {(): Fraction(1)}


def add(a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
    """a + sign·b"""
    total = dict(a)
    for monomial, c in b.items():
        total[monomial] = total.get(monomial, 0) + sign * c
    return {monomial: c for monomial, c in total.items() if c}


def multiply(a: Polynomial, b: Polynomial, where: Node) -> Polynomial:
    """a·b, within the limits on degree and size. A mistake is shown at `where`."""
    if max(map(len, a), default=0) + max(map(len, b), default=0) > HIGHEST_DEGREE:
        raise Mistake(where, Message("formula.degree", most=HIGHEST_DEGREE))
    total: dict[Monomial, Fraction] = defaultdict(Fraction)
    for x, c in a.items():
        for y, d in b.items():
            total[times(x, y)] += c * d
        if len(total) > MAX_PRODUCTS:
            raise Mistake(where, Message("formula.products", most=MAX_PRODUCTS))
    if any(max(c.numerator.bit_length(), c.denominator.bit_length()) > 8192 for c in total.values()):
        raise Mistake(where, Message("formula.numbers_overflow"))
    return {monomial: c for monomial, c in total.items() if c}


def whole(node: Node) -> int | None:
    """The value of a number, bracketed or not, if it is a whole one."""
    if node.kind == "group":
        return whole(node.children[0])
    return int(float(node.text)) if node.kind == "number" and float(node.text).is_integer() else None


def members(operand: Node) -> tuple[Node, ...]:
    """The values that one side of a comparison stands for."""
    return operand.value if operand.kind == "list" and operand.value else (operand,)


def is_infinity(node: Node) -> bool:
    signed = node.kind == "sum" and len(node.children) == 1
    return is_infinity(node.children[0]) if signed else node.kind == "constant" and math.isinf(node.value)


def only_argument(call: Node) -> Node:
    """The argument of a call that must have just one."""
    if call.calls("I") and [child.kind for child in call.children] == ["keyword"]:
        raise Mistake(call.children[0], Message("formula.single_equals"))
    if len(call.children) != 1 or call.children[0].kind == "keyword":
        raise Mistake(call, Message("formula.one_argument", function=call.text))
    return call.children[0]


@dataclass
class Algebra:
    """Reads arithmetic, and records the variables that must be computed."""

    columns: Mapping[str, tuple[str, Kind]]  # for each name as written: its column, and what that holds
    computed: dict[str, Node] = field(default_factory=dict)

    def spelled(self, name: str) -> str:
        return spelled(self.plain(name))

    def plain(self, name: str) -> str:
        return self.columns[name][0] if name in self.columns else name  # as in a setting, like ref=north

    def polynomial(self, node: Node) -> Polynomial:
        """Turn arithmetic into a polynomial, in which each part that float64 must compute is a variable."""
        match node.kind:
            case "number" | "constant":
                size = float(node.text) if node.kind == "number" else node.value
                if math.isinf(size):
                    raise Mistake(node, Message("formula.number_overflows"))
                value = Fraction(int(node.text.lstrip("0") or 0) if node.text.isdigit() else size)
                return {(): value} if value else {}
            case "name":
                column, kind = self.columns[node.text]
                return {(spelled(column),): Fraction(1, DAY if kind in ("date", "duration") else 1)}
            case "shift" if len(node.children) > 1:
                raise Mistake(node, Message("time.several_lags"))
            case "group" | "shift":
                return self.polynomial(node.children[0])
            case "call" if node.text == "I":
                return self.polynomial(only_argument(node))
            case "call" if node.text in FUNCTIONS:
                if not FUNCTIONS[node.text].chooses:
                    only_argument(node)
                elif len(node.children) < 2:
                    raise Mistake(node, Message("formula.two_arguments", function=node.text))
            case "call" if node.text in ("scale", "center"):
                inner = self.polynomial(node.children[0])
                if not node.value.is_settled:
                    return self._variable(node)
                return multiply(add(inner, {(): node.value.centre}, -1), {(): 1 / node.value.spread}, node)
            case "basis":
                self.polynomial(node.children[0].children[0])
                return self._variable(node)
            case "comparison":
                for operand in (member.bare for child in node.children for member in members(child)):
                    if operand.kind not in ("label", "text") and not is_infinity(operand):
                        self.polynomial(operand)
                return self._variable(node)
            case "call" if node.text == "is.na":
                return self._variable(node)
            case "call" if node.text == "cbind":
                raise Mistake(node, Message("formula.misplaced_cbind"))
            case "call" if node.text in KNOWN:
                raise Mistake(node, Message("formula.not_arithmetic", function=node.text))
            case "call":
                # A function with a similar name, as log is to log2, means something else: none is offered.
                known = listed(OFFERED, 40)
                raise Mistake(
                    node, Message("formula.no_function", name=quoted(node.text), known=known, hint=BACKTICKS)
                )
            case "sum":
                total: Polynomial = {}
                for sign, child in zip(node.signs, node.children, strict=True):
                    total = add(total, self.polynomial(child), -1 if sign == "-" else 1)
                return total
            case "product" if "/" not in node.signs:
                return reduce(lambda a, b: multiply(a, b, node), map(self.polynomial, node.children))
            case "power" if (exponent := whole(node.children[1])) is not None:
                if exponent > HIGHEST_DEGREE:
                    raise Mistake(node, Message("formula.power", most=HIGHEST_DEGREE))
                return reduce(
                    lambda a, b: multiply(a, b, node), [self.polynomial(node.children[0])] * exponent, UNIT
                )
            case "cross":
                raise Mistake(node, Message("formula.colon"))
            case "text":
                raise Mistake(node, Message("formula.text", hint=BACKTICKS))
            case "dot" | "keyword" | "list":
                raise Mistake(node, Message("formula.operand"))
        for child in node.children:
            self.polynomial(child)  # to find any mistake in it
        return self._variable(node)

    def _variable(self, node: Node) -> Polynomial:
        """Record a node as a computed variable, and give the polynomial that is just that."""
        name = written(node, self.spelled)
        self.computed[name] = node
        return {(name,): Fraction(1)}


def affine(node: Node) -> tuple[float, float] | None:
    """The a and b of a node that is a·x + b for one mention of one column x."""

    def is_linear(node: Node) -> bool:
        """Whether the one column in a node is only added to, or multiplied or divided by numbers."""
        if node.kind == "name":
            return True
        at, inner = next((at, child) for at, child in enumerate(node.children) if any(child.names()))
        if node.kind == "product":
            return node.signs[at] != "/" and is_linear(inner)
        return (node.kind in ("sum", "group") or node.text == "I") and is_linear(inner)

    if (
        sum(part.kind in ("name", "label") for part in node.walk()) != 1
        or not any(node.names())
        or not is_linear(node)
    ):
        return None
    b, far = evaluate(node, lambda _: (Numbers((np.array([0.0, 2.0**200]),)), "number")).tolist()
    return (far - b) / 2.0**200, b
