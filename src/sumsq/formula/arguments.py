"""The settings of a call, such as df=4 or knots=[25, 40], matched to its parameters as R matches them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sumsq.formula.evaluation import Evaluator
from sumsq.formula.functions import CONSTANTS, FUNCTIONS
from sumsq.formula.syntax import Mistake, Node
from sumsq.messages import Message, listed, quoted

MAX_VALUES = 2000  # that a range may stand for
TRUTHS = {
    **{name: bool(value) for name, value in CONSTANTS.items() if value in (0, 1)},
    "T": True,
    "F": False,
}


def matched(call: Node, parameters: Sequence[str], synonyms: Mapping[str, str] = {}) -> dict[str, Node]:
    """Match the arguments of a call to its parameters: by name first, and then by place.

    In a name, a dot and an underscore are alike, and so are the cases. NULL and None count as not given.
    """
    names = {_plain(name): name for name in parameters} | {_plain(a): b for a, b in synonyms.items()}
    arguments: dict[str, Node] = {}
    for argument in (child for child in call.children if child.kind == "keyword"):
        name = names.get(_plain(argument.text))
        if name is None or name in arguments:
            facts = {"function": call.text, "name": quoted(argument.text), "known": listed(parameters)}
            raise Mistake(argument, Message("formula.no_parameter", **facts))
        arguments[name] = argument.children[0]
    free = (name for name in parameters if name not in arguments)
    for argument in (child for child in call.children if child.kind != "keyword"):
        if (name := next(free, None)) is None:
            raise Mistake(
                argument, Message("formula.extra_argument", function=call.text, known=listed(parameters))
            )
        arguments[name] = argument
    return {name: node for name, node in arguments.items() if node.text not in ("NULL", "None")}


def _plain(name: str) -> str:
    return name.lower().replace("_", ".")


def flag(node: Node | None, default: bool = False) -> bool:
    """Read an argument that is TRUE or FALSE."""
    if node is not None and node.text not in TRUTHS:
        raise Mistake(node, Message("formula.wanted_flag"))
    return default if node is None else TRUTHS[node.text]


def number(node: Node, finite: bool = True) -> float:
    """Read an argument that is a number, or arithmetic on numbers."""

    def constant(part: Node) -> Node:
        if part.kind in ("name", "constant") and part.text in CONSTANTS:
            return replace(part, kind="constant", value=CONSTANTS[part.text])
        is_function = part.calls(*FUNCTIONS) and len(part.children) == 1
        if not is_function and part.kind not in ("number", "group", "sum", "product", "power"):
            raise Mistake(part, Message("formula.wanted_number"))
        return replace(part, children=tuple(map(constant, part.children)))

    with np.errstate(all="ignore"):
        value = float(Evaluator().value(constant(node))[0])
    if math.isnan(value) or (finite and math.isinf(value)):
        raise Mistake(node, Message("formula.wanted_number"))
    return value


def count(node: Node, name: str, least: int, most: int) -> int:
    """Read an argument that is a whole number from `least` to `most`."""
    value = number(node)
    if not (value.is_integer() and least <= value <= most):
        raise Mistake(node, Message("formula.wanted_count", name=name, least=least, most=most))
    return int(value)


def items(node: Node) -> list[Node]:
    """List the members of an argument, in which 1:5 and seq(0, 100, 10) stand for theirs.

    One alone is a list too.
    """
    if node.kind in ("list", "group"):
        return [member for child in node.children for member in items(child)]
    if node.kind == "cross" and len(node.children) == 2:
        first, last = map(number, node.children)
        step = math.copysign(1, last - first)
    elif node.calls("seq"):
        given = {name: number(value) for name, value in matched(node, ("from", "to", "by")).items()}
        first, last = given.get("from", 1.0), given.get("to", 1.0)
        step = given.get("by", math.copysign(1, last - first))
    else:
        return [node]
    if not (step and 0 <= (last - first) / step < MAX_VALUES):
        raise Mistake(node, Message("formula.long_range", most=MAX_VALUES))
    values = (first + step * i for i in range(int((last - first) / step + 1e-10) + 1))
    ended = (min(value, last) if step > 0 else max(value, last) for value in values)
    return [Node("number", node.start, node.end, repr(value)) for value in ended]


def numbers(node: Node, finite: bool = True) -> list[float]:
    """Read an argument that is a list of numbers, and sort them."""
    return sorted(number(item, finite) for item in items(node))
