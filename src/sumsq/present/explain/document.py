"""The blocks that an explanation is made of, and their text, Markdown and HTML."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from sumsq.estimators.working import BLANK, Figure, Side
from sumsq.messages import Catalogue, filled, printable, width
from sumsq.present import escaping
from sumsq.present.explain import notation
from sumsq.present.numbers import COLUMNS, on_the_point, padded, runs, wrapped

INDENT = "    "
LATEX_LINE = 60  # letters of a formula's text, beyond which LaTeX gets several lines

PHONE_LINE = 38  # letters of a table that fit a phone's screen


class Block(ABC):
    """A part of an explanation, which writes itself in each of the three forms."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def markdown(self) -> str: ...

    @abstractmethod
    def html(self) -> str: ...

    def asked(self) -> "Block":
        """The block as a worksheet has it. The figures that it asks for are blank in other blocks too."""
        return self

    def found(self) -> Iterable[Side]:
        """What it works out, for later steps to use."""
        return ()


def _ask(sides: Iterable[Side], are_given: bool) -> None:
    """Ask for the figures that are worked from others; and unless they are given, for the rest too."""
    for side in sides:
        if isinstance(side, Figure) and (side.source or not are_given):
            side.is_asked = True


@dataclass(frozen=True)
class Heading(Block):
    words: str
    part: str = ""  # the name by which its step is picked
    anchor: str = ""  # for a page's list of contents
    recalls: Mapping[str, Sequence[Block]] = field(default_factory=dict)  # by each step that may be left out

    def text(self) -> str:
        return f"{self.words}\n{'-' * width(self.words)}"

    def markdown(self) -> str:
        return f"## {escaping.markdown(self.words)}"

    def html(self) -> str:
        return f'<h3 id="{self.anchor}">{escaping.html(self.words)}</h3>'


def step(say: Catalogue, key: str, **recalls: Sequence[Block]) -> Heading:
    """A step's heading. Each of `recalls` opens the step if the one of that name is left out."""
    return Heading(say(key), key.removesuffix("_weighted"), recalls=recalls)


