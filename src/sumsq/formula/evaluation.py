"""A bound expression worked out on rows, in float64. The caller silences and checks what overflows.

A condition is 1 or 0, and NaN where it cannot be told.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Any, NoReturn, TypeAlias

import numpy as np

from sumsq.columns import DAY, Floats, Labels, Mask, Numbers
from sumsq.formula.derivatives import ChainRule
from sumsq.formula.functions import CONSTANTS, FUNCTIONS
from sumsq.formula.references import spelling_among
from sumsq.formula.syntax import Node, written
from sumsq.messages import Message, quoted
from sumsq.sources import Kind

Parts: TypeAlias = tuple[Floats, Floats | None]  # a number, and any rest of it that float64 cannot hold

NUMBERED = "numbered"  # the value of a label that is compared with a number
ORDERS: Mapping[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _no_column(name: str) -> NoReturn:
    raise KeyError(name)


@dataclass
class Evaluator:
    """Works expressions out on one set of rows, whose columns it gets by the names in the text.

    Dates count in days.
    """

    numbers: Callable[[str], tuple[Numbers, Kind]] = _no_column
    labels: Callable[[str], Labels] = _no_column
    _bases: dict[tuple[Node, bool], Floats] = field(default_factory=dict)

    def value(self, node: Node) -> Floats:
        """The value of a node in each row. One that has no column gives a single value."""
        high, low = self.parts(node)
        return high if low is None else high + low

    def parts(self, node: Node) -> Parts:
        """The value of a node, and any rest of it that float64 cannot hold.

        A column's second part is kept apart through a sum, so t - 1700000000000000000 loses nothing.
        """
        node = node.bare
        if node.kind == "number":
            return _split(int(node.text.lstrip("0") or 0) if node.text.isdigit() else float(node.text))
        if node.kind == "name":
            numbers, kind = self.numbers(node.text)
            high, *lower = (part if kind == "number" else part / DAY for part in numbers.parts)
            return high, lower[0] if lower else None
        if node.kind == "label":
            labels = self.labels(node.text)
            return np.append(level_numbers(labels), np.nan)[labels.codes], None
        if node.kind == "sum":
            total, low = np.zeros(1), None
            for sign, child in zip(node.signs, node.children, strict=True):
                a, b = self.parts(child)
                total = total - a if sign == "-" else total + a
                if b is not None:
                    low = (-b if sign == "-" else b) + (0 if low is None else low)
            return total, low
        return self._rounded(node), None

    def basis(self, call: Node, derivative: bool = False) -> Floats:
        """All the columns of a spline, which are made together."""
        if (call, derivative) not in self._bases:
            self._bases[call, derivative] = call.value.basis(*self.parts(call.children[0]), derivative)
        return self._bases[call, derivative]

    def _rounded(self, node: Node) -> Any:
        """Work out any node but a name, a number or a sum, in plain float64."""
        match node.kind:
            case "constant":
                return np.array([node.value])
            case "text":  # a date, in nanoseconds
                return np.array([node.value / DAY])
            case "basis":
                return self.basis(node.children[0])[int(node.text) - 1]
            case "comparison":
                pairs = zip(node.children, node.signs[1:], node.children[1:], strict=False)
                return reduce(_both, (self._compared(*pair) for pair in pairs))
            case "call" if node.text == "is.na":
                (column,) = node.children
                is_label = column.kind == "label"
                return 1.0 * (
                    self.labels(column.text).codes < 0 if is_label else np.isnan(self.value(column))
                )
            case "call" if node.text == "steepness":
                return np.abs(ChainRule(self, {name.text for name in node.names()}).slope(node.children[0]))
            case "call" if node.value is not None:
                return node.value.values(*self.parts(node.children[0]))
        first, *others = values = list(map(self.value, node.children))
        match node.kind:
            case "call":
                return FUNCTIONS[node.text].value(*values)
            case "power":
                return np.power(first, others[0])
            case "not":
                return 1 - first
            case "and":
                return reduce(_both, values)
            case "or":
                return 1 - reduce(_both, (1 - value for value in values))
        for sign, other in zip(node.signs[1:], others, strict=True):
            first = first / other if sign == "/" else first * other
        return first

    def _compared(self, left: Node, sign: str, right: Node) -> Floats:
        """Compare two sides, giving 1, 0, or NaN where one is missing."""
        left, right = left.bare, right.bare
        if sign in ("in", "not in"):
            if _is_text(left):
                levels = set(self.labels(left.text).levels)
                wanted = {spelling_among(member.text[1:-1], levels) for member in right.value}
                is_member = self._by_level(left, wanted.__contains__)
            else:
                is_member = reduce(np.maximum, (self._compared(left, "==", member) for member in right.value))
            return is_member if sign == "in" else 1 - is_member
        if _is_text(left) or _is_text(right):
            return self._texts_compared(left, ORDERS[sign], right)
        (a, a_low), (b, b_low) = self._operand(left, right), self._operand(right, left)
        if a_low is not None or b_low is not None:
            a, b = (a - b) + ((0 if a_low is None else a_low) - (0 if b_low is None else b_low)), np.zeros(1)
        return _known(ORDERS[sign](a, b), np.isnan(a) | np.isnan(b))

    def _operand(self, node: Node, other: Node) -> Parts:
        """One side of a comparison, in the form in which it meets the other side.

        A date meets a written one in nanoseconds, on its own clock unless that names a zone. A float32 column
        meets a number in float32.
        """
        if node.kind == "name" and other.kind == "text":
            times = self.numbers(node.text)[0]
            high, *lower = (times if names_zone(other) else times.on_clock()).parts
            return high, lower[0] if lower else None
        if node.kind == "text" and other.kind == "name":
            return _split(node.value)
        if other.kind == "name" and not any(node.names()) and self.numbers(other.text)[0].stored == "float32":
            return self.value(node).astype(np.float32).astype(np.float64), None
        return self.parts(node)

    def _by_level(self, column: Node, holds: Callable[[str], bool]) -> Floats:
        """Test each level of a category once, and give the result for each row."""
        labels = self.labels(column.text)
        return np.array([*map(holds, labels.levels), np.nan], np.float64)[labels.codes]

    def _texts_compared(self, left: Node, order: Callable[[Any, Any], Any], right: Node) -> Floats:
        """Compare texts: in a column's declared order if that has them all, and otherwise alphabetically."""
        column = self.labels((left if left.kind == "label" else right).text)
        sides = [
            self.labels(side.text)
            if side.kind == "label"
            else Labels(np.zeros(1, np.int64), (spelling_among(side.text[1:-1], column.levels),))
            for side in (left, right)
        ]
        texts = {level for side in sides for level in side.levels}
        levels = next((s.levels for s in sides if s.declared and len(s.levels) == len(texts)), sorted(texts))
        rank = {level: place for place, level in enumerate(levels)}
        a, b = (np.array([*map(rank.get, side.levels), -1])[side.codes] for side in sides)
        return _known(order(a, b), (a < 0) | (b < 0))


