"""Gives the nodes of a tree what the text alone does not say: types, and the numbers of transforms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import pairwise

from sumsq.formula.arguments import items
from sumsq.formula.evaluation import NUMBERED
from sumsq.formula.events import Cohorts
from sumsq.formula.functions import CONSTANTS, SHIFTS, TRANSFORMS
from sumsq.formula.shifts import LaggedColumn, Shifter
from sumsq.formula.syntax import CONDITIONS, Mistake, Node, spelled, written
from sumsq.formula.transforms import transform
from sumsq.messages import Message, quoted
from sumsq.sources import Kind
from sumsq.sources.cells.zones import EPOCH

# A category's levels may be numbers or truth values. Whether they are, the first rows will show.
COMPARABLE = ({"number", "duration", "category"}, {"category", "text"}, {"date", "text"})


def operands(node: Node) -> tuple[Node, ...]:
    """The parts of a node that may name columns. A function's settings name none."""
    if node.kind == "keyword":
        return ()
    if node.calls("sunab"):
        return node.children[:2]
    return node.children[:1] if node.calls(*TRANSFORMS, *SHIFTS) else node.children


def column_names(node: Node) -> list[Node]:
    """The names in an unbound tree that may be columns."""
    return [node] if node.kind == "name" else [name for part in operands(node) for name in column_names(part)]


