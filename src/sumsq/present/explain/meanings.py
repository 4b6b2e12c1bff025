"""Plain sentences on what each coefficient means, how sure it is, and what R² says. None asserts a cause."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from sumsq.estimators.result import Result
from sumsq.estimators.working import BLANK
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Column, Piece, Term
from sumsq.inference.diagnostics.cautions import parabolas
from sumsq.messages import Catalogue, Unavailable, equals_probability, figure, listed, quoted
from sumsq.present import equation
from sumsq.present.explain.document import Block, Prose, prose
from sumsq.present.explain.pieces import Phrases, is_condition, is_spline
from sumsq.present.numbers import resolving, separated
from sumsq.regression.line import Line
from sumsq.regression.logarithms import Logarithm, logarithm

MAX_SENTENCES, SAMPLE_SENTENCES = 20, 3  # coefficients that get one: in all, and of a term with many

MAX_QUESTIONS = 3


class Gloss(NamedTuple):
    """What a coefficient means. If that is in other units than its own, `restate` puts it in those."""

    sentence: str
    restate: Callable[[float], str] | None = None
    is_change: bool = True  # or else a predicted value, in which 0 is nothing special


@dataclass(frozen=True)
class Interpretation:
    """The meaning of one fit's coefficients."""

    say: Catalogue
    result: Result

    def meaning(self, j: int) -> Gloss:
        """What coefficient j means, given the other terms that share its variables."""
        column, b = self.result.problem.columns[j], self.result.shown[j]
        term = column.term
        if term is self.result.design.cohorts:
            since, y = float(*column.levels.values()), quoted(self.result.design.response_name)
            key = "cohorts_after" if since >= 0 else "cohorts_before"
            return Gloss(
                self.say(key, periods=figure(abs(since)), y=y, change=self._change(b, term.pieces[0]))
            )
        if not term.pieces or (len(term.pieces) == 1 and term.full):
            return self._baseline(column, b)
        if spline := next(filter(is_spline, term.pieces), None):
            return Gloss(self.say("spline", columns=listed(sorted(self.phrases.columns(spline)))))
        if shared := self._shared(term):
            return Gloss(self._curve(term, b) or self.say("entangled", columns=listed(shared)))
        wider = [t for t in self.result.design.terms if set(t.pieces) > set(term.pieces)]
        partners = list(dict.fromkeys(p for t in wider for p in t.pieces if p not in term.pieces))
        if len(term.pieces) > 2 or any(p.name in t.full for t in wider for p in partners):
            return Gloss(self.say("adjustment"))
        meaning = self._main(column, b) if len(term.pieces) == 1 else self._interaction(column, b)
        if not partners:
            return meaning
        proviso = self.say("only_where", where=self.phrases.zeros(partners))
        return meaning._replace(sentence=f"{meaning.sentence} {proviso}")

    def _baseline(self, column: Column, b: float) -> Gloss:
        """The meaning of the intercept; or in a model with none, of a level's own coefficient."""
        design, say, phrases = self.result.design, self.say, self.phrases
        every = list(dict.fromkeys(p for t in design.terms for p in t.pieces))
        others = [p for p in every if p.name not in column.levels]
        if any(t.full - column.levels.keys() and len(t.factors) == len(t.pieces) for t in design.terms):
            return Gloss(say("adjustment"))
        if not phrases.can_all_vanish(every):
            return Gloss(say("anchor"))
        where = [say("is", name=quoted(name), value=quoted(level)) for name, level in column.levels.items()]
        several = len({frozenset(phrases.columns(p)) for p in others}) > 1
        if several and not where and all(map(phrases.is_plain, others)):
            where.append(say("all_zero"))
        elif others:
            where.append(phrases.zeros(others))
        where += [say("is", name=quoted(offset), value=0) for offset in design.offsets]
        y = phrases.named(design.response.children[0]) if self._log else quoted(design.response_name)
        said = say(
            "baseline" if where else "constant", where=say("and").join(where), y=y, value=self._value(b)
        )
        said += f" {say('extrapolated')}" * any(map(phrases.never_zero, others))
        return Gloss(said, self._value if self._log or self._is_dated else None, is_change=False)

    def _value(self, prediction: float) -> str:
        """A prediction in the response's own units."""
        result = self.result
        if self._is_dated:
            within = rounded_root(result.sse, result.problem.weight)
            return result.problem.moment(result.design.response_name, prediction, within or 1 / 86_400)
        if self._log:
            return figure(_exp(prediction * self._log.base) - self._log.shift, 4)
        return figure(prediction, self.digits)

    def _main(self, column: Column, b: float) -> Gloss:
        """The meaning of a term of one piece: a step in a number, or a level against the reference."""
        (piece,), design, say = column.term.pieces, self.result.design, self.say
        if piece.is_category:
            level, base = quoted(column.levels[piece.name]), self.phrases.reference(piece)
            step, units = say("step_level", name=quoted(piece.name), level=level, base=base), 1.0
        else:
            step, units = self.phrases.step(piece)
        log = self._log

        def amount(coefficient: float) -> float:
            return _exp(coefficient * units * log.base) - 1 if log else coefficient * units

        def restate(coefficient: float) -> str:
            return _signed(amount(coefficient), bool(log))

        y = (
            self.phrases.named(design.response.children[0], log.shift)
            if log
            else quoted(design.response_name)
        )
        change = self._change(amount(b), piece, share=bool(log), in_days=self._is_dated)
        is_alone = sum(bool(t.pieces) for t in design.terms) == 1 and not design.offsets
        key = "compare_within" if design.all_effects else "compare" if is_alone else "compare_holding"
        key = "compare_effects" if len(design.all_effects) > 1 else key
        key = "compare_instrumented" if column.term in design.endogenous else key
        sentence = say(key, step=step, y=y, change=change, effects=listed(design.all_effect_names))
        return Gloss(sentence, restate if log or units != 1 else None)

    def _interaction(self, column: Column, b: float) -> Gloss:
        """The meaning of a product of two pieces: how one's slope or gap differs with the other."""
        first, second = sorted(column.term.pieces, key=lambda piece: (piece.is_category, is_condition(piece)))
        facts = {"y": quoted(self.result.design.response_name), "value": figure(b, 4)}
        for role, piece in ("a", first), ("b", second):
            facts[role] = quoted(piece.name)
            if piece.is_category:
                facts[f"{role}_level"] = quoted(column.levels[piece.name])
                facts[f"{role}_base"] = self.phrases.reference(piece)
        if is_condition(first) or (first.is_category and column.term.full):
            return Gloss(self.say("adjustment"))
        if not second.is_category:
            step, units = self.phrases.step(second)
            sentence = self.say("slope_grows", step=step, change=self._change(b * units, second), **facts)
            return Gloss(sentence, None if units == 1 else lambda end: _signed(end * units))
        key = "gap_differs" if first.is_category else "own_slope" if column.term.full else "slope_differs"
        return Gloss(self.say(key, change=self._change(b, second), **facts))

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

    @property
    def _is_dated(self) -> bool:
        return self.result.problem.response_clock is not None

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.say, self.result)

    def _shared(self, term: Term) -> list[str]:
        """The columns of a term that are also in another form elsewhere, as x is in x^2."""
        pieces, columns = {p for t in self.result.design.terms for p in t.pieces}, self.phrases.columns
        return sorted({c for a in term.pieces for b in pieces - {a} for c in columns(a) & columns(b)})

    def _change(self, amount: float, cause: Piece, share: bool = False, in_days: bool = False) -> str:
        """How the prediction differs. In Korean, a step and a contrast take different verbs."""
        size = _size(abs(amount), share)
        up, down = ("higher", "lower") if cause.is_category or is_condition(cause) else ("rises", "falls")
        if in_days:
            up, down = "later", "earlier"
        else:
            size = self.say("percent" if share else "amount", size=size)
        return self.say(up if amount > 0 else down if amount else "same", size=size)


