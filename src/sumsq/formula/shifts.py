"""`lag`, `lead` and `diff`, rewritten over shifted columns.

A shifted column, such as lag(x, 2), is a column like any other to all that follows; `passes.shifted` supplies
it. The lag of an expression is that expression of lagged columns, so diff(x) is x − lag(x) with no rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from sumsq.formula.arguments import count, items, matched
from sumsq.formula.functions import TERM_MAKERS, TRANSFORMS
from sumsq.formula.syntax import Mistake, Node, written
from sumsq.messages import Message
from sumsq.sources import Kind

MAX_LAG = 1_000_000
MAX_DIFFERENCES = 10  # differences of differences. Each doubles the expression.
SYNONYMS = dict.fromkeys(("n", "lag", "periods"), "k")


class LaggedColumn(NamedTuple):
    """A column as it was so many steps earlier."""

    column: str
    steps: int


@dataclass
class Shifter:
    """Rewrites calls of `lag`, `lead` and `diff`, and adds the columns that it makes to `columns` and
    `shifts`.
    """

    columns: dict[str, tuple[str, Kind]]
    shifts: dict[str, LaggedColumn]

    def rewritten(self, call: Node, bound: Callable[[Node], Node]) -> Node:
        """Rewrite one call as a name, or as a "shift" node with a child for each count, as in lag(x, 1:3)."""
        if not call.children or call.children[0].kind == "keyword":
            raise Mistake(call, Message("formula.variable_first", function=call.text))
        if _differences(call) > MAX_DIFFERENCES:
            raise Mistake(call, Message("time.deep_diff", most=MAX_DIFFERENCES))
        inner = bound(call.children[0])
        for part in inner.walk():
            if part.calls(*TRANSFORMS, *TERM_MAKERS) or part.kind == "dot":
                raise Mistake(call, Message("time.lag_outside", function=call.text))
            if part.kind == "shift" and len(part.children) > 1:
                raise Mistake(part, Message("time.several_lags"))

        given = matched(replace(call, children=call.children[1:]), ("k",), SYNONYMS).get("k")
        counts = (
            [1] if given is None else [count(shifted, "k", -MAX_LAG, MAX_LAG) for shifted in items(given)]
        )
        if not counts:
            raise Mistake(call, Message("formula.wanted_number"))
        if len(counts) == 1:
            return self._one(call, inner, counts[0])
        calls = (
            replace(call, children=(call.children[0], Node("number", call.start, call.end, str(k))))
            for k in counts
        )
        item = tuple(self._one(one, inner, k) for one, k in zip(calls, counts, strict=True))
        return Node("shift", call.start, call.end, children=item, value=call)

    def _one(self, call: Node, inner: Node, k: int) -> Node:
        """Rewrite a call with the single count k, whose bound argument is `inner`."""
        steps = -k if call.text == "lead" else k
        if call.text != "diff" and inner.kind == "name":
            name = written(call, lambda name: self.columns[name][0] if name in self.columns else name)
            return replace(self._column(inner, steps, name), start=call.start, end=call.end)
        meaning = self._moved(inner, steps)
        if call.text == "diff":
            both = tuple(Node("group", call.start, call.end, children=(side,)) for side in (inner, meaning))
            meaning = Node("sum", call.start, call.end, children=both, signs=("+", "-"))
        return Node("shift", call.start, call.end, children=(meaning,), value=call)

    def _moved(self, node: Node, steps: int) -> Node:
        """Put each column of an expression so many steps earlier."""
        if node.kind in ("name", "label"):
            return self._column(node, steps)
        if node.kind == "keyword":
            return node
        children = tuple(self._moved(child, steps) for child in node.children)
        if node.kind == "shift":  # whose own text is no longer what it means
            return Node("group", node.start, node.end, children=children)
        return replace(node, children=children)

    def _column(self, node: Node, steps: int, name: str | None = None) -> Node:
        """The name of a column that is so many steps earlier. A lag of a lag is one lag."""
        column, kind = self.columns[node.text]
        column, earlier = self.shifts.get(column, (column, 0))
        if not (steps := steps + earlier):
            name = column
        elif name is None:
            function = "lag" if steps > 0 else "lead"
            name = f"{function}({column})" if abs(steps) == 1 else f"{function}({column}, {abs(steps)})"
        self.columns[name] = name, kind
        if steps:
            self.shifts[name] = LaggedColumn(column, steps)
        return replace(node, text=name)


def _differences(node: Node) -> int:
    """How deep `diff` is nested."""
    return node.calls("diff") + max(map(_differences, node.children), default=0)
