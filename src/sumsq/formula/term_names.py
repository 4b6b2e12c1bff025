"""Text that is written in the names of a model's terms, such as "log(x) = 2*g[north]", cut into tokens.

A term's name may hold any character, so these tokens differ from a formula's. The grammar is the same.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sumsq.formula.parser import Parser
from sumsq.formula.spellings import function_name
from sumsq.formula.syntax import NUMBER, Mistake, Token
from sumsq.formula.terms import Term
from sumsq.messages import Message, SumsqError, quoted, suggestion
from sumsq.messages.korean import INTERCEPT

SYMBOL = re.compile(
    rf"(?P<number>{NUMBER})(?![\w.])|(?P<symbol>\*\*|[<>=]=?|[-+*/^(),≤≥])|(?P<name>[\w.]+)(?=\s*\()"
)
WORD = re.compile(r"`[^`]*`|[^\s+*/^(),<>=≤≥-]+")
NAME_ENDS = re.compile(r"(?<=\S)(?:(?<![\w.])|(?![\w.\[]))")  # the places where a name can stop
BRACKETED = re.compile(r"`[^`]*`|\[[^\[\]]*\]|\([^()]*\)|\*\*")
# An estimate is as likely to be at a bound as beside it, so a strict inequality counts as a weak one.
RELATIONS = {"=": "==", "<": "<=", "≤": "<=", ">": ">=", "≥": ">="}
SPELLING_ROOM = 40  # characters by which a user's spelling of a name may be longer than the model's


def plain_name(name: str) -> tuple[str, ...]:
    """Reduce a term's name to what all its spellings have in common."""
    name = re.sub(r"[\s`]", "", name).replace("**", "^")
    name = re.sub(r"""\bQ\(["']([^"']*)["']\)""", r"\1", name)
    name = re.sub(r"[\w.]+(?=\()", lambda call: function_name(call[0]), name)
    pieces = re.split(r":(?![^\[]*\])", "Intercept" if name in ("(Intercept)", INTERCEPT) else name)
    return tuple(
        sorted(re.sub(r"^(?:I|C|factor)\((.*?)(?:,ref=.*)?\)(\[.*\])?$", r"\1\2", piece) for piece in pieces)
    )


def same_name(name: str, names: Sequence[str]) -> int | None:
    """The place of the term that a user means by `name`, if just one fits.

    Spaces, backticks, I(…), C(…), np. and the order within a:b may differ.
    """
    return TermNames(names).place(name)


def terms_named(terms: Sequence[Term], given: Sequence[str]) -> list[Term]:
    """The terms that an option such as `keep` names."""
    names, found = [term.name for term in terms], []
    for name in map(str, given):
        if (place := same_name(name, names)) is None:
            raise SumsqError.of("fit.no_term", name=quoted(name), offer=suggestion(name, names))
        found.append(terms[place])
    return found


@dataclass(frozen=True)
class TermNames:
    """The names of a model's terms, for reading text that mentions them."""

    names: Sequence[str]
    in_relations: bool = False  # whether = < > and commas are signs, and so never part of a loose spelling

    @cached_property
    def places(self) -> dict[str, int]:
        """The place of each name, as the model spells it. A term wins over an effect's dummy before it."""
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _plain_places(self) -> dict[tuple[str, ...], int]:
        plain = list(map(plain_name, self.names))
        counts = Counter(plain)
        return {name: j for j, name in enumerate(plain) if counts[name] == 1}

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.names), default=0) + SPELLING_ROOM

    def place(self, spelling: str) -> int | None:
        """The place of the one term that has this spelling, exactly or loosely."""
        return (
            self.places[spelling] if spelling in self.places else self._plain_places.get(plain_name(spelling))
        )

    def parser(self, text: str) -> Parser:
        """A parser of the text, whose nodes of kind "name" are terms, spelled as the model spells them."""
        return Parser(list(self._tokens(text)), len(text))

    def _tokens(self, text: str) -> Iterator[Token]:
        at, follows_number = 0, False
        while (at := len(text) - len(text[at:].lstrip())) < len(text):
            token = self._token_at(text, at)
            if follows_number and token.kind == "term":
                yield Token("symbol", "*", at, at)  # "2 a" is 2*a
            yield token
            at, follows_number = token.end, token.kind == "number"

    def _token_at(self, text: str, at: int) -> Token:
        """The longest name wins, so x^2 is that term if there is one, and (x)^2 a coefficient's square."""
        symbol = SYMBOL.match(text, at)
        ends = [match.end() for match in NAME_ENDS.finditer(text, at + 1, at + self._longest)]
        for end in reversed([end for end in ends if not symbol or end > symbol.end()]):
            spelling = text[at:end]
            may_be_term = spelling in self.places or self._is_one_operand(spelling)
            if may_be_term and (j := self.place(spelling)) is not None:
                return Token("term", self.names[j], at, end)
        if symbol:
            return Token(str(symbol.lastgroup), RELATIONS.get(symbol[0], symbol[0]), at, symbol.end())
        word = WORD.match(text, at)
        assert word, "a character is a symbol, or part of a word"
        if word[0] in ("pi", "np.pi", "π"):
            return Token("number", repr(math.pi), at, word.end())
        raise self.unknown(Token("term", word[0], at, word.end()))

    def _is_one_operand(self, text: str) -> bool:
        """Whether no operator stands outside brackets: "a*b" is a product, even beside a term I(a*b)."""
        while (rest := BRACKETED.sub("", text)) != text:
            text = rest
        return not re.search(r"[-+*/()<>=≤≥,]" if self.in_relations else r"[-+*/()]", text)

    def unknown(self, word: Token) -> Mistake:
        """The mistake of naming a term that the model lacks."""
        offer = suggestion(word.text, self.names)
        return Mistake(word, Message("formula.no_term", name=quoted(word.text), offer=offer))