def _exp(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf


def _size(amount: float, is_share: bool = False) -> str:
    return separated(figure(amount * (100 if is_share else 1), 4))


def _signed(amount: float, is_share: bool = False) -> str:
    return f"{'+' if amount > 0 else ''}{_size(amount, is_share)}{'%' if is_share else ''}"


def response_of(result: Result) -> str:
    return quoted(" − ".join([result.design.response_name, *result.design.offsets]))


def in_words(say: Catalogue, result: Result, level: float) -> Iterator[Block]:
    """The plain sentences on a fit's coefficients and on its R²."""
    yield from (Prose([str(finding)]) for finding in result.findings())
    yield from _coefficients(say, result, level)
    yield from _fit_quality(say, result, response_of(result))


def questions(say: Catalogue, result: Result) -> Iterator[Block]:
    """What a worksheet asks in place of those sentences."""
    names = equation.term_names(result)
    for j in _explained(result)[:MAX_QUESTIONS]:
        key = "ask_coefficient" if result.problem.columns[j].term.pieces else "ask_intercept"
        yield prose(say, key, item=True, name=quoted(names[j]), blank=BLANK)
    if "r2" in result.measures():
        yield prose(say, "ask_r2", item=True, blank=BLANK)


def _explained(result: Result) -> list[int]:
    return [j for j in equation.by_interest(result) if j not in result.dropped]


def _sampled(result: Result, columns: list[int]) -> list[int]:
    """Some columns, with only the first few of a term that has many."""
    wide, by_term = equation.crowding(result), groupby(columns, lambda j: result.problem.columns[j].term.name)
    return [j for name, own in by_term for j in list(own)[: SAMPLE_SENTENCES if name in wide else None]]


def _coefficients(say: Catalogue, result: Result, level: float) -> Iterator[Block]:
    """An item for each coefficient, with its meaning and its interval, and then what holds for all."""
    reading = Interpretation(say, result)
    table = result.term_columns(level)
    names = equation.term_names(result)
    doubted, explained = result.to_read_with_caution(), _explained(result)
    doubts_all = len(explained) > 2 and doubted >= {*explained} - result.aliases.keys()
    if doubts_all:
        yield prose(say, "caution_all")
    for j in (described := _sampled(result, explained)[:MAX_SENTENCES]):
        if j in result.aliases:
            yield prose(say, "no_estimate", item=True, name=quoted(names[j]))
            continue
        key = "coefficient_is" if result.problem.columns[j].term.pieces else "intercept_is"
        meaning = reading.meaning(j)
        said = [
            say(key, name=quoted(names[j]), value=figure(result.shown[j], reading.digits)),
            meaning.sentence,
        ]
        if carried := [names[i] for i, alias in result.aliases.items() if j in alias.partners]:
            said.append(say("carries", names=listed(carried)))
        if "std_error" in table and not result.noiseless and table["std_error"][j] > 0:
            figures = {name: column[j] for name, column in table.items()}
            said += _sureness(say, meaning, figures, level, j in doubted)
        if j in doubted and not doubts_all:
            said.append(say("caution"))
        yield Prose([" ".join(said)], item=True)
    if len(explained) > len(described):
        yield prose(say, "more_terms", item=True, count=len(explained) - len(described))
    if result.dropped:
        yield prose(say, "dropped", item=True, names=listed(names[j] for j in sorted(result.dropped)))
    if result.quantile is not None:
        yield prose(say, "quantile", share=f"{100 * result.quantile:g}")
    elif logarithm(result.design):
        yield prose(say, "geometric")
    if result.descent and not result.converged:
        yield prose(say, "not_arrived")
    if result.noiseless:
        yield prose(say, "perfect")
    elif any(error > 0 for error in table.get("std_error", ())):
        yield prose(say, "intervals", level=f"{100 * level:g}")
    elif isinstance(result.covariance, Unavailable):
        yield Prose([str(result.covariance.why)])
    else:
        yield prose(say, "no_intervals")


def _sureness(
    say: Catalogue, meaning: Gloss, figures: Mapping[str, float], level: float, is_doubted: bool
) -> Iterator[str]:
    """The sentences on a coefficient's interval, in the units of its meaning, and on whether that holds 0."""
    error, low, high, p = (figures[name] for name in ("std_error", "conf_low", "conf_high", "p_value"))
    restate = meaning.restate or (lambda end: figure(end, resolving(end, error)))
    key = (
        "interval"
        if not meaning.restate
        else "interval_of_change"
        if meaning.is_change
        else "interval_of_value"
    )
    yield say(key, error=figure(error, 4), level=f"{100 * level:g}", low=restate(low), high=restate(high))
    if key != "interval_of_value":
        verdict = "unsure" if low <= 0 <= high else "doubted" if is_doubted else "sure"
        yield say(verdict, p=equals_probability(p), alpha=f"{100 * (1 - level):.6g}")


def _fit_quality(say: Catalogue, result: Result, response: str) -> Iterator[Block]:
    r2 = result.r2
    kind = "r2_absorbed" if result.design.all_effects else "r2" if result.design.centred else "r2_uncentred"
    kind = "r2_instrumented" if result.design.endogenous else "r2_negative" if r2 < 0 else kind
    kind = "r2_undefined" if math.isnan(r2) else kind
    digits = resolving(r2, 1 - r2, 3)
    if "r2" in result.measures():
        yield prose(say, kind, y=response, r2=figure(r2, digits), share=figure(100 * r2, digits))
        within = result.measures().get("within_r2", math.nan)
        if not (math.isnan(within) or result.design.endogenous):
            digits, effects = resolving(within, 1 - within, 3), listed(result.design.effect_names)
            yield prose(
                say,
                "r2_within",
                r2=figure(within, digits),
                share=figure(100 * within, digits),
                effects=effects,
            )
        if result.design.roles.weights is not None and not math.isnan(r2):
            yield prose(say, "r2_weighted")
    yield prose(say, "instrumented_cause" if result.design.instruments else "no_cause")


# Two measurements of one kind have means within so many deviations, and deviations within such a ratio.
LIKE_MEANS, LIKE_SPREADS = 3, 2


def regresses_to_the_mean(result: Result) -> bool:
    """Whether a line may join two measurements of one kind, as of parent and child.

    They then have like means and spreads, and rise together. A time, or values that were set in even steps,
    are no measurement.
    """
    problem, line = result.problem, Line.of(result.problem)
    (monomial, *_), n = problem.columns[1].term.polynomial, result.n
    if line.dated or len(monomial) != 1 or not 0 < line.correlation < 1:
        return False
    low, high = problem.statistics.spans[monomial[0]]
    is_even = math.isclose(line.spread_x, (high - low) * math.sqrt((n + 1) / (12 * (n - 1))), rel_tol=1e-6)
    is_near = abs(rounded(line.mean_x - line.mean_y)) < LIKE_MEANS * max(line.spread_x, line.spread_y)
    return is_near and 1 / LIKE_SPREADS < line.spread_y / line.spread_x < LIKE_SPREADS and not is_even


def in_deviations(say: Catalogue, result: Result, response: str, regresses: bool) -> Block:
    """The sentence that reads a line's slope in standard deviations, with its own r."""
    line = Line.of(result.problem)
    r = abs(line.correlation)
    return prose(
        say,
        "to_the_mean" if regresses else "in_deviations",
        answers=("sx", "r", "step"),
        x=quoted(result.problem.names[1]),
        y=response,
        sx=figure(line.spread_x, 4),
        r=figure(r, resolving(r, 1 - r)),
        step=figure(r * line.spread_y, 4),
        side=say("below" if line.sxy < 0 else "above"),
    )
