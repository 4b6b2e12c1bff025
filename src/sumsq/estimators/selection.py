"""The choice of terms: the best subset, or forward, backward or stepwise, all from one pass's sums."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sumsq.estimators.compatibility import Feature
from sumsq.estimators.ols import LeastSquares, SquaredErrors, criteria, log_likelihood
from sumsq.estimators.records import records
from sumsq.estimators.result import Extras, Objective, Saved
from sumsq.exact import Exact, rounded
from sumsq.exact.codec import float_to, texts, typed
from sumsq.formula import Design, Term
from sumsq.formula.rewriting import formula_with
from sumsq.formula.term_names import terms_named
from sumsq.inference import vcov
from sumsq.inference.diagnostics.findings import Doubt, Trouble
from sumsq.inference.distributions import ENDLESS, f_tail
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, check_choice, listed, quoted
from sumsq.regression.problem import Problem
from sumsq.regression.refitting import on_same_sums
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Solution
from sumsq.solve.normal.least_squares import solve
from sumsq.solve.subsets import Candidates, Sized, Subset

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Step

METHODS, CRITERIA = ("best", "forward", "backward", "stepwise"), ("aic", "bic", "p")
MAX_BEST = 25  # candidates, whose 33 million subsets take some seconds
ENTER, REMOVE = 0.05, 0.1  # the p-values of SPSS
FIRST = 1e4  # a gain beyond that of any entry
FLATTERY = Message("choosing.flatters")
MAX_LISTED = 12  # steps in a note
ROUNDING = Fraction(1, 10**26)  # of its squares: less than this of a column or a response is its rounding


class Considered(NamedTuple):
    """A model on the way: a row of `steps`."""

    change: str  # from the one before, such as "+ x"
    formula: str
    df_residual: int
    sse: float
    aic: float
    bic: float
    p_value: float  # of the change
    chosen: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Selected(LeastSquares):
    """Least squares on the terms that were chosen."""

    settings: tuple[str, str]  # the method, and what it went by
    considered: Sequence[Considered]
    forced: tuple[str, ...]  # the columns of the terms that had to stay
    candidates: Sequence[str]  # the columns of the data that the whole formula needed

    estimator = "selected"

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state, scores = saved.state, Scores(saved.problem, saved.problem.least_squares())
        considered = [
            Considered._make(
                [*texts([change, formula]), typed(int, df), *map(float, figures), typed(bool, chosen)]
            )
            for change, formula, df, *figures, chosen in state["steps"]
        ]
        method, by = texts(state["settings"])
        own = {"settings": (method, by), "considered": considered, "forced": texts(state["forced"])}
        own |= {"candidates": texts(state["candidates"])}
        return cls.of(scores, vcov.restore(state, scores), objective=SquaredErrors(), **own, **saved.fields)

    def state(self) -> dict[str, Any]:
        steps = [
            [float_to(cell) if isinstance(cell, float) else cell for cell in row] for row in self.considered
        ]
        return super().state() | {
            "settings": list(self.settings),
            "steps": steps,
            "forced": list(self.forced),
            "candidates": list(self.candidates),
        }

    @property
    def offered(self) -> Sequence[str]:
        return self.candidates

    def step_columns(self) -> dict[str, Any]:
        columns = dict(zip(Considered._fields, map(list, zip(*self.considered, strict=True)), strict=True))
        columns["formula"] = columns.pop("formula")  # last, since it is the widest
        if self.settings[0] == "best":
            del columns["p_value"]
        return {"step": list(range(len(self.considered)))} | columns

    @property
    def method(self) -> Message:
        return Message("choosing.selected")

    def unmended_by_resampling(self, columns: Collection[int]) -> list[Message]:
        return [*super().unmended_by_resampling(columns), FLATTERY]

    def to_dict(self, level: float, extras: Extras) -> dict[str, Any]:
        return super().to_dict(level, extras) | {"steps": records(self.step_columns())}

    @property
    def _how(self) -> Message:
        (method, by), changes = self.settings, [row.change for row in self.considered[1:]]
        if method == "best":
            return Message("choosing.best", by=by.upper())
        shown = ", ".join(changes[:MAX_LISTED]) + ", …" * (len(changes) > MAX_LISTED)
        steps = Message("choosing.steps", steps=shown) if changes else Message("choosing.no_steps")
        return Message(
            f"choosing.{method}", by=Message("choosing.by_p") if by == "p" else by.upper(), steps=steps
        )

    def findings(self) -> list[Message]:
        unused = [name for name in self.candidates if name not in self.design.needed]
        return [Message("choosing.left_out", names=listed(unused))] if unused else []

    def remarks(self) -> list[Message]:
        return [*(note for note in super().remarks() if note != FLATTERY), self._how]

    def _found_doubts(self) -> tuple[Doubt, ...]:
        flattery = Doubt(FLATTERY, self._names_chosen, Trouble.ERRORS)
        return *super()._found_doubts(), flattery

    @property
    def _names_chosen(self) -> tuple[str, ...]:
        columns = self.problem.columns
        return tuple(
            column.name for column in columns if column.term.pieces and column.name not in self.forced
        )

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        by, scores = self.settings[1], self.scores
        yield Message("explain.selection", how=self._how)
        if by != "p" and math.isfinite(self.log_likelihood):
            count = sheet.figure(self.n - scores.df + (not self.has_known_errors))
            price = sheet.figure(2 if by == "aic" else math.log(self.n))
            value = sheet.figure(sheet.figure(-2 * self.log_likelihood) + price * count)
            yield Message(f"explain.selection_{by}")
            yield by.upper(), "D + c·k", value.working, value
        yield Message("explain.selection_then")


@dataclass(frozen=True)
class Selection(Objective):
    """AIC or BIC over subsets of a formula's terms, or steps by p-values. `sumsq.select` has the settings."""

    method: str
    by: str
    keep: tuple[str, ...]
    enter: float = ENTER
    remove: float = REMOVE

    features = (Feature.SELECTION,)
    has_diagnostics = True

    @classmethod
    def of(cls, method: str, by: str, keep: Sequence[str], enter: Any, remove: Any) -> Self:
        check_choice("method", method, METHODS)
        check_choice("by", by, CRITERIA)
        if (method, by) == ("best", "p"):
            raise SumsqError.of("choosing.best_by_p")
        for option, value, idle in ("enter", enter, "backward"), ("remove", remove, "forward"):
            if value is not None and (by != "p" or method == idle):
                raise SumsqError.of("choosing.idle_level", option=option)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
                raise SumsqError.of("choosing.level", option=option, value=quoted(str(value)))
        levels = float(enter or ENTER), float(remove or max(REMOVE, enter or 0))
        if method == "stepwise" and levels[0] > levels[1]:
            raise SumsqError.of("choosing.levels_cross")
        return cls(method, by, tuple(keep), *levels)

    def _split(self, design: Design) -> tuple[list[Term], list[Term]]:
        """The terms that must stay, with their margins, and the candidates."""
        terms, asked = design.tested_terms, terms_named(design.tested_terms, self.keep)
        stays = [
            not term.pieces
            or bool(term.full and not design.centred and len(term.pieces) == 1)
            or any({*term.pieces} <= {*other.pieces} for other in asked)
            for term in terms
        ]
        return [t for t, stay in zip(terms, stays, strict=True) if stay], [
            t for t, stay in zip(terms, stays, strict=True) if not stay
        ]

    def check_design(self, design: Design) -> None:
        if not (count := len(self._split(design)[1])):
            raise SumsqError.of("choosing.no_candidates")
        if self.method == "best" and count > MAX_BEST:
            raise SumsqError.of("choosing.many_candidates", count=count, most=MAX_BEST)

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Selected]:
        if self.by == "p" and choice.needs_rows:
            raise SumsqError.of("choosing.p_is_classical")
        search = TermSearch(self, problem, *self._split(problem.design), choice.kind == "known")
        considered = search.considered()
        # The caution goes with the sums, so that an update keeps it.
        whole = problem.whole.with_notes((*problem.whole.notes, FLATTERY))
        sample = EstimationSample(Problem(whole), sample.data)
        chosen = on_same_sums(sample, next(row.formula for row in considered if row.chosen))
        scores = Scores(chosen.problem, chosen.problem.least_squares())
        fields: dict[str, Any] = {
            "problem": chosen.problem,
            "sample": chosen,
            "origin": (self, problem.design),
        }
        fields |= {
            "settings": (self.method, self.by),
            "considered": considered,
            "candidates": problem.design.needed,
        }
        forced = tuple(problem.names[j] for j in search.columns_of(search.forced))
        return [
            Selected.of(
                scores,
                vcov.estimate(choice, scores, chosen),
                objective=SquaredErrors(),
                forced=forced,
                **fields,
            )
        ]