@dataclass
class Binder:
    """Binds the trees of one formula, and collects the lags and the transforms that it meets."""

    columns: dict[str, tuple[str, Kind]]  # for each name as written: its column, and what that holds
    learned: Mapping[str, Sequence[Fraction]]
    in_subset: bool = False
    shifts: dict[str, LaggedColumn] = field(default_factory=dict)  # those added to `columns`
    transforms: dict[str, Node] = field(default_factory=dict)  # the calls that learn, inner ones first

    def text(self, node: Node) -> str:
        return written(node, lambda name: spelled(self.columns[name][0]) if name in self.columns else name)

    def bound(self, node: Node) -> Node:
        """Bind a tree: names that are no columns become constants, and lags, transforms and comparisons are
        settled.
        """
        if node.kind == "name" and node.text not in self.columns:
            return replace(node, kind="constant", value=CONSTANTS[node.text])
        if node.calls(*TRANSFORMS):
            return self._transform(node)
        if node.calls("sunab"):
            return self._cohorts(node)
        if node.calls(*SHIFTS):
            return Shifter(self.columns, self.shifts).rewritten(node, self.bound)
        if node.kind == "keyword" or not node.children:
            return node
        if node.kind in ("not", "and", "or"):
            self._check_not_random(node)
            return replace(node, children=tuple(map(self.condition, node.children)))
        node = replace(node, children=tuple(map(self.bound, node.children)))
        if node.calls("is.na"):
            if not self.in_subset or [child.kind for child in node.children] != ["name"]:
                raise Mistake(node, Message("formula.is_na"))
            return replace(node, children=(self._as_text(node.children[0]),))
        return self._comparison(node) if node.kind == "comparison" else node

    def _check_not_random(self, node: Node) -> None:
        """Recognise lme4's (1 | group) and (x | group), which would read as conditions."""
        if node.kind == "or" and (group := node.children[-1]).kind == "name":
            first = self.bound(node.children[0])
            if first.kind in ("number", "sum") or (first.kind == "name" and self._type(first) != "category"):
                raise Mistake(node, Message("formula.random_effect", group=spelled(group.text)))

    def condition(self, node: Node) -> Node:
        """Bind a node that must be true or false. A category may be, since it may hold truth values."""
        node = self.bound(node)
        bare = node.bare
        is_truth = bare.kind == "constant" and bare.value in (0, 1)
        if not (bare.kind in CONDITIONS or bare.calls("is.na") or is_truth or self._type(bare) == "category"):
            raise Mistake(node, Message("formula.not_a_condition"))
        return node

    def _transform(self, call: Node) -> Node:
        """Bind a call such as ns(x, 3), with any numbers that it has learned."""
        settings_read, settings = transform(call), map(_setting, call.children[1:])
        return self._taught(
            replace(call, children=(self.bound(call.children[0]), *settings), value=settings_read)
        )

    def _cohorts(self, call: Node) -> Node:
        """Bind sunab(cohort, period). The cohort is read as a label, since it may be missing."""
        cohorts, (cohort, period) = Cohorts.of(call), map(self.bound, call.children[:2])
        if self._type(cohort) == "date" or self._type(period) != "number" or cohort.kind != "name":
            raise Mistake(call, Message("time.sunab.numbers"))
        children = replace(cohort, kind="label", value=NUMBERED), period, *map(_setting, call.children[2:])
        return self._taught(replace(call, children=children, value=cohorts))

    def _taught(self, call: Node) -> Node:
        if not call.value.is_settled:
            if (name := self.text(call)) in self.learned:
                call = replace(call, value=call.value.knowing(self.learned[name]))
            self.transforms[name] = call
        return call

    def _type(self, node: Node) -> str:
        """What a node holds: its column's kind, "text" or "number"."""
        node = node.bare
        return (
            self.columns[node.text][1]
            if node.kind in ("name", "label")
            else "text"
            if node.kind == "text"
            else "number"
        )

    def _as_text(self, node: Node) -> Node:
        return replace(node.bare, kind="label") if self._type(node) == "category" else node

    def _comparison(self, node: Node) -> Node:
        """Check that a comparison's sides can be compared, and mark each as a date, text or a number."""
        sides, lists = list(node.children), {}
        for at, sign in enumerate(node.signs):
            if sign.endswith("in"):
                lists[at] = items(sides[at])
                if not lists[at] or len(sides) > 2 or any(sides[at].names()):
                    raise Mistake(sides[at], Message("formula.wanted_list"))
        operands = [member for at, side in enumerate(sides) for member in lists.get(at, [side])]
        types = set(map(self._type, operands))
        if types == {"text"} or not any(types <= allowed for allowed in COMPARABLE):
            a, b = next((p for p in pairwise(operands) if self._type(p[0]) != self._type(p[1])), operands[:2])
            raise Mistake(node, self._mismatch(a, b))

        def typed(operand: Node) -> Node:
            if "date" in types and operand.bare.kind == "text":
                return replace(operand.bare, value=nanoseconds(operand.bare))
            if types <= {"category", "text"}:
                return self._as_text(operand)
            is_category = self._type(operand) == "category"
            return replace(operand.bare, kind="label", value=NUMBERED) if is_category else operand

        children = (
            self._list(side, tuple(map(typed, lists[at]))) if at in lists else typed(side)
            for at, side in enumerate(sides)
        )
        return replace(node, children=tuple(children))

    def _list(self, node: Node, members: tuple[Node, ...]) -> Node:
        """A list as it is written, whose value is its members."""
        return (
            replace(node, value=members)
            if node.kind == "list"
            else Node("list", node.start, node.end, children=(node,), value=members)
        )

    def _mismatch(self, a: Node, b: Node) -> Message:
        a_type, b_type = (Message(f"formula.type_{self._type(side)}") for side in (a, b))
        return Message(
            "formula.mismatch", a=quoted(self.text(a)), a_type=a_type, b=quoted(self.text(b)), b_type=b_type
        )


def _setting(argument: Node) -> Node:
    """An argument that has been read, in a form that nothing later takes for a column."""

    def inert(node: Node) -> Node:
        kind = "constant" if node.kind == "name" else node.kind
        return replace(node, kind=kind, children=tuple(map(inert, node.children)))

    return inert(
        argument
        if argument.kind == "keyword"
        else Node("keyword", argument.start, argument.end, children=(argument,))
    )


def nanoseconds(text: Node) -> int:
    """Read a date or time in ISO form.

    One with no zone counts as if in UTC, and meets a column's own clock.
    """
    try:
        moment = datetime.fromisoformat(text.text[1:-1])
    except ValueError:
        raise Mistake(text, Message("formula.not_a_date")) from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1) * 1000
