"""The right side of a formula as a list of terms: R's operators, but a power of one variable is its power."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product
from typing import NamedTuple, TypeAlias

from sumsq.formula.algebra import UNIT, Algebra, Polynomial, add, multiply, only_argument, whole
from sumsq.formula.arguments import items, matched, number, numbers
from sumsq.formula.evaluation import NUMBERED
from sumsq.formula.events import Ends
from sumsq.formula.syntax import CONDITIONS, Mistake, Node, written
from sumsq.messages import Message, quoted

MAX_TERMS = 2000


@dataclass(frozen=True)
class Piece:
    """One factor of a term: a category, or a number. x^2 and I(x*x) are the same piece."""

    identity: object
    name: str = field(compare=False)
    node: Node = field(compare=False)
    polynomial: Polynomial | None = field(default=None, compare=False)
    basis: tuple["Piece", ...] = field(default=(), compare=False)  # of a spline, which stands for all these
    omitted: tuple[str, ...] = field(default=(), compare=False)  # the levels that i(…) gives no column
    family: "Piece | None" = field(default=None, compare=False)  # the `poly` that it is a power of

    @property
    def is_category(self) -> bool:
        return self.polynomial is None


class Term(NamedTuple):
    """A product of pieces. With none, it is the intercept."""

    pieces: tuple[Piece, ...]
    polynomial: Polynomial  # the product of its numbers
    full: frozenset[str]  # the categories that get a column for every level, the reference too
    block: "Term | None" = None  # for a term that has one column of a spline: the one with the whole spline

    family: "Term | None" = None  # for one that has a power of a `poly`: the one with the whole polynomial
    is_effect: bool = False  # it holds the dummies of a fixed effect that is not absorbed

    @property
    def whole(self) -> "Term":
        """The term as it is shown."""
        return self.block or self

    @property
    def tested(self) -> "Term":
        """The term as it is written, and as it is tested."""
        return self.family or self.whole

    @property
    def name(self) -> str:
        return ":".join(piece.name for piece in self.pieces) or "Intercept"

    @property
    def is_event(self) -> bool:
        """Whether it is of an event study."""
        return any(piece.node.calls("i", "sunab") for piece in self.pieces)

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(sorted(piece.name for piece in self.pieces if piece.is_category))


Products: TypeAlias = dict[frozenset[Piece], tuple[Piece, ...]]  # in written order, each product once


@dataclass
class Expansion:
    """Multiplies a formula out, and collects what it says on the way."""

    algebra: Algebra
    dot: Sequence[str]  # the columns that "." stands for
    intercept: bool = True
    offset: Polynomial = field(default_factory=dict)
    offsets: list[str] = field(default_factory=list)  # as they are shown
    references: dict[str, str] = field(default_factory=dict)
    binned: dict[str, Node] = field(default_factory=dict)  # the categories that `cut` makes
    notes: list[Message] = field(default_factory=list)

    def products(self, node: Node, sign: int = 1, alone: bool = True) -> Products:
        """Expand a node into its products of pieces.

        `sign` is −1 under a minus, and `alone` is false inside an interaction.
        """
        match node.kind:
            case "sum":
                expanded: Products = {}
                for symbol, child in zip(node.signs, node.children, strict=True):
                    if child.kind == "sum" and child.signs == ("-",) and symbol == "+":
                        symbol, child = "-", child.children[0]  # a + -b is a - b
                    for key, pieces in self.products(child, -sign if symbol == "-" else sign, alone).items():
                        expanded.pop(key, None) if symbol == "-" else expanded.setdefault(key, pieces)
                    limited(expanded, node)
                return expanded
            case "group":
                return self.products(node.children[0], sign, alone)

            case "shift" if len(node.children) > 1:
                return limited(alone_each(map(self.piece, node.children)), node)
            case "call" if node.text == "i":
                return self.indicators(node)
            case "call" if node.text == "sunab":
                if not alone or sign < 0 or any(call.calls("sunab") for call in self.binned.values()):
                    raise Mistake(node, Message("time.sunab.alone"))
                return alone_each([self._made(node)])
            case "number" if alone and whole(node) in (0, 1):
                self.intercept = (whole(node) == 1) == (sign > 0)
                return {}
            case "number" | "constant":
                raise Mistake(node, Message("formula.number_as_term"))
            case "product" if "/" in node.signs and any(c.kind == "number" for c in node.children):
                raise Mistake(node, Message("formula.quotient"))
            case "product" | "cross":
                expanded, *parts = (self.products(child, sign, alone=False) for child in node.children)
                for symbol, part in zip(node.signs[1:], parts, strict=True):
                    expanded = (
                        nested(expanded, part, node)
                        if symbol == "/"
                        else crossed(expanded, part, node, keep=symbol == "*")
                    )
                return expanded
            case "dot":
                return limited(
                    alone_each(self.piece(Node("name", node.start, node.end, n)) for n in self.dot), node
                )
            case "power" if not self.is_arithmetic(node.children[0]):
                return self.interactions(node, sign)
            case "call" if node.text == "poly":
                return self.powers(node)
            case "call" if node.text == "offset":
                if not alone or sign < 0:
                    raise Mistake(node, Message("formula.offset"))
                self.offset = add(self.offset, self.algebra.polynomial(only_argument(node)))
                self.offsets.append(written(node, self.algebra.plain))
                return {}
        return alone_each([self.piece(node)])

    def is_arithmetic(self, base: Node) -> bool:
        """Whether a power of `base` is arithmetic: it is a function's value, or holds just one variable."""
        if base.kind in ("call", "shift"):
            return base.text not in ("C", "factor", "i", "sunab", "poly")
        if any(part.calls("cut") for part in base.walk()):
            return False
        columns = {self.algebra.columns[name.text] for name in base.names()}
        return not base.has_dot() and len(columns) <= 1 and all(kind != "category" for _, kind in columns)

    def interactions(self, node: Node, sign: int) -> Products:
        """Expand a power of several terms, as (a + b)^2 is a + b + a:b, and note that it was."""
        order = whole(node.children[1])
        if not order:
            raise Mistake(node, Message("formula.crossing"))
        expanded = base = self.products(node.children[0], sign, alone=False)
        for _ in range(min(order, len(base)) - 1):
            expanded = crossed(expanded, base, node, keep=True)
        names = [":".join(piece.name for piece in pieces) for pieces in expanded.values()]
        terms = " + ".join(names[:8] + ["…"] * (len(names) > 8))
        self.notes.append(Message("notes.expanded", power=written(node, self.algebra.spelled), terms=terms))
        return expanded

    def powers(self, call: Node) -> Products:
        """Expand poly(x, k) into the raw powers of x, which are tested as one term."""
        base, *rest = call.children or (call,)
        if (
            rest
            and (rest[-1].kind, rest[-1].text) == ("keyword", "raw")
            and rest[-1].children[0].text in ("TRUE", "True", "T")
        ):
            rest.pop()
        last = (
            rest[0].children[0] if rest and rest[0].kind == "keyword" and rest[0].text == "degree" else None
        )
        degree = whole(last or rest[0]) if len(rest) == 1 else None
        if not degree:
            raise Mistake(call, Message("formula.poly"))
        first = self.number(base)
        if base.kind not in ("name", "call", "group", "shift"):
            base = Node("group", base.start, base.end, children=(base,))
        exponents = (Node("number", call.start, call.end, str(k)) for k in range(2, degree + 1))
        powers = [
            first,
            *(self.number(Node("power", call.start, call.end, "", (base, k))) for k in exponents),
        ]
        name = f"poly({written(call.children[0], self.algebra.plain)}, {degree})"
        return alone_each(replace(power, family=Piece(("poly", name), name, call, UNIT)) for power in powers)

    def indicators(self, call: Node) -> Products:
        """fixest's i(period, treated, ref=3): a column for each level but those of `ref`, times a number."""
        given = matched(call, ("factor_var", "var", "ref", "bin"))
        if "factor_var" not in given or not (
            given["factor_var"].kind == "name" or given["factor_var"].calls("cut")
        ):
            raise Mistake(call, Message("time.indicators"))
        if any(child.kind == "keyword" and child.text not in ("ref", "bin") for child in call.children):
            raise Mistake(call, Message("time.indicators"))
        levels = items(given["ref"]) if "ref" in given else []
        first = [Node("keyword", level.start, level.end, "ref", (level,)) for level in levels[:1]]
        variable = (
            self._with_ends(given["factor_var"], given["bin"], levels)
            if "bin" in given
            else given["factor_var"]
        )
        category = self.piece(replace(call, text="C", children=(variable, *first)))
        category = replace(category, node=call, omitted=tuple(map(level_text, levels)))
        pieces = (category, self.number(given["var"])) if "var" in given else (category,)
        return {frozenset(pieces): pieces}

    def _with_ends(self, variable: Node, ends: Node, references: Sequence[Node]) -> Node:
        """The category bin(x) that i(x, bin=c(low, high)) stands for."""
        bounds = numbers(ends, finite=False)
        if (
            len(set(bounds)) != 2
            or len(bounds) != 2
            or variable.kind != "name"
            or self.algebra.columns[variable.text][1] == "date"
        ):
            raise Mistake(ends, Message("time.bin"))
        binned = Node(
            "call",
            variable.start,
            variable.end,
            "bin",
            (replace(variable, kind="label", value=NUMBERED),),  # so that −1000 is no code for missing
            value=Ends(bounds[0], bounds[1], tuple(map(number, references))),
        )
        if self.binned.get(written(binned, self.algebra.plain), binned).value != binned.value:
            raise Mistake(ends, Message("time.two_bins"))
        return binned

    def piece(self, node: Node) -> Piece:
        """Make a piece of a node: a category, a spline, or else a number."""
        if node.kind == "call" and node.text in ("C", "factor"):
            inner, *options = node.children or (node,)
            is_category = inner.kind == "name" or inner.calls("cut") or isinstance(inner.value, Ends)
            if not is_category or [(option.kind, option.text) for option in options] not in (
                [],
                [("keyword", "ref")],
            ):
                raise Mistake(node, Message("formula.category", function=node.text))
            column = self.algebra.plain(inner.text) if inner.kind == "name" else self.piece(inner).name
            for option in options:
                level = level_text(option.children[0])
                if self.references.setdefault(column, level) != level:
                    raise Mistake(option, Message("formula.two_references", column=quoted(column)))
            return Piece(column, column, node)
        if node.calls("cut") or isinstance(node.value, Ends):
            return self._made(node)
        if node.calls("ns", "bs"):
            columns = (
                Node("basis", node.start, node.end, str(j + 1), (node,)) for j in range(node.value.size)
            )
            name = written(node, self.algebra.plain)
            return Piece(("spline", name), name, node, UNIT, tuple(map(self.number, columns)))
        if node.kind == "name" and self.algebra.columns[node.text][1] == "category":
            return Piece(self.algebra.plain(node.text), self.algebra.plain(node.text), node)
        return self.number(node)

    def _made(self, call: Node) -> Piece:
        """Make a piece of a category that a call works out from numbers."""
        if call.variable.kind != "label":
            self.algebra.polynomial(call.variable)  # to find any mistake in it
        self.binned[name := written(call, self.algebra.plain)] = call
        return Piece(name, name, call)

    def number(self, node: Node) -> Piece:
        """Make a piece of some arithmetic, and name it in a standard way."""
        polynomial = self.algebra.polynomial(node)
        shown = node
        if node.calls("I"):
            inside = node.children[0]
            if inside.kind in ("name", "call") or (
                inside.kind == "power" and self.is_arithmetic(inside.children[0])
            ):
                shown = inside
        elif node.kind in ("sum", "product", *CONDITIONS):
            shown = Node("call", node.start, node.end, "I", (node,))
        return Piece(frozenset(polynomial.items()), written(shown, self.algebra.plain), node, polynomial)

    def terms(self, node: Node, absorbs: bool) -> tuple[Term, ...]:
        return self.coded(sorted(self.products(node).values(), key=len), node, absorbs)

    def coded(self, products: Iterable[tuple[Piece, ...]], node: Node, absorbs: bool) -> tuple[Term, ...]:
        """The terms in order, each category coded by R's rule.

        A category drops its reference level in a term when the rest of that term is spanned already.
        """
        terms = [Term((), UNIT, frozenset())] if self.intercept and not absorbs else []
        # For the numbers of each term so far, the sets of categories that have come with them.
        spanned: dict[frozenset[Piece], list[set[Piece]]] = {}
        if self.intercept or absorbs:
            spanned[frozenset()] = [set()]
        families: dict[tuple[frozenset[Piece], frozenset[str]], Term] = {}
        for pieces in products:
            numeric = [piece for piece in pieces if piece.polynomial is not None]
            categories = set(pieces) - set(numeric)
            earlier = spanned.setdefault(frozenset(numeric), [])
            full = frozenset(c.name for c in categories if not any(categories - {c} <= e for e in earlier))
            if short := {c.name for c in categories if c.omitted} & full:
                full -= short  # with levels left out, the term does not span the rest of itself
            else:
                earlier.append(categories)
            block = Term(pieces, UNIT, full) if any(piece.basis for piece in pieces) else None
            family, written_as = None, tuple(dict.fromkeys(piece.family or piece for piece in pieces))
            if any(piece.family for piece in pieces):
                family = families.setdefault((frozenset(written_as), full), Term(written_as, UNIT, full))
            for chosen in product(*(piece.basis or (piece,) for piece in reversed(pieces))):
                factors = (piece.polynomial for piece in chosen[::-1] if piece.polynomial is not None)
                polynomial = reduce(lambda a, b: multiply(a, b, node), factors, UNIT)
                terms.append(Term(chosen[::-1], polynomial, full, block, family))
                if len(terms) > MAX_TERMS + 1:
                    raise Mistake(node, Message("formula.too_many_terms", most=MAX_TERMS))
        return tuple(terms)


