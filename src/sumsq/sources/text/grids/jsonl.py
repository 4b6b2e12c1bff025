"""JSON Lines as a grid: an object for each row. An array of such objects will do too."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sumsq.messages import Message, SumsqError
from sumsq.sources.options import LONGEST_LINE, check_width
from sumsq.sources.text.grids.decoding import Text
from sumsq.sources.text.grids.grid import Grid, Records, Shortcut, Typed

BETWEEN = re.compile(r"(?:[\s,\[\]\x1e]+|(?:#|//|```).*)*")  # an array's marks, comments and fences
DECODER = json.JSONDecoder(parse_float=Typed, parse_int=Typed, parse_constant=Typed)
NAMING_BLOCKS = 2  # blocks whose keys become the columns


class JsonLines(Grid):
    names: tuple[str, ...]

    def __init__(self, text: Text, start: bytes) -> None:
        self._text, self.name = text, text.origin.name
        self.where = Message("common.place.line", file=self.name)
        blocks = [objects for _, objects, _ in islice(self._objects(), NAMING_BLOCKS)]
        self.names = tuple(dict.fromkeys(key for objects in blocks for cells in objects for key in cells))
        check_width(len(self.names), self.name)
        self.size = len(blocks[0]) * max(text.origin.size, len(start)) // len(start)

    def notes(self) -> Iterator[Message]:
        return iter(())

    def chunks(self, shortcut: Shortcut | None = None) -> Iterator[Records]:
        for lines, objects, last in self._objects():
            yield Records(lines, [[cells.get(name, "") for name in self.names] for cells in objects], last)

    def _objects(self) -> Iterator[tuple[list[int], list[dict[str, str]], bool]]:
        """For each block: the lines of its objects, their cells, and whether it is the last."""
        line, text = 1, ""
        for block, last in self._text.blocks():
            text, lines, objects, at = text + block.decode(), [], [], 0
            while (start := BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
                line, at = line + text.count("\n", at, start), start
                try:
                    value, at = DECODER.raw_decode(text, start)
                    objects.append(_flat(value))
                except (ValueError, AttributeError, RecursionError) as error:
                    # An object that spans lines may go on in the next block.
                    if (
                        not last
                        and getattr(error, "pos", 0) == len(text)
                        and len(text) - start < LONGEST_LINE
                    ):
                        break
                    raise SumsqError.of("text.bad_json", place=self.place(line)) from None
                lines.append(line)
                line += text.count("\n", start, at)
            text = text[at:]
            yield lines, objects, last


def _flat(value: dict[str, Any]) -> dict[str, str]:
    """{"a": {"b": 1}} has the column a.b."""
    cells: dict[str, str] = {}
    for key, cell in value.items():
        if isinstance(cell, str):  # numbers too, as they were written
            cells[key] = cell
        elif isinstance(cell, dict):
            cells |= {f"{key}.{inner}": text for inner, text in _flat(cell).items()}
        else:
            cells[key] = "" if cell is None else json.dumps(cell, ensure_ascii=False)
    return cells
