"""Finds later rows that lie beyond the range which a spline has learned from the first."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from sumsq.formula import ModelFrame, Reader
from sumsq.formula.splines import Spline
from sumsq.formula.syntax import Node
from sumsq.messages import Message, quoted
from sumsq.passes.data import Data


def extrapolations(data: Data) -> Iterator[Message]:
    """A warning for each spline that has learned its range from other rows, and is too short for these."""
    splines = {name: call for name, call in data.design.transforms.items() if isinstance(call.value, Spline)}
    beyond = data.total(partial(_beyond, data.reader, splines)) if splines else None
    for name in dict.fromkeys(beyond or ()):
        low, high = (f"{float(end):.10g}" for end in splines[name].value.boundary)
        yield Message("formula.warning.beyond_spline", term=quoted(name), low=low, high=high)


def _beyond(reader: Reader, splines: Mapping[str, Node], frame: ModelFrame) -> Any:
    """Name the splines whose variable leaves their boundary somewhere in a batch."""

    def is_beyond(call: Node) -> bool:
        values, (low, high) = reader.evaluator(frame).value(call.children[0]), map(float, call.value.boundary)
        return bool(((values < low) | (values > high)).any())

    return [name for name, call in splines.items() if is_beyond(call)]
