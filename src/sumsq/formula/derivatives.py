"""How the variables of a design change with one of its columns, by the chain rule."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sumsq.columns import DAY, Floats
from sumsq.formula.functions import FUNCTIONS
from sumsq.formula.syntax import CONDITIONS, Node


class Values(Protocol):
    """What the chain rule needs of an `Evaluator`."""

    def value(self, node: Node) -> Floats: ...

    def basis(self, call: Node, derivative: bool = False) -> Floats: ...


@dataclass(frozen=True)
class ChainRule:
    """Derivatives by one column. A step, such as a condition, has 0."""

    evaluator: Values
    names: Collection[str]  # by which expressions call the column
    is_time: bool = False  # it is then held in nanoseconds, and counted in days

    def depends(self, node: Node) -> bool:
        return any(name.text in self.names for name in node.names())

    def slope(self, node: Node) -> Any:
        """The derivative of a node by the column, in each row."""
        node = node.bare
        if node.kind in CONDITIONS or not self.depends(node):
            return 0.0
        match node.kind:
            case "name":
                return 1 / DAY if self.is_time else 1.0
            case "basis":
                (call,) = node.children
                return self.evaluator.basis(call, True)[int(node.text) - 1] * self.slope(call.children[0])
            case "call" if node.value is not None:
                return self.slope(node.children[0]) / float(node.value.spread)
        partials = zip(node.children, self._partials(node), strict=True)
        return sum(_chained(partial, self.slope(child)) for child, partial in partials if self.depends(child))

    def _partials(self, node: Node) -> list[Any]:
        """The derivative of a node with respect to each of its parts."""
        if node.kind == "sum":
            return [-1.0 if sign == "-" else 1.0 for sign in node.signs]
        values = list(map(self.evaluator.value, node.children))
        if node.kind == "product":
            factors = [1 / x if sign == "/" else x for sign, x in zip(node.signs, values, strict=True)]
            inner = [-(f**2) if sign == "/" else 1.0 for sign, f in zip(node.signs, factors, strict=True)]
            return [math.prod([slope, *factors[:j], *factors[j + 1 :]]) for j, slope in enumerate(inner)]
        result = self.evaluator.value(node)
        if node.kind == "power":
            base, exponent = values
            return [_chained(base ** (exponent - 1), exponent), _chained(np.log(base), result)]
        function = FUNCTIONS[node.text]
        partials = [function.derivative(x, result) for x in values]
        return [partial / sum(partials) for partial in partials] if function.chooses else partials


def _chained(outer: Any, inner: Any) -> Any:
    """outer·inner, where an inner slope of 0 gives 0 however steep the function around it."""
    return np.where(inner == 0, 0.0, outer * inner)
