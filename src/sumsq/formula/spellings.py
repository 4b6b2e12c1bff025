"""Calls as people type them from R, patsy, NumPy or Stata, turned into the one form that the rest knows."""

import re
from dataclasses import replace

from sumsq.formula.syntax import Mistake, Node
from sumsq.messages import Message

PACKAGES = re.compile(r"^(?:(?:np|numpy|math)\.|\w+::)")
SYNONYMS = {
    "ln": "log",
    "arcsinh": "asinh",
    "arctan": "atan",
    "absolute": "abs",
    "fabs": "abs",
    "minimum": "pmin",
    "maximum": "pmax",
    "centre": "center",
    "as.factor": "factor",
    "as_factor": "factor",
    "as.numeric": "I",
    "isna": "is.na",
    "isnan": "is.na",
}


def function_name(typed: str) -> str:
    name = PACKAGES.sub("", typed)
    return SYNONYMS.get(name, name)


def standard(call: Node) -> Node:
    """Rewrite a call in its standard spelling, as log(x, 2) is log2(x)."""
    call = replace(call, text=function_name(call.text))
    match call.text, call.children:
        case "c", _:
            return replace(call, kind="list")
        case "Q", [Node("text", text=text)]:
            return Node("name", call.start, call.end, text[1:-1])
        case "Q", _:
            raise Mistake(call, Message("formula.q"))
        case "log", [x, base]:
            return _logarithm(call, x, _value(base, "base"))
        case "square", [x]:
            return _power(call, x, Node("number", call.start, call.end, "2"))
        case "power" | "pow", [x, exponent]:
            return _power(call, x, exponent)
        case "relevel", [category, level]:
            inside = category.children if category.calls("C", "factor") else (category,)
            return replace(call, text="C", children=(*inside[:1], _reference(_value(level, "ref"))))
        case "relevel", _:
            raise Mistake(call, Message("formula.category", function="relevel"))
        case "C", [category, coding]:
            return replace(call, children=(category, *_treatment(coding)))
    return call


def _value(argument: Node, keyword: str) -> Node:
    """An argument's value, whether or not it is given by its keyword."""
    return argument.children[0] if (argument.kind, argument.text) == ("keyword", keyword) else argument


def _reference(level: Node) -> Node:
    return level if level.kind == "keyword" else Node("keyword", level.start, level.end, "ref", (level,))


def _treatment(coding: Node) -> list[Node]:
    """patsy's name for the only coding that there is here."""
    coding = _value(coding, "contrast")
    if coding.kind in ("name", "call") and coding.text in ("Treatment", "contr.treatment"):
        return [_reference(_value(level, "reference")) for level in coding.children]
    if coding.kind != "keyword":
        raise Mistake(coding, Message("formula.category", function="C"))
    return [coding]


def _power(call: Node, *operands: Node) -> Node:
    plain = ("name", "number", "call", "group")
    grouped = (x if x.kind in plain else Node("group", x.start, x.end, children=(x,)) for x in operands)
    return replace(call, text="I", children=(Node("power", call.start, call.end, children=tuple(grouped)),))


def _logarithm(call: Node, x: Node, base: Node) -> Node:
    """Rewrite a logarithm to a base."""
    if base.kind == "number" and float(base.text) in (2, 10):
        return replace(call, text=f"log{float(base.text):.0f}", children=(x,))
    logs = tuple(replace(call, children=(argument,)) for argument in (x, base))
    return replace(call, text="I", children=(Node("product", call.start, call.end, "", logs, ("*", "/")),))