@dataclass(frozen=True, eq=False)
class TermSearch:
    """One selection on one problem."""

    settings: Selection
    problem: Problem
    forced: Sequence[Term]
    terms: Sequence[Term]  # the candidates
    has_known_errors: bool

    def columns_of(self, terms: Sequence[Term]) -> list[int]:
        wanted = set(map(id, terms))
        return [j for j, column in enumerate(self.problem.columns) if id(column.term.tested) in wanted]

    def _solved(self, terms: Sequence[Term]) -> Solution:
        problem, places = self.problem, self.columns_of(terms)
        rule = replace(problem.rank_rule, forms=[problem.forms[j] for j in places])
        return solve(problem.gram.among([*places, -1]), rule, problem.df_total, problem.baseline)

    @cached_property
    def _base(self) -> Solution:
        return self._solved(self.forced)

    @cached_property
    def _candidates(self) -> Candidates:
        """The candidates' columns and the response, less what the forced terms fit of them."""
        problem, by_term = self.problem, [self.columns_of([term]) for term in self.terms]
        places = [*(j for columns in by_term for j in columns), -1]
        forced = [self.columns_of(self.forced)[i] for i in self._base.estimable]
        gram, whole = problem.gram.among(places), problem.least_squares()
        if forced:
            along = self._base.r_inverse.T @ problem.gram[forced][:, places]
            gram = gram - along.T @ along
        # What the forced terms explain of a column but for rounding is nothing to choose.
        sizes, own = gram.diagonal().fractions(), problem.gram.among(places).diagonal().fractions()
        is_idle = [
            j in whole.aliases and size <= ROUNDING * square
            for j, size, square in zip(places, sizes, own, strict=True)
        ]
        live = Exact.of([int(not idle) for idle in is_idle])
        variances = dict(zip(whole.estimable, whole.variances, strict=True))
        shares = [
            1 / (variances[j] * size)
            for j, size in zip(places, sizes, strict=True)
            if j in variances and size > 0
        ]
        if sizes[-1] > 0 and problem.df_total > len(whole.estimable):
            shares.append(whole.sse / sizes[-1])
        starts = list(accumulate(map(len, by_term), initial=0))
        margins = [
            frozenset(i for i, other in enumerate(self.terms) if {*other.pieces} < {*term.pieces})
            for term in self.terms
        ]
        least = max(min(shares, default=Fraction(1)), ROUNDING)
        return Candidates.of(
            gram * live[:, None] * live[None], [range(*ends) for ends in pairwise(starts)], margins, least
        )

    def _df(self, outcome: Sized) -> int:
        return self.problem.df_total - len(self._base.estimable) - outcome.rank

    def _criterion(self, outcome: Sized) -> float:
        """AIC or BIC, but for a constant. A model that leaves no degree of freedom is never chosen."""
        n, price = self.problem.n, 2 if self.settings.by == "aic" else math.log(self.problem.n)
        misfit = (
            outcome.share * rounded(self._base.sse) if self.has_known_errors else n * math.log(outcome.share)
        )
        return misfit + price * outcome.rank if self._df(outcome) > 0 else math.inf

    def _p_value(self, one: Sized, other: Sized) -> float:
        small, large = sorted((one, other), key=lambda outcome: outcome.rank)
        if not (count := large.rank - small.rank) or (df := self._df(large)) <= 0:
            return math.nan
        if self.has_known_errors:
            return f_tail((small.share - large.share) * rounded(self._base.sse) / count, count, ENDLESS)
        return f_tail(max(small.share / large.share - 1, 0) * df / count, count, df)

    def _gain(self, now: Sized, then: Sized, is_added: bool) -> float:
        """How good a step is. By p-values, any removal comes before an entry."""
        if now.rank == then.rank:  # a term that adds nothing
            return -1 if is_added else math.inf
        if self.settings.by != "p":
            return self._criterion(now) - self._criterion(then)
        p = self._p_value(now, then)
        if not is_added:
            return FIRST * (1 + p) if p > self.settings.remove else -1
        # Among p-values that underflow, the smaller SSE is the better.
        return -math.log(max(p, 1e-300)) + (p < 1e-300) * (1 - then.share) if p < self.settings.enter else -1

    def _subsets(self) -> tuple[list[Subset], Subset]:
        """Those on the way, and the chosen one."""
        candidates, method = self._candidates, self.settings.method
        if method == "best":
            subsets = list(candidates.best_of_each_rank().values())
            subsets = [subset for subset in subsets if self._df(candidates.outcome(subset)) > 0] or subsets[
                :1
            ]
            return subsets, min(subsets, key=lambda subset: self._criterion(candidates.outcome(subset)))
        start = frozenset(range(len(self.terms)) if method == "backward" else ())
        if self._df(candidates.outcome(start)) <= 0:
            raise SumsqError.of("choosing.no_freedom", n=self.problem.n)
        subsets = list(candidates.walk(start, method != "backward", method != "forward", self._gain))
        return subsets, subsets[-1]

    def considered(self) -> list[Considered]:
        (subsets, chosen), problem, rows = self._subsets(), self.problem, []
        if not (chosen or self.forced or problem.design.absorbed):
            raise SumsqError.of("choosing.nothing_chosen")
        is_known, outcome = self.has_known_errors, self._candidates.outcome
        for earlier, subset in zip([None, *subsets], subsets, strict=False):
            wanted = {*map(id, self.forced), *(id(self.terms[term]) for term in subset)}
            terms = [term for term in problem.design.tested_terms if id(term) in wanted]
            solution = self._solved(terms)
            df = problem.df_total - len(solution.estimable)
            likelihood = log_likelihood(problem, solution.sse, is_known)
            aic, bic = criteria(likelihood, problem.n, df, is_known).values()
            changed = () if earlier is None else sorted(earlier ^ subset)
            change = " ".join(f"{'+' if term in subset else '-'} {self.terms[term].name}" for term in changed)
            is_step = earlier is not None and self.settings.method != "best"
            p = self._p_value(outcome(earlier or frozenset()), outcome(subset)) if is_step else math.nan
            formula = formula_with(problem.design, terms)
            rows.append(Considered(change, formula, df, rounded(solution.sse), aic, bic, p, subset is chosen))
        return rows