def names_zone(text: Node) -> bool:
    """Whether a written time has an offset from UTC."""
    return datetime.fromisoformat(text.text[1:-1]).tzinfo is not None


def _is_text(node: Node) -> bool:
    return node.kind == "label" and node.value != NUMBERED


def level_numbers(labels: Labels) -> Floats:
    """The number that each level is, with truth values as 1 and 0. NaN for other text."""

    def number(level: str) -> float:
        try:
            return CONSTANTS[level] if level.lower() in ("true", "false") else float(level)
        except (KeyError, ValueError):
            return np.nan

    return np.array(list(map(number, labels.levels)), np.float64)


def _split(value: float) -> Parts:
    """Split a number into its nearest float64, and any rest of a large integer."""
    rest = value - int(float(value)) if isinstance(value, int) else 0
    return np.array([float(value)]), np.array([float(rest)]) if rest else None


def _known(holds: Mask, unknown: Mask) -> Floats:
    """Turn a condition into 1 and 0, with NaN where it is unknown."""
    values = holds.astype(np.float64)
    values[unknown] = np.nan
    return values


def _both(a: Floats, b: Floats) -> Floats:
    """The `&` of two conditions.

    One false side settles it, so that x > 0 & log(x) < 3 has a value in every row.
    """
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def evaluate(node: Node, column: Callable[[str], tuple[Numbers, Kind]]) -> Floats:
    """The values of a node that compares no text."""
    return Evaluator(column).value(node)


def undefined(node: Node, row: Evaluator) -> Message:
    """Say which operation first gives NaN or infinity in one row."""
    parts = node.children[0].children[:1] if node.kind == "basis" else node.children
    for label in (part for part in parts if part.value == NUMBERED and np.isnan(row.value(part)[0])):
        labels = row.labels(label.text)
        return Message(
            "formula.level_compared", column=quoted(label.text), level=quoted(labels.levels[labels.codes[0]])
        )
    parts = tuple(part for part in parts if part.bare.kind not in ("label", "text", "list", "keyword"))
    values = [float(row.value(part)[0]) for part in parts]
    for part, value in sorted(zip(parts, values, strict=True), key=lambda pair: not np.isnan(pair[1])):
        if not np.isfinite(value) and (part.children or part.kind == "name"):
            return undefined(part, row)
    text = quoted(written(node, str))
    if node.kind == "name":
        return Message("formula.infinite", column=text)
    if node.calls("precision"):
        return Message("formula.bad_sigma", column=quoted(written(parts[0], str)), value=values[0])
    if node.calls(*FUNCTIONS) and (domain := FUNCTIONS[node.text].domain):
        facts = {"argument": quoted(written(parts[0], str)), "function": node.text}
        return Message("formula.outside_domain", text=text, value=values[0], domain=domain, **facts)
    if any(sign == "/" and not value for sign, value in zip(node.signs, values, strict=False)):
        return Message("formula.zero_divisor", text=text)
    if node.kind == "power" and values[0] <= 0:
        return Message(
            "formula.undefined_power", text=text, base=quoted(written(parts[0], str)), value=values[0]
        )
    return Message("formula.overflows", text=text)
