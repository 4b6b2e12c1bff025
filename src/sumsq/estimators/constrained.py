"""Least squares subject to linear equalities and inequalities: what `ols(..., subject_to=...)` gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumsq.estimators.compatibility import Feature, check_together, features_of
from sumsq.estimators.ols import beside
from sumsq.estimators.records import records
from sumsq.estimators.result import Extras, Objective, Result, Saved
from sumsq.exact import Exact
from sumsq.exact.codec import exact_from, exact_to, texts, typed
from sumsq.formula import Column, Relation, relations
from sumsq.inference import vcov
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, usual
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.regression.problem import Problem
from sumsq.regression.residuals import Residuals
from sumsq.regression.sample import EstimationSample
from sumsq.solve.quadratic.active import Unbounded
from sumsq.solve.quadratic.constraints import Constraints, Directions, Restricted

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Step

LONE_DOT = re.compile(r"(?<![^\s<>=≤≥])\.(?![^\s<>=≤≥])")  # a dot that is one side of a relation

OUTER_COMMA = re.compile(r",(?![^(\[]*[)\]])")  # one that is in no brackets, and so ends a relation


@dataclass(frozen=True, eq=False)
class ConstrainedScores(Scores):
    """Under equalities the fit is least squares in the directions that those leave free."""

    free: Directions
    beta: Exact

    @property
    def bread(self) -> Directions:
        return self.free

    @cached_property
    def basis(self) -> Exact:
        return self.free.basis

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.problem, self.beta, self.problem.sse(self.beta))


@dataclass(frozen=True, eq=False, kw_only=True)
class Constrained(Result):
    """The least squares among the coefficients that meet some relations."""

    objective: "ConstrainedSquares"
    subject_to: tuple[str, ...]  # one relation in each
    restricted: Restricted
    multipliers: Exact
    slacks: Exact

    estimator = "constrained"

    @classmethod
    def of(cls, problem: Problem, restricted: Restricted, beta: Exact, **fields: Any) -> Self:
        """Make the result, with its classical errors if it has any.

        An aliased term stays so where the constraints leave it as it would be without them.
        """
        matrix, bounds, equal = restricted.constraints
        slacks = matrix @ beta - bounds
        is_bound = matrix.numerators[slacks.numerators == 0].any(axis=0)
        aliases = {
            j: a for j, a in restricted.solution.aliases.items() if not (beta.numerators[j] or is_bound[j])
        }
        scores = (
            ConstrainedScores(problem, restricted.solution, restricted.bread(), beta) if equal.all() else None
        )
        return cls(
            problem=problem,
            beta=beta,
            aliases=aliases,
            scores=scores,
            covariance=usual(scores) if scores else Unavailable(Message("notes.constraints_no_errors")),
            restricted=restricted,
            slacks=slacks,
            **fields,
        )

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state = saved.state
        matrix, bounds, beta = (exact_from(state[name]) for name in ("matrix", "bounds", "beta"))
        constraints = Constraints(matrix, bounds, np.array(state["equal"], bool))
        result = cls.of(
            objective=ConstrainedSquares(texts(state.get("written", state["subject_to"]))),
            restricted=Restricted(saved.problem.least_squares(), constraints),
            beta=beta,
            multipliers=exact_from(state["multipliers"]),
            subject_to=texts(state["subject_to"]),
            converged=typed(bool, state["converged"]),
            **saved.fields,
        )
        return replace(result, covariance=saved.covariance(result.scores)) if result.scores else result

    def measures(self) -> dict[str, float]:
        chi2 = self.chi2_measures()
        return super().measures() | chi2 | ({"df_residual": self.scores.df} if chi2 and self.scores else {})

    @property
    def method(self) -> Message:
        return Message("summary.method.constrained")

    @property
    def binding(self) -> tuple[str, ...]:
        return tuple(compress(self.subject_to, self.slacks.numerators == 0))

    def constraint_columns(self) -> dict[str, list[Any]]:
        return {
            "constraint": list(self.subject_to),
            "binds": [not slack for slack in self.slacks.numerators],
            "slack": self.slacks.floats().tolist(),
            "multiplier": (self.multipliers * 2).floats().tolist(),
        }

    def remarks(self) -> list[Message]:
        notes, names = super().remarks(), self.problem.names
        settled = [j for j in self.restricted.solution.aliases if j not in self.aliases]
        notes += [Message("notes.warning.aliased_constrained", term=quoted(names[j])) for j in settled]
        if self.binding:
            notes.append(Message("notes.constraints_binding", constraints=listed(self.binding, 20)))
        else:
            notes.append(Message("notes.constraints_slack"))
        errors = self.covariance
        return [
            *notes,
            errors.why if isinstance(errors, Unavailable) else Message("notes.constraints_errors"),
        ]

    @property
    def least_squares_behind(self) -> Result | None:
        return None if self.binding else beside(self, self.restricted.solution, is_equal=True)

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        yield Message("explain.constrained_objective", constraints=listed(self.subject_to, 20))
        if not self.binding:
            yield Message("explain.constrained_slack")
            return
        least, sse = sheet.figure(self.restricted.solution.sse), sheet.figure(self.sse)
        price = sheet.figure(sse - least)
        yield Message("explain.constrained_binding", constraints=listed(self.binding, 20))
        yield "SSE − SSE₀", price.working, price
        yield Message("explain.constrained_multipliers")
        columns = self.constraint_columns()
        for text, binds, rate in zip(self.subject_to, columns["binds"], columns["multiplier"], strict=True):
            if binds:
                yield Message("explain.item_multiplier", constraint=quoted(text), rate=f"{rate:.6g}")

    def to_dict(self, level: float, extras: Extras) -> dict[str, Any]:
        return super().to_dict(level, extras) | {"constraints": records(self.constraint_columns())}

    def state(self) -> dict[str, Any]:
        matrix, bounds, equal = self.restricted.constraints
        exact = {"matrix": matrix, "bounds": bounds, "beta": self.beta, "multipliers": self.multipliers}
        plain = {"converged": self.converged, "subject_to": list(self.subject_to), "equal": equal.tolist()}
        plain |= {"written": list(self.objective.constraints), **self.chosen_covariance()}
        return plain | {name: exact_to(values) for name, values in exact.items()}


@dataclass(frozen=True)
class ConstrainedSquares(Objective):
    """Σ w·(y − Xβ)², over the coefficients that meet every relation."""

    constraints: tuple[str, ...]

    features = (Feature.CONSTRAINTS,)

    def check_terms(self, columns: Sequence[Column]) -> None:
        _constraints(tuple(column.name for column in columns), _slopes(columns), self.constraints)

    def agrees_with(self, other: Objective) -> bool:
        """The constraints may be spaced in another way, and come in another order."""
        return isinstance(other, ConstrainedSquares) and self._unspaced() == other._unspaced()

    def _unspaced(self) -> set[str]:
        relations = (part for text in self.constraints for part in OUTER_COMMA.split(text))
        return {"".join(text.split()).replace("==", "=") for text in relations}

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Constrained]:
        # The sample's own problem has the same terms, but no dummies in place of its effects.
        as_asked = sample.problem if sample.problem.effects else problem
        names, constraints = _constraints(problem.names, _slopes(as_asked.columns), self.constraints)
        if not constraints.equal.all():
            check_together({Feature.INEQUALITIES, *features_of(problem.design, choice)})
        restricted = Restricted(problem.least_squares(), constraints)
        try:
            beta, multipliers, converged = restricted.best()
        except Unbounded as clash:
            raise SumsqError.of(
                "objectives.infeasible", constraints=listed(names[i] for i in clash.among)
            ) from None
        solved = {"converged": converged, "subject_to": names, "multipliers": multipliers}
        result = Constrained.of(problem, restricted, beta, objective=self, sample=sample, **solved)
        if result.scores:
            result = replace(result, covariance=vcov.estimate(choice, result.scores, sample))
        return [result]


def _slopes(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns if column.term.pieces)


def _relations(names: Sequence[str], slopes: Sequence[str], texts: Sequence[str]) -> list[Relation]:
    """A dot stands for each term but the intercept in turn, so ". >= 0" is non-negative least squares."""
    read = []
    for text in texts:
        pieces = LONE_DOT.split(text)
        read += relations([name.join(pieces) for name in slopes] if len(pieces) > 1 else text, names)
    for *_, text in read:  # a test reads a bare "a" as "a = 0", but here it is more likely a slip
        if not re.search("[<>=≤≥]", text):
            raise SumsqError.of("objectives.no_relation", constraint=quoted(text))
    if not read:
        raise SumsqError.of("objectives.empty_dot")
    return read


@lru_cache(maxsize=4)
def _constraints(
    names: tuple[str, ...], slopes: tuple[str, ...], texts: tuple[str, ...]
) -> tuple[tuple[str, ...], Constraints]:
    """The text of each relation, and all of them as a matrix."""
    given = _relations(names, slopes, texts)
    rows = np.zeros((len(given), len(names) + 1), object)
    for row, (weights, symbol, constant, _) in zip(rows, given, strict=True):
        for j, value in (*weights.items(), (-1, constant)):
            row[j] = -value if symbol == "<=" else value
    both, equal = Exact.of(rows), np.array([relation.symbol == "=" for relation in given])
    return tuple(relation.text for relation in given), Constraints(both[:, :-1], both[:, -1], equal)
