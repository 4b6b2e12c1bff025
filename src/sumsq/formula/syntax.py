"""The tree of a formula, its text, and mistakes in it. `terms` and `algebra` say what it means."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sumsq.messages import Message, SumsqError, Text, printable, width

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>{NUMBER})(?![\w.])
      | (?P<name>(?:(?:base|stats|splines)::(?=[\w.]+\())?(?:[\w.]|[^\x00-\x7f\s])+)
      | `(?P<quoted>(?:[^`\\]|\\.)*)`
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|[=!<>]=|&&|\|\||%in%|\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
BACKTICKS = Message("formula.backticks")


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Node:
    """A part of a formula. A chain like a + b - c is one node, with `signs` "+", "+", "-".

    Binding adds four kinds: a "constant" has a name, like TRUE; a "label" is a column that is read as text;
    a "basis" is one column of a spline; and a "shift" holds what a call such as diff(x) stands for. It also
    gives a `value` to what the text alone does not settle.
    """

    kind: Literal[
        "number", "text", "name", "dot", "call", "keyword", "group", "list",
        "sum", "product", "cross", "power",
        "comparison", "not", "and", "or",
        "constant", "label", "basis", "shift",
    ]  # fmt: skip
    start: int
    end: int
    text: str = ""
    children: tuple["Node", ...] = ()
    signs: tuple[str, ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        """The node and all its parts, but for what a function's keywords hold."""
        yield self
        for child in self.children if self.kind != "keyword" else ():
            yield from child.walk()

    def names(self) -> Iterator["Node"]:
        """The column names in it, but for labels."""
        return (node for node in self.walk() if node.kind == "name")

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.text in functions

    @property
    def is_unsettled(self) -> bool:
        """Whether it is a transform that has yet to learn from the rows."""
        return self.kind == "call" and self.value is not None and not self.value.is_settled

    @property
    def variable(self) -> "Node":
        """The argument of a transform that it learns from."""
        return self.children[1 if self.calls("sunab") else 0]

    @property
    def bare(self) -> "Node":
        """Without the brackets or the I(…) around it."""
        wrapped = (self.kind in ("group", "shift") or self.calls("I")) and len(self.children) == 1
        return self.children[0].bare if wrapped else self

    def has_dot(self) -> bool:
        return self.kind == "dot" or any(child.has_dot() for child in self.children)


class Formula(NamedTuple):
    response: Node
    terms: Node
    absorbed: Node | None
    endogenous: Node | None = None
    instruments: Node | None = None


class Mistake(Exception):
    """A fault in one stretch of the text; `shown` makes it the error that the user sees."""

    def __init__(self, where: Node | Token, message: Text) -> None:
        self.start, self.end, self.message = where.start, where.end, message

    def shown(self, text: str) -> SumsqError:
        text, left = re.sub(r"\s", " ", text), max(0, self.start - 36)
        end = min(self.end, self.start + 36)
        before = "…" * (left > 0) + printable(text[left : self.start])
        culprit = printable(text[self.start : end])
        after = printable(text[end : left + 72]) + "…" * (len(text) > left + 72)
        caret = " " * width(before) + "^" * max(1, width(culprit))
        return SumsqError.of("formula.at", message=self.message, text=before + culprit + after, caret=caret)


@lru_cache(maxsize=4096)
def spelled(name: str) -> str:
    """A column's name as a formula writes it."""
    match = TOKEN.fullmatch(name)
    if match and match["name"] == name != ".":
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def text_literal(text: str) -> str:
    """Text as a formula quotes it."""
    return f"'{text}'" if '"' in text else f'"{text}"'


CONDITIONS = ("comparison", "not", "and", "or")  # the kinds of node that are true or false


def written(node: Node, name: Callable[[str], str]) -> str:
    """A node in standard spacing, with each column's name as `name` gives it."""
    parts = [written(child, name) for child in node.children]
    match node.kind:
        case "name" | "label":
            return name(node.text)
        case "call" | "group":
            return f"{node.text}({', '.join(parts)})"
        case "list":
            return f"{node.text}({', '.join(parts)})" if node.text else f"[{', '.join(parts)}]"
        case "shift":
            return written(node.value, name)
        case "basis":
            return f"{parts[0]}[{node.text}]"
        case "not":
            return f"!{parts[0]}"
        case "power":
            return "^".join(parts)
        case "sum" | "product" | "cross" | "comparison" | "and" | "or":
            gap = "" if node.kind in ("product", "cross") else " "
            rest = (f"{gap}{sign}{gap}{part}" for sign, part in zip(node.signs[1:], parts[1:], strict=True))
            return "-" * (node.signs[0] == "-") + parts[0] + "".join(rest)
        case "keyword":
            return f"{node.text}={parts[0]}" if node.text else parts[0]  # a setting may be known by its place
    return node.text
