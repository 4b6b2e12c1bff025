"""Reads the text of a formula, or of one expression, into a tree.

formula   = sum "~" sum ["|" sum] ["|" sum "~" sum]
condition = both {"|" both}
both      = negation {"&" negation}
negation  = "!" negation | sum {("==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "not in") sum}
sum       = product {("+" | "-") product}
product   = cross {("*" | "/") cross}
cross     = signed {":" signed}
signed    = ("+" | "-") signed | atom [("^" | "**") signed]
atom      = number | text | name | name "(" [items] ")" | "(" items ")" | "[" [items] "]"
items     = [name "="] condition {"," [name "="] condition}
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal

from sumsq.formula.spellings import standard
from sumsq.formula.syntax import BACKTICKS, TOKEN, Formula, Mistake, Node, Token
from sumsq.messages import Message, SumsqError, joined, quoted

MAX_DEPTH = 50
MAX_LENGTH = 500_000
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
SYNONYMS = {"&&": "&", "and": "&", "||": "|", "or": "|", "%in%": "in"}


@lru_cache(maxsize=64)
def parse(text: str) -> Formula:
    try:
        return Parser.of(text).formula()
    except Mistake as mistake:
        raise mistake.shown(text) from None


@lru_cache(maxsize=64)
def expression(text: str) -> Node:
    """Arithmetic or a condition that stands by itself, as weights and a subset do."""
    try:
        return Parser.of(text).expression()
    except Mistake as mistake:
        raise mistake.shown(text) from None


class Parser:
    """Recursive descent over tokens, with a method for each rule of the grammar.

    It looks two tokens ahead.
    """

    def __init__(self, tokens: Iterable[Token], length: int) -> None:
        self.tokens, self.last = iter(tokens), Token("end", "", length, length)
        self.next, self.after = next(self.tokens, self.last), next(self.tokens, self.last)
        self.depth = 0

    @classmethod
    def of(cls, text: str) -> "Parser":
        """A parser of text whose names are columns."""
        if len(text) > MAX_LENGTH:
            raise SumsqError.of("formula.too_long", most=MAX_LENGTH)
        tokens = (
            Token(
                str(match.lastgroup),
                match[str(match.lastgroup)],
                match.end() - len(match[0].lstrip()),
                match.end(),
            )
            for match in TOKEN.finditer(text.rstrip())
        )
        return cls(tokens, len(text.rstrip()))

    def advance(self) -> Token:
        token, self.next, self.after = self.next, self.after, next(self.tokens, self.last)
        return token

    def take(self, *symbols: str) -> Token | None:
        """Consume the next token if it is one of these symbols."""
        return self.advance() if self.next.kind == "symbol" and self.next.text in symbols else None

    def operator(self, *symbols: str) -> str | None:
        """The operator after an operand. It may be a word, such as `and`, that elsewhere is a name."""
        symbol = SYNONYMS.get(self.next.text, self.next.text)
        if self.next.kind not in ("symbol", "name") or symbol not in symbols:
            return None
        self.advance()
        return symbol

    def unexpected(self, wanted: Message) -> Mistake:
        """The mistake of the next token, where something else was wanted."""
        token = self.next
        if token.kind == "end":
            return Mistake(token, Message("formula.ends", wanted=wanted))
        if token.kind == "symbol" and token.text in "`'\"":
            return Mistake(token, Message("formula.open_quote", quote=token.text))
        seen = Message("formula.unexpected", found=quoted(token.text), wanted=wanted)
        if token.kind == "symbol" and token.text == "=":
            return Mistake(token, Message("formula.single_equals"))
        if token.kind == "symbol" and token.text in (*COMPARISONS, "&"):
            return Mistake(token, joined(seen, Message("formula.bare_condition")))
        if token.text in ("|", "~") or (token.text in "+*/:^)**" and token.kind == "symbol"):
            return Mistake(token, seen)
        return Mistake(token, joined(seen, BACKTICKS))

    def formula(self) -> Formula:
        if self.next.kind == "end" or self.next.text == "~":
            raise self.unexpected(Message("formula.wanted_response"))
        response = self.sum()
        if self.next.text == "=" and not any(token.text == "~" for token in (self.after, *self.tokens)):
            raise Mistake(self.next, Message("formula.equals_for_tilde"))
        if not self.take("~"):
            raise self.unexpected(Message("formula.wanted_tilde"))
        terms = self.sum()
        absorbed = endogenous = instruments = None
        while not (absorbed and instruments) and self.take("|"):
            part = self.sum()
            if not instruments and self.take("~"):
                endogenous, instruments = part, self.sum()
            elif absorbed or self.next.text == "~":
                raise Mistake(part, Message("instruments.parts"))
            else:
                absorbed = part
        self.finish()
        return Formula(response, terms, absorbed, endogenous, instruments)

    def expression(self) -> Node:
        node = self.condition()
        self.finish()
        return node

    def finish(self) -> None:
        """Refuse any text that is left over."""
        if self.next.kind != "end":
            raise self.unexpected(Message("formula.wanted_operator"))

    def chain(
        self, kind: Literal["or", "and", "sum", "product", "cross"], symbols: str, part: Callable[[], Node]
    ) -> Node:
        """Parse parts that are joined by any of some one-character symbols, as one node."""
        signs, parts = [symbols[0]], [part()]
        while sign := self.operator(*symbols):
            signs.append(sign)
            parts.append(part())
        if len(parts) == 1:
            return parts[0]
        return Node(kind, parts[0].start, parts[-1].end, children=tuple(parts), signs=tuple(signs))

    def condition(self) -> Node:
        return self.chain("or", "|", self.both)

    def both(self) -> Node:
        return self.chain("and", "&", self.negation)

    def negation(self) -> Node:
        is_word = self.next[:2] == ("name", "not") and (
            self.after.kind not in ("symbol", "end") or self.after.text == "("
        )
        if sign := self.advance() if is_word else self.take("!", "~"):
            self.descend()
            operand = self.negation()
            self.depth -= 1
            return Node("not", sign.start, operand.end, children=(operand,))
        signs, parts = [""], [self.sum()]
        while sign_text := self.comparison():
            signs.append(sign_text)
            parts.append(self.sum())
        if len(parts) == 1:
            return parts[0]
        return Node("comparison", parts[0].start, parts[-1].end, children=tuple(parts), signs=tuple(signs))

    def comparison(self) -> str | None:
        if self.after[:2] == ("name", "in") and self.operator("not"):
            return f"not {self.advance().text}"
        return self.operator(*COMPARISONS)

    def sum(self) -> Node:
        return self.chain("sum", "+-", self.product)

    def product(self) -> Node:
        return self.chain("product", "*/", self.cross)

    def cross(self) -> Node:
        return self.chain("cross", ":", self.signed)

    def descend(self) -> None:
        """Go one level deeper, within the limit on nesting."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Mistake(self.next, Message("formula.too_deep", most=MAX_DEPTH))

    def signed(self) -> Node:
        self.descend()
        if sign := self.take("+", "-"):
            operand = self.signed()
            node = Node("sum", sign.start, operand.end, children=(operand,), signs=(sign.text,))
        else:
            node = self.atom()
            if self.take("^", "**"):
                exponent = self.signed()
                node = Node("power", node.start, exponent.end, children=(node, exponent))
        self.depth -= 1
        return node

    def atom(self) -> Node:
        if opening := self.take("(", "["):
            items, end = self.items(opening)
            is_group = opening.text == "(" and len(items) == 1 and items[0].kind != "keyword"
            for item in items:
                if item.kind == "keyword":
                    raise Mistake(item, Message("formula.single_equals"))
            return Node("group" if is_group else "list", opening.start, end, children=items)
        if self.next.kind in ("symbol", "end"):
            raise self.unexpected(Message("formula.wanted_operand"))
        kind, text, start, end = self.advance()
        if kind == "name" and (opening := self.take("(")):
            arguments, end = self.items(opening)
            return standard(Node("call", start, end, text, arguments))
        if kind == "term":
            return Node("name", start, end, text)
        if kind == "quoted":
            return Node("name", start, end, re.sub(r"\\([`\\])", r"\1", text))
        if kind == "name":
            return Node("dot" if text == "." else "name", start, end, text)
        return Node("number" if kind == "number" else "text", start, end, text)

    def items(self, opening: Token) -> tuple[tuple[Node, ...], int]:
        """What a pair of brackets holds, and where the second one ends."""
        bracket, items = "]" if opening.text == "[" else ")", list[Node]()
        while self.next[:2] != ("symbol", bracket) and (not items or self.next.kind != "end"):
            items.append(self.item())
            if not self.take(","):
                break
        if closing := self.take(bracket):
            return tuple(items), closing.end
        if self.next.kind == "end":
            raise Mistake(opening, Message("formula.open_bracket", bracket=bracket))
        raise self.unexpected(Message("formula.wanted_closing", bracket=bracket))

    def item(self) -> Node:
        node = self.condition()
        if node.kind == "name" and self.take("="):
            value = self.condition()
            return Node("keyword", node.start, value.end, node.text, (value,))
        return node
