"""Plain sentences on what each coefficient means, how sure it is, and what R² says. None asserts a cause."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sumsq.estimators.result import Result
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Column, Piece, Term
from sumsq.inference.diagnostics.cautions import parabolas
from sumsq.messages import Catalogue, listed, quoted
from sumsq.present import equation
from sumsq.present.explain.document import Block, Prose, prose
from sumsq.present.explain.pieces import Phrases, is_condition, is_spline
from sumsq.present.line import Line
from sumsq.present.numbers import figure, resolving
from sumsq.present.summary import equals_probability
from sumsq.regression.logarithms import Logarithm, logarithm

MAX_SENTENCES = 20  # coefficients that get a sentence


@dataclass(frozen=True)
class Interpretation:
    """The meaning of one fit's coefficients."""

    say: Catalogue
    result: Result

    def sentence(self, j: int) -> str:
        """What coefficient j means, given the other terms that share its variables."""
        column, b = self.result.problem.columns[j], self.result.shown[j]
        term = column.term
        if term is self.result.design.cohorts:
            since, y = float(*column.levels.values()), quoted(self.result.design.response_name)
            key = "cohorts_after" if since >= 0 else "cohorts_before"
            return self.say(key, periods=figure(abs(since)), y=y, change=self._change(b, term.pieces[0]))
        if not term.pieces or (len(term.pieces) == 1 and term.full):
            return self._baseline(column, b)
        if spline := next(filter(is_spline, term.pieces), None):
            return self.say("spline", columns=listed(sorted(self.phrases.columns(spline))))
        if shared := self._shared(term):
            return self._curve(term, b) or self.say("entangled", columns=listed(shared))
        wider = [t for t in self.result.design.terms if set(t.pieces) > set(term.pieces)]
        partners = list(dict.fromkeys(p for t in wider for p in t.pieces if p not in term.pieces))
        if len(term.pieces) > 2 or any(p.name in t.full for t in wider for p in partners):
            return self.say("adjustment")
        said = self._main(column, b) if len(term.pieces) == 1 else self._interaction(column, b)
        return f"{said} {self.say('only_where', where=self.phrases.zeros(partners))}" if partners else said

    def _baseline(self, column: Column, b: float) -> str:
        """The meaning of the intercept; or in a model with none, of a level's own coefficient."""
        design, say, phrases = self.result.design, self.say, self.phrases
        every = list(dict.fromkeys(p for t in design.terms for p in t.pieces))
        others = [p for p in every if p.name not in column.levels]
        if any(t.full - column.levels.keys() and len(t.factors) == len(t.pieces) for t in design.terms):
            return say("adjustment")
        if not phrases.can_all_vanish(every):
            return say("anchor")
        where = [say("is", name=quoted(name), value=quoted(level)) for name, level in column.levels.items()]
        several = len({frozenset(phrases.columns(p)) for p in others}) > 1
        if several and not where and all(map(phrases.is_plain, others)):
            where.append(say("all_zero"))
        elif others:
            where.append(phrases.zeros(others))
        where += [say("is", name=quoted(offset), value=0) for offset in design.offsets]
        value, y = figure(b, self.digits), quoted(design.response_name)
        if self._log:
            value = figure(_exp(b * self._log.base) - self._log.shift, 4)
            y = phrases.named(design.response.children[0])
        said = say("baseline" if where else "constant", where=say("and").join(where), y=y, value=value)
        return f"{said} {say('extrapolated')}" if any(map(phrases.never_zero, others)) else said

    def _main(self, column: Column, b: float) -> str:
        """The meaning of a term of one piece: a step in a number, or a level against the reference."""
        (piece,), design, say = column.term.pieces, self.result.design, self.say
        if piece.is_category:
            level, base = quoted(column.levels[piece.name]), self.phrases.reference(piece)
            step = say("step_level", name=quoted(piece.name), level=level, base=base)
        else:
            step, units = self.phrases.step(piece)
            b *= units
        y, change = quoted(design.response_name), self._change(b, piece)
        if self._log:
            y = self.phrases.named(design.response.children[0], self._log.shift)
            change = self._change(_exp(b * self._log.base) - 1, piece, share=True)
        alone = sum(bool(t.pieces) for t in design.terms) == 1 and not design.offsets and not design.absorbed
        return say("compare" if alone else "compare_holding", step=step, y=y, change=change)

    def _interaction(self, column: Column, b: float) -> str:
        """The meaning of a product of two pieces: how one's slope or gap differs with the other."""
        first, second = sorted(column.term.pieces, key=lambda piece: (piece.is_category, is_condition(piece)))
        facts = {"y": quoted(self.result.design.response_name), "value": figure(b, 4)}
        for role, piece in ("a", first), ("b", second):
            facts[role] = quoted(piece.name)
            if piece.is_category:
                facts[f"{role}_level"] = quoted(column.levels[piece.name])
                facts[f"{role}_base"] = self.phrases.reference(piece)
        if is_condition(first) or (first.is_category and column.term.full):
            return self.say("adjustment")
        if not second.is_category:
            step, units = self.phrases.step(second)
            return self.say("slope_grows", step=step, change=self._change(b * units, second), **facts)
        key = "gap_differs" if first.is_category else "own_slope" if column.term.full else "slope_differs"
        return self.say(key, change=self._change(b, second), **facts)

    def _curve(self, term: Term, b: float) -> str | None:
        """The meaning of a term of x + x^2, where x is in no other term."""
        result = self.result
        kept = [j for j in range(len(result.estimates)) if j not in result.aliases]
        curve = next(
            (p for p in parabolas(result.problem, result.beta, kept) if term in (p.linear, p.square)), None
        )
        if curve is None:
            return None
        x = quoted(curve.linear.name)
        if term == curve.linear:
            return self.say("slope_at_zero", x=x, y=quoted(result.design.response_name))
        if curve.turn is None or not b:
            return self.say("unbent")
        turn = figure(rounded(curve.turn), max(4, self.digits // 2 + 2))
        return self.say(
            ("bends_up" if b > 0 else "bends_down") + ("_outside" if curve.outside else ""), x=x, turn=turn
        )

    @cached_property
    def digits(self) -> int:
        return equation.digits(self.result, 4)

    @property
    def _log(self) -> Logarithm | None:
        return logarithm(self.result.design)

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.say, self.result)

    def _shared(self, term: Term) -> list[str]:
        """The columns of a term that are also in another form elsewhere, as x is in x^2."""
        pieces, columns = {p for t in self.result.design.terms for p in t.pieces}, self.phrases.columns
        return sorted({c for a in term.pieces for b in pieces - {a} for c in columns(a) & columns(b)})

    def _change(self, amount: float, cause: Piece, share: bool = False) -> str:
        """How the prediction differs. In Korean, a step and a contrast take different verbs."""
        size = self.say("percent" if share else "amount", size=figure(abs(amount) * (100 if share else 1), 4))
        up, down = ("higher", "lower") if cause.is_category or is_condition(cause) else ("rises", "falls")
        return self.say(up if amount > 0 else down if amount else "same", size=size)


def _exp(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf


def response_of(result: Result) -> str:
    return quoted(" − ".join([result.design.response_name, *result.design.offsets]))


def in_words(say: Catalogue, result: Result, level: float) -> Iterator[Block]:
    """The plain sentences on a fit's coefficients and on its R²."""
    yield from _coefficients(say, result, level)
    yield from _fit_quality(say, result, response_of(result))


def _coefficients(say: Catalogue, result: Result, level: float) -> Iterator[Block]:
    """An item for each coefficient, with its meaning and its interval, and then what holds for all."""
    reading = Interpretation(say, result)
    table = result.term_columns(level)
    names = equation.term_names(result)
    doubted = result.to_read_with_caution()
    reported = result.problem.reported
    for j in reported[:MAX_SENTENCES]:
        column = result.problem.columns[j]
        name = quoted(names[j]) if column.term.pieces else names[j]
        if j in result.aliases:
            yield prose(say, "no_estimate", item=True, name=name)
            continue
        b = result.shown[j]
        said = [f"{name} = {figure(b, reading.digits)}.", reading.sentence(j)]
        if carried := [names[i] for i, alias in result.aliases.items() if j in alias.partners]:
            said.append(say("carries", names=listed(carried)))
        if "std_error" in table and not result.noiseless and (error := table["std_error"][j]) > 0:
            low, high, p = (table[column][j] for column in ("conf_low", "conf_high", "p_value"))
            ends = {"low": figure(low, resolving(low, error)), "high": figure(high, resolving(high, error))}
            said.append(say("interval", error=figure(error, 4), level=f"{100 * level:g}", **ends))
            said.append(
                say(
                    "unsure" if low <= 0 <= high else "doubted" if j in doubted else "sure",
                    p=equals_probability(p),
                    alpha=f"{100 * (1 - level):.6g}",
                )
            )
        if j in doubted:
            said.append(say("caution"))
        yield Prose([" ".join(said)], item=True)
    if len(reported) > MAX_SENTENCES:
        yield prose(say, "more_terms", item=True, count=len(reported) - MAX_SENTENCES)
    if result.quantile is not None:
        yield prose(say, "quantile", share=f"{100 * result.quantile:g}")
    elif logarithm(result.design):
        yield prose(say, "geometric")
    if result.noiseless:
        yield prose(say, "perfect")
    elif any(error > 0 for error in table.get("std_error", ())):
        yield prose(say, "intervals", level=f"{100 * level:g}")
    else:
        yield prose(say, "no_intervals")


def _fit_quality(say: Catalogue, result: Result, response: str) -> Iterator[Block]:
    r2 = result.r2
    kind = "r2_absorbed" if result.design.all_effects else "r2" if result.design.centred else "r2_uncentred"
    kind = "r2_undefined" if math.isnan(r2) else "r2_negative" if r2 < 0 else kind
    digits = resolving(r2, 1 - r2, 3)
    if "r2" in result.measures():
        yield prose(say, kind, y=response, r2=figure(r2, digits), share=figure(100 * r2, digits))
        if result.design.roles.weights is not None and not math.isnan(r2):
            yield prose(say, "r2_weighted")
    yield prose(say, "instrumented_cause" if result.design.instruments else "no_cause")


def to_the_mean(say: Catalogue, result: Result, response: str) -> Block:
    """The sentence on regression to the mean, with a line's own r."""
    line = Line.of(result.problem)
    r = rounded_root(line.sxy**2, line.sxx * line.syy)
    return prose(
        say,
        "on_the_line" if r == 1 else "to_the_mean",
        x=quoted(result.problem.names[1]),
        y=response,
        sx=figure(line.spread_x, 4),
        r=figure(r, resolving(r, 1 - r)),
        step=figure(r * line.spread_y, 4),
        side=say("below" if line.sxy < 0 else "above"),
    )
