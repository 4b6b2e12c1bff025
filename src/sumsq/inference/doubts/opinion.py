"""The fit under a safer covariance, and the note that weighs its p-values against those in use."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.exact import rounded
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.coefficients import Coefficients
from sumsq.inference.diagnostics.findings import ALPHA, CHANGE, SAFER_P, Checks, Doubt, Trouble
from sumsq.inference.distributions import Test
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.doubts.rivals import Rival
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, usual
from sumsq.messages import Message, SumsqError, available, figure, joined, printable, quoted
from sumsq.regression.problem import Problem
from sumsq.regression.roles import reclustered, retimed
from sumsq.regression.sample import EstimationSample

SURE_P, LIKELY_P = 0.005, 0.05  # of the evidence for a trouble that is clear, and for one that is likely
MATERIAL = 1.25  # times too small: such a variance rejects a true null in 8% of runs
DOUBTFUL_T = 3  # below which a t that has been shrunk for a trouble is no safe finding
CHANCE_CLUMPING = 1.5  # which a short series of even variance often has
LEAST_F_DEGREES = 2  # below which an F test finds next to nothing, and so is no second opinion
MAX_CELLS = 5_000_000  # rows × columns, up to which a note waits for CR2 or CR3

PairsOfP: TypeAlias = Mapping[str, Sequence[float]]  # for each test, its p-value in use and the safer one


class Judged(Protocol):
    """What is needed of a fit."""

    @property
    def sample(self) -> EstimationSample: ...
    @property
    def coefficients(self) -> Coefficients: ...
    @property
    def f_test(self) -> Test | None: ...
    def under(self, choice: Choice, sample: EstimationSample) -> Self: ...


class Remedy(NamedTuple):
    """A safer covariance, as a user would ask for it."""

    vcov: str | None
    ways: tuple[Effect, ...] = ()  # of clustering
    time: str | None = None

    def __str__(self) -> str:
        names = list(map(effect_name, self.ways))
        cluster = f"[{', '.join(map(quoted, names))}]" if names[1:] else "".join(map(quoted, names))
        in_python = [f"cluster={cluster}"] * bool(names) + [f"vcov={self.vcov!r}"] * bool(self.vcov)
        words = [_flag("cluster", name) for name in names]
        words += [f"--vcov {self.vcov}"] * bool(self.vcov)
        if self.time:
            in_python, words = [*in_python, f"time={quoted(self.time)}"], [*words, _flag("time", self.time)]
        return f"{', '.join(in_python)} ({printable(' '.join(words))})"


def _flag(option: str, column: str) -> str:
    return f'--{option} "{column}"' if " " in column else f"--{option} {column}"


def advised(cause: Message, remedy: Remedy | None) -> Message:
    return joined(cause, use(remedy) if remedy else Message("doubts.no_remedy"))


def use(remedy: Remedy) -> Message:
    """The sentence that names a remedy. It has the options as facts too, for a program."""
    ways = tuple(map(effect_name, remedy.ways))
    return Message(
        "doubts.use", option=str(remedy), vcov=remedy.vcov or "", cluster=ways, time=remedy.time or ""
    )


@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """A fit, the terms of it that are judged, and what its residuals have shown so far."""

    fit: Judged
    terms: Partialled
    checks: Checks
    has_joint_test: bool  # whether the fit's F test is one that the user sees

    @property
    def scores(self) -> Scores:
        return self.terms.scores

    @property
    def problem(self) -> Problem:
        return self.terms.scores.problem

    @property
    def covariance(self) -> Covariance:
        return self.fit.coefficients.covariance

    @property
    def all_terms(self) -> tuple[str, ...]:
        return self.problem.names[self.problem.n_dummies :]

    @property
    def f_test(self) -> Test | None:
        return self.fit.f_test if self.has_joint_test else None

    @property
    def t(self) -> Floats:
        """The size of each judged term's t statistic."""
        return np.abs(self.fit.coefficients.t[self.terms.columns])

    @property
    def found(self) -> Mask:
        """Which of the judged terms are significant."""
        return np.asarray(self.fit.coefficients.p[self.terms.columns] < ALPHA)

    def over_classical(self, columns: Sequence[int]) -> Floats:
        """The variance in use of some columns, over the classical one."""
        in_use, classical = self.covariance.variances, usual(self.scores).variances
        return np.array([rounded(Fraction(*in_use[j]), Fraction(*classical.get(j, (1, 1)))) for j in columns])

    def growth_under(self, safer: Judged) -> Floats:
        """Each judged term's variance in another fit, over that in use."""
        errors = safer.coefficients.errors / self.fit.coefficients.errors
        return np.asarray(errors[self.terms.columns] ** 2)

    def lost_to(self, rival: Rival, clumping: float = 1.0, handicap: float = 0.0) -> Mask:
        """The findings that a rival explains better, and would take away.

        Large residuals that lie together swell its gain, and each further finding gives it another chance.
        """
        gain = rival.gain_of_shape / max(clumping / CHANCE_CLUMPING, 1) - math.log(max(self.found.sum(), 1))
        is_lost = (rival.inflation >= MATERIAL) & (self.t < DOUBTFUL_T * np.sqrt(rival.inflation))
        return self.found & is_lost & (gain - handicap > rival.gain_of_term)

    def under(self, remedy: Remedy | None) -> Judged | None:
        """The fit under a safer covariance. Returns None if that cannot be had, or would take long."""
        sample, problem = self.fit.sample, self.problem
        columns = len(problem.names) + sum(sorted(problem.effects.counts.values())[:-1])
        if remedy is None or (remedy.vcov in ("CR2", "CR3") and problem.n * columns > MAX_CELLS):
            return None
        with suppress(SumsqError):
            if remedy.ways:
                design, data = reclustered(problem.design, sample.data, list(map(effect_name, remedy.ways)))
                sample = EstimationSample(Problem(replace(problem.whole, design=design)), data)
            elif remedy.time:
                design, data = retimed(problem.design, available(sample.data), remedy.time, None)
                sample = EstimationSample(Problem(replace(problem.whole, design=design)), data)
            return self.fit.under(Choice(remedy.vcov or "cluster"), sample)
        return None

    def doubt(self, note: Message) -> Doubt:
        """One about the errors of every term."""
        return Doubt(note, self.all_terms, Trouble.ERRORS)

    def weighed(
        self, note: Message, safer: Judged | None, is_clear: bool, may_be_large: bool = False
    ) -> Doubt | None:
        """The doubt for a trouble, if that is clear or the safer fit takes a finding away.

        Its note gives the safer p-value of each finding that is lost, and of each that is gained if the
        errors in use `may_be_large` too. With no safer fit, a finding counts as lost if it would be
        doubtful under a variance that is materially larger.
        """
        if safer is None:
            is_shaky = self.found & (self.t < DOUBTFUL_T * MATERIAL**0.5)
            return self.doubt(note) if is_clear or is_shaky.any() else None
        fits, names = (self.fit, safer), self.problem.names
        pairs = {quoted(names[j]): [fit.coefficients.p[j] for fit in fits] for j in self.terms.columns}
        if not (is_clear or loses_a_finding(pairs)):
            return None
        with suppress(SumsqError):  # a joint test under CR2 has a limit
            test = self.f_test
            safer_test = safer.f_test if test and (test.df or 0) > 1 else None
            if test and safer_test and (safer_test.df_residual or 0) >= LEAST_F_DEGREES:
                pairs["F"] = [test.p_value, safer_test.p_value]
        return self.doubt(with_safer_p(note, pairs, may_be_large))


def loses_a_finding(pairs: PairsOfP) -> bool:
    return any(p < ALPHA <= safer_p for p, safer_p in pairs.values())


def with_safer_p(note: Message, pairs: PairsOfP, with_gains: bool = False) -> Message:
    """A note, and then the safer p-value of each finding that is lost; and if asked, of each gained."""
    changes = tuple(
        Message(CHANGE, term=term, safer=_beside_alpha(safer_p), p=_beside_alpha(p))
        for term, (p, safer_p) in pairs.items()
        if p < ALPHA <= safer_p or (with_gains and safer_p < ALPHA <= p)
    )
    return joined(note, Message(SAFER_P, changes=changes)) if changes else note


def _beside_alpha(p: float) -> str:
    """A p-value to two digits, or to four where those would hide which side of ALPHA it is on."""
    return figure(p, 4 if abs(p - ALPHA) < 1e-3 else 2)