@dataclass(frozen=True)
class Prose(Block):
    """A paragraph, or an item of a list. Its spans are words and formulas by turns."""

    spans: Sequence[str]
    item: bool = False
    with_blanks: Sequence[str] | None = None  # the spans, if they hold any answers

    def asked(self) -> "Prose":
        return replace(self, spans=self.with_blanks or self.spans)

    def _joined(self, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
        """The spans as one text, with the words and the formulas each written by their own function."""
        return "".join((formula if i % 2 else words)(span) for i, span in enumerate(self.spans))

    def text(self) -> str:
        # No-break spaces keep a formula on one line.
        words = self._joined(str, lambda formula: notation.text(formula).replace(" ", "\xa0")).split(" ")
        lines = wrapped(words, COLUMNS, *(("- ", "  ") if self.item else ()))
        return "\n".join(lines).replace("\xa0", " ")

    def markdown(self) -> str:
        line = self._joined(escaping.markdown, lambda formula: f"${notation.latex(formula)}$")
        return f"- {line}" if self.item else line

    def html(self) -> str:
        inner = self._joined(escaping.html, notation.mathml)
        # A comma or a Korean particle stays on the line of the formula that it follows.
        inner = re.sub(
            r"<math>(?:(?!</math>).)*</math>[가-힣,.:]+", r'<span class="whole">\g<0></span>', inner
        )
        return f"<ul><li>{inner}</li></ul>" if self.item else f"<p>{inner}</p>"


def prose(
    say: Catalogue, key: str, /, *, item: bool = False, answers: Collection[str] = (), **facts: object
) -> Prose:
    """A message as a paragraph. Its formulas, between dollar signs, are found before names are filled in.

    A worksheet leaves blank the facts that are `answers`.
    """

    def spans(given: Mapping[str, object]) -> list[str]:
        return [filled(span, given) for span in say.templates[key].split("$")]

    return Prose(spans(facts), item, spans(facts | dict.fromkeys(answers, BLANK)) if answers else None)


class Chain(Block):
    """A chain of equations: a = b = c."""

    def __init__(self, *sides: Side, is_given: bool = True) -> None:
        self.sides, self.is_given = sides, is_given

    def asked(self) -> "Chain":
        _ask(self.found(), self.is_given)
        return self

    def found(self) -> Iterable[Side]:
        return self.sides[-1:]

    def _lines(self, columns: int) -> tuple[str, list[list[str]]]:
        """The first side, and the pieces of each line that follows it."""
        first, *rest = map(str, self.sides)
        if width(notation.text(" = ".join([first, *rest]))) <= columns:
            return first, [[f"= {side}" for side in rest]]
        room, lines = columns - min(width(notation.text(first)), 12) - 3, list[list[str]]()
        for i, side in enumerate(rest):
            for j, piece in enumerate(notation.addends(f"= {side}")):
                result = i == len(rest) - 1 and " " not in side
                if (
                    not lines
                    or (not j and not result)
                    or width(notation.text(" ".join([*lines[-1], piece]))) > room
                ):
                    lines.append([])
                lines[-1].append(piece)
        return first, lines

    def text(self) -> str:
        first, lines = self._lines(COLUMNS - len(INDENT))
        head, rows = notation.text(first), [notation.text(" ".join(line)) for line in lines]
        hanging = width(head) <= 12 or width(f"{INDENT}{head} {rows[0]}") <= COLUMNS
        rows = [row if row[0] == "=" else f"  {row}" for row in rows]
        margin = INDENT + " " * (min(width(head), 12) + 1)
        return INDENT + head + (" " if hanging else f"\n{margin}") + f"\n{margin}".join(rows)

    def markdown(self) -> str:
        first, lines = self._lines(LATEX_LINE)
        head, rows = notation.latex(first), [notation.latex(" ".join(line)) for line in lines]
        if len(rows) == 1:
            return f"$$\n{head} {rows[0]}\n$$"
        body = " \\\\\n".join(f"&{row}" if row[0] == "=" else f"&\\quad {row}" for row in rows)
        return f"$$\n\\begin{{aligned}}\n{head} {body}\n\\end{{aligned}}\n$$"

    def html(self) -> str:
        sides = [f"= {side}" if i else str(side) for i, side in enumerate(self.sides)]
        spans = ("".join(map(notation.mathml, notation.addends(side))) for side in sides)
        return f'<div class="chain">{"".join(f"<span>{span}</span>" for span in spans)}</div>'


@dataclass(frozen=True)
class Matrix(Block):
    name: str
    rows: Sequence[Sequence[Side]]
    is_given: bool = True

    def asked(self) -> "Matrix":
        _ask(self.found(), self.is_given)
        return self

    def found(self) -> Iterable[Side]:
        return (cell for row in self.rows for cell in row)

    def _cells(self, written: Callable[[str], str]) -> list[list[str]]:
        return [[written(str(cell)) for cell in row] for row in self.rows]

    def text(self) -> str:
        """The matrix as text. One that is too wide goes on below, as in R."""
        parts = [[""] * len(self.rows)]
        for column in zip(*self._cells(notation.text), strict=True):
            size = max(map(len, column))
            if parts[-1][0] and len(INDENT) + len(parts[-1][0]) + size + 6 > COLUMNS:
                parts.append([""] * len(self.rows))
            parts[-1] = [f"{row} {cell:>{size}} " for row, cell in zip(parts[-1], column, strict=True)]
        blocks = (
            "\n".join(f"{INDENT}{'…' if i else '['}{row}{']' if part is parts[-1] else '…'}" for row in part)
            for i, part in enumerate(parts)
        )
        return f"{INDENT}{notation.text(self.name)} =\n" + "\n\n".join(blocks)

    def markdown(self) -> str:
        body = " \\\\\n".join(map(" & ".join, self._cells(notation.latex)))
        return f"$$\n{notation.latex(self.name)} = \\begin{{bmatrix}}\n{body}\n\\end{{bmatrix}}\n$$"

    def html(self) -> str:
        cells = self._cells(notation.mathml)
        sizes = [max(map(len, c)) + 3 for c in zip(*self._cells(str), strict=True)]

        name = notation.mathml(f"{self.name} =")

        def table(run: Sequence[int]) -> str:
            body = "".join(f"<tr>{''.join(f'<td>{row[j]}</td>' for j in run)}</tr>" for row in cells)
            sides = " starts" * (run[0] == 0) + " ends" * (run[-1] == len(sizes) - 1)
            # The style sheet shrinks a matrix by its width in letters, to fit a sheet of paper or a laptop.
            letters = sum(sizes[j] for j in run)
            return f'<table class="matrix{sides}" style="--letters: {letters}">{body}</table>'

        return f'<div class="chain">{name}{_by_screen(table, sizes, PHONE_LINE)}</div>'


@dataclass(frozen=True)
class FigureTable(Block):
    """A table of figures. A formula heads each column, and plain text names each row."""

    corner: str
    names: Sequence[str]
    columns: Mapping[str, Sequence[Side]]
    totals: bool = False  # whether the last row holds them
    given: Collection[str] = ()  # the columns of plain text that a worksheet keeps, but for their totals

    def asked(self) -> "FigureTable":
        def cells(title: str, column: Sequence[Side]) -> Iterator[Side]:
            _ask((cell for cell in column if isinstance(cell, Figure) and not cell.is_given), are_given=True)
            for row, cell in enumerate(column, 1):
                is_kept = title in self.given and not (self.totals and row == len(column))
                yield cell if is_kept or not isinstance(cell, str) else BLANK

        return replace(
            self, columns={title: list(cells(title, column)) for title, column in self.columns.items()}
        )

    def _rows(self, name: Callable[[str], str], formula: Callable[[str], str]) -> list[list[str]]:
        """The headings and the rows. Only a figure with an exponent needs typesetting."""
        cells = [
            [formula(title), *(formula(cell) if "e" in cell else cell for cell in map(str, column))]
            for title, column in self.columns.items()
        ]
        return [list(row) for row in zip(map(name, [self.corner, *self.names]), *cells, strict=True)]

    def text(self) -> str:
        """The table as text. Columns that do not fit go on below, beside the names again."""
        names = [printable(name) for name in (self.corner, *self.names)]
        names = [INDENT + padded(name, max(map(width, names))) for name in names]
        parts = [names]
        for title, column in self.columns.items():
            cells = [notation.text(title), *on_the_point([notation.text(str(cell)) for cell in column])]
            size = max(map(width, cells)) + 2
            if parts[-1] is not names and width(parts[-1][0]) + size > COLUMNS:
                parts.append(names)
            parts[-1] = [a + padded(b, size, right=True) for a, b in zip(parts[-1], cells, strict=True)]
        return "\n\n".join("\n".join(map(str.rstrip, self._ruled(part))) for part in parts)

    def _ruled(self, lines: list[str]) -> list[str]:
        head, *body, last = lines
        rule = INDENT + "-" * (width(head) - len(INDENT))
        return [head, rule, *body, rule, last] if self.totals else [head, rule, *body, last]

    def markdown(self) -> str:
        head, *body = self._rows(escaping.markdown, lambda formula: f"${notation.latex(formula)}$")
        sides = [":--", *["--:"] * len(self.columns)]
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, sides, *body))

    def html(self) -> str:
        head, *body = self._rows(escaping.html, notation.mathml)

        def table(run: Sequence[int]) -> str:
            rows = [
                f"<tr><th>{row[0]}</th>{''.join(f'<td>{row[j + 1]}</td>' for j in run)}</tr>" for row in body
            ]
            foot = f"<tfoot>{rows.pop()}</tfoot>" if self.totals else ""
            titles = "".join(f"<th>{head[j + 1]}</th>" for j in (-1, *run))
            inner = f"<thead><tr>{titles}</tr></thead><tbody>{''.join(rows)}</tbody>{foot}"
            return f'<table class="figures">{inner}</table>'

        sizes = [
            max(len(str(cell)) for cell in (title, *column)) + 2 for title, column in self.columns.items()
        ]
        room = PHONE_LINE - min(max(map(width, self.names)), 14)
        return f'<div class="scroll" tabindex="0">{_by_screen(table, sizes, room)}</div>'


def _by_screen(table: Callable[[Sequence[int]], str], sizes: Sequence[int], room: int) -> str:
    """A table of some columns; and for a phone, if that would cut it short, the same in parts."""
    every = range(len(sizes))
    if len(parts := runs(every, sizes, room)) == 1:
        return table(every)
    return f'<div class="wide">{table(every)}</div><div class="narrow">{"".join(map(table, parts))}</div>'


def joined(blocks: Sequence[Block], form: str) -> str:
    """The blocks as "text", "markdown" or "html"."""
    parts = [getattr(block, form)() for block in blocks]
    items = [isinstance(block, Prose) and block.item for block in blocks]
    gaps = ["", *("\n" if a and b else "\n\n" for a, b in pairwise(items))]
    whole = "".join(map(str.__add__, gaps, parts))
    return whole.replace("</ul>\n<ul>", "\n") if form == "html" else whole