def level_text(node: Node) -> str:
    return node.text[1:-1] if node.kind == "text" else written(node, str)


def alone_each(pieces: Iterable[Piece]) -> Products:
    """Make each piece a product by itself."""
    return {frozenset([piece]): (piece,) for piece in pieces}


def crossed(left: Products, right: Products, where: Node, keep: bool) -> Products:
    """a:b, or with `keep` a + b + a:b."""
    products = {**left, **right} if keep else {}
    for left_key, a in left.items():
        for right_key, b in right.items():
            products.setdefault(left_key | right_key, tuple(dict.fromkeys(a + b)))
        limited(products, where)
    return products


def nested(outer: Products, inner: Products, where: Node) -> Products:
    """Expand a/b into a + a:b, and (a + b)/c into a + b + a:b:c.

    Numbers alone suggest a quotient, and are refused.
    """
    outer_pieces = tuple(dict.fromkeys(piece for pieces in outer.values() for piece in pieces))
    if not any(piece.is_category for pieces in (outer_pieces, *inner.values()) for piece in pieces):
        raise Mistake(where, Message("formula.quotient"))
    return limited(
        {**outer, **crossed({frozenset(outer_pieces): outer_pieces}, inner, where, keep=False)}, where
    )


def limited(products: Products, where: Node) -> Products:
    """Refuse more products than a model may have."""
    if len(products) > MAX_TERMS:
        raise Mistake(where, Message("formula.too_many_terms", most=MAX_TERMS))
    return products
