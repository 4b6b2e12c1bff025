"""Lets a column's exact name, such as 키(cm) or unit price, stand in a formula without backticks."""

import re
from collections.abc import Iterable
from functools import lru_cache

from sumsq.formula.binder import column_names, operands
from sumsq.formula.functions import CONSTANTS, KNOWN
from sumsq.formula.parser import Parser, expression, parse
from sumsq.formula.syntax import Mistake, Node, spelled
from sumsq.messages import SumsqError
from sumsq.sources import Source

QUOTED = r"`(?:[^`\\]|\\.)*`|\"[^\"]*\"|'[^']*'"
OPERATORS = r"\s~+*:|,^/=<>&!-"


def _trees(text: str, is_formula: bool) -> list[Node]:
    return [side for side in parse(text) if side] if is_formula else [expression(text)]


@lru_cache(maxsize=64)
def mentioned(text: str, is_formula: bool) -> tuple[Node, ...]:
    """The names in a formula or an expression that may be columns."""
    return tuple(name for tree in _trees(text, is_formula) for name in column_names(tree))


@lru_cache(maxsize=64)
def _is_plain(text: str, is_formula: bool) -> bool:
    """Whether no brackets in a text may be part of a column's name."""
    return not any(map(_may_be_a_name, _trees(text, is_formula)))


def _may_be_a_name(node: Node) -> bool:
    """Whether some brackets in it are no function of a column, as in 키(cm) or scale(1-5)."""
    if node.kind == "list" or (node.kind == "call" and not (node.text in KNOWN and column_names(node))):
        return True
    return any(map(_may_be_a_name, operands(node)))


def _are_found(names: Iterable[Node], source: Source) -> bool:
    return all(name.text in CONSTANTS or source.find(name.text) is not None for name in names)


def with_backticks(formula: str, source: Source, is_formula: bool = True) -> str:
    """The text with backticks around each such name. Text that makes sense as it is keeps its meaning."""
    try:
        if _is_plain(formula, is_formula) and _are_found(mentioned(formula, is_formula), source):
            return formula
    except SumsqError:
        pass
    names = [
        name for name in source.names if name.strip() and name in formula and not _makes_sense(name, source)
    ]
    if not names:
        return formula
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?<![^({OPERATORS}])(?P<name>{either})(?![^){OPERATORS}])|{QUOTED}"
    return re.sub(pattern, lambda match: spelled(match[0]) if match["name"] else match[0], formula)


def _makes_sense(text: str, source: Source) -> bool:
    """Whether a text reads as arithmetic on columns that the source has."""
    try:
        parser = Parser.of(text)
        node = parser.sum()
    except Mistake:
        return False
    return parser.next.kind == "end" and not _may_be_a_name(node) and _are_found(column_names(node), source)


@lru_cache(maxsize=64)
def names_in(formula: str, is_formula: bool = True) -> tuple[str, ...]:
    """The columns that a formula seems to name, before any table is at hand to say."""
    try:
        sides = _trees(formula, is_formula)
    except SumsqError:
        return tuple(name for part in re.split(r"[~+|]", formula) if (name := part.strip().strip("`")))

    def names(node: Node) -> list[str]:
        if node.kind == "call" and node.text not in KNOWN:
            return [formula[node.start : node.end]]
        if node.kind == "name":
            return [] if node.text in CONSTANTS else [node.text]
        return [name for child in operands(node) for name in names(child)]

    return tuple(dict.fromkeys(name for side in sides for name in names(side)))
