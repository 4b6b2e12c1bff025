"""The quick way for plain least squares: many subsets are solved together, from their sums alone.

A subset has the levels that occur in it, and the first of those as its reference, as a fit of its rows alone
would. Subsets that agree on the references are solved together; a level that one lacks is a column of zeros.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Cell, Floats, Ints, Label, Mask
from sumsq.estimators.ols import SquaredErrors
from sumsq.estimators.pipeline import CheckedCall
from sumsq.estimators.subsets.statuses import (
    Coding,
    Level,
    Reason,
    coding_of,
    order_of,
    other_references,
    status_of,
)
from sumsq.formula import Column, Design
from sumsq.inference.distributions import t_critical, t_tail
from sumsq.passes import SufficientStatistics
from sumsq.passes.subsets import Subsets
from sumsq.solve.batched import Problems, Solved, Triangle, solve_batched
from sumsq.sums.stack import Stack


class Coded(NamedTuple):
    """A column of text: row i is `texts[codes[i]]`."""

    texts: Sequence[str | None]
    codes: Ints


class Errors(NamedTuple):
    """What a covariance makes of the classical errors. The last axis of each array is the subsets'."""

    ratios: Floats  # of each term's error to its classical one
    df: Ints
    faults: Mapping[str, Mask]  # why a subset has none


def can_batch(call: CheckedCall) -> bool:
    """Whether this way serves a model. It is some 50 times as quick as an ordinary fit of each subset."""
    is_plain = isinstance(call.objective, SquaredErrors) and not call.design.absorbed
    return is_plain and call.choice.kind in ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")


def by_coding(statistics: SufficientStatistics, subsets: Subsets) -> Iterator["SubsetBatch"]:
    """Split the subsets into batches that can be solved together.

    `statistics` covers the rows of them all.
    """
    stack, presence = subsets.stack, dict[Level, Mask]()
    labels_of = defaultdict[Cell, list[Label]](list)  # by their first level, if any
    for label in stack.columns:
        labels_of[label.cell[:1]].append(label)
        if label.cell and not label.monomial:
            has = stack.nonzero(label)
            presence |= {pair: presence.get(pair, has) | has for pair in label.cell}
    levels, occurs = list(presence), np.array([*presence.values()], bool).reshape(len(presence), stack.count)
    firsts, which = patterns(occurs, stack.count)
    numbers: dict[Coding, int] = {}
    codings = (coding_of(statistics, [levels[j] for j in np.flatnonzero(occurs[:, at])]) for at in firsts)
    which = np.array([numbers.setdefault(coding, len(numbers)) for coding in codings], np.int64)[which]
    members = np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])
    for coding, places in zip(numbers, members, strict=False):
        present = {levels[j]: occurs[j, places] for j in np.flatnonzero(occurs[:, places].any(axis=1))}
        labels = chain(labels_of[()], *(labels_of[(level,)] for level in present))
        narrowed = replace(subsets, stack=Stack(stack.count, {label: stack[label] for label in labels}))
        yield SubsetBatch(statistics, narrowed.take(places), places, coding, present)


def patterns(flags: Iterable[Mask], count: int) -> tuple[Ints, Ints]:
    """Number the patterns in some flags: the first place that has each pattern, and each place's number."""
    varying = [flag for flag in flags if flag.any() and not flag.all()]
    if not varying:
        return np.zeros(min(count, 1), np.int64), np.zeros(count, np.int64)
    packed = np.packbits(varying, axis=0).T.copy()
    _, firsts, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    return firsts, which


@lru_cache(maxsize=16)
def terms_of(
    design: Design, levels: tuple[tuple[str, tuple[str, ...]], ...]
) -> tuple[tuple[Column, ...], Triangle]:
    """The columns of X for some categories' levels, and the layout of their Gram matrix.

    A category that `levels` lacks gets no columns.
    """
    columns = design.columns({name: dict(levels).get(name, ()) for name in design.factors})
    return columns, Triangle(
        [column.form for column in columns], design.target, design.centred, design.families
    )


@dataclass(frozen=True, eq=False)
class SubsetBatch:
    """Subsets that share a coding."""

    statistics: SufficientStatistics
    subsets: Subsets
    places: Ints  # of the subsets, among those that they were taken from
    coding: Coding
    presence: Mapping[Level, Mask]

    @cached_property
    def _terms(self) -> tuple[tuple[Column, ...], Triangle]:
        statistics, references = self.statistics, self.coding.references
        levels = tuple((name, order_of(statistics, name, self.presence, at)) for name, at in references)
        return terms_of(statistics.design, levels)

    @property
    def columns(self) -> tuple[Column, ...]:
        """The terms that any of them has."""
        return self._terms[0]

    @cached_property
    def listed(self) -> Mask:
        """For each term: the subsets that have it."""
        listed = np.ones((len(self.columns), self.stack.count), bool)
        for row, column in zip(listed, self.columns, strict=True):
            for pair in column.levels.items():
                row &= self.presence[pair]
        return listed

    @property
    def n(self) -> Ints:
        return self.subsets.n

    @property
    def stack(self) -> Stack:
        return self.subsets.stack

    @cached_property
    def problems(self) -> Problems:
        n, epsilon = self.n * (not self.coding.fault), self.subsets.epsilons(self.statistics.design)
        return Problems(self._terms[1], self.stack, n, epsilon)

    @cached_property
    def figures(self) -> Solved:
        return solve_batched(self.problems)

    @cached_property
    def df(self) -> Ints:
        return np.asarray(self.n - self.figures.estimable.sum(axis=0))

    def tidy(
        self, levels: Mapping[str, Sequence[str]], level: float, errors: Errors | None = None
    ) -> tuple[Ints, dict[str, Any]]:
        """Lay the batch out as tidy rows. Returns the subset that each row is about, and the columns.

        `levels` are those of all the rows.
        """
        figures, df = self.figures, errors.df if errors else self.df
        # Even a subset with no term at all needs a row, to hold its status.
        listed = np.vstack([self.listed, ~self.listed.any(axis=0)])
        subset, term = np.nonzero(listed.T)
        cells = np.minimum(term, len(self.columns) - 1) * len(df) + subset
        dfs, which = np.unique(df, return_inverse=True)
        with np.errstate(all="ignore"):
            ratios = np.where(np.isinf(figures.estimate), np.nan, errors.ratios if errors else 1.0)
            estimate = np.where(np.isinf(figures.estimate), np.nan, figures.estimate)
            error = figures.std_error * ratios
            statistic = np.where(figures.perfect, np.nan, figures.statistic / ratios)
            half = (t_critical(level, dfs)[which] if len(dfs) > 1 else t_critical(level, dfs[0])) * error
            p = t_tail(statistic, df if len(dfs) > 1 else dfs[0])
            by_term = {
                "estimate": estimate,
                "std_error": error,
                "statistic": statistic,
                "p_value": p,
                "conf_low": estimate - half,
                "conf_high": estimate + half,
            }
        whole = {"n": self.n, "sse": figures.sse, "sigma": figures.sigma, "r2": figures.r2}
        texts, codes = self.statuses(errors, list(other_references(self.coding.references, levels)))
        design = self.statistics.design
        return self.places[subset], {
            **({"response": Coded([design.response_name], 0 * term)} if design.responses else {}),
            "term": Coded([*(column.name for column in self.columns), None], term),
            **{
                name: values.take(cells) if values.size else np.full(len(cells), np.nan)
                for name, values in by_term.items()
            },
            **{name: values.take(subset) for name, values in whole.items()},
            "status": Coded(texts, codes[subset]),
        }

    def statuses(self, errors: Errors | None, shared: Sequence[Reason]) -> Coded:
        """For each subset: why a term has no estimate or no error, and then the reasons that all share."""
        if self.coding.fault:
            return Coded([self.coding.fault], np.zeros(self.stack.count, np.int64))
        figures, names = self.figures, [column.name for column in self.columns]
        few, absent = self.n < self.listed.sum(axis=0), self.listed & ~figures.estimable
        constant = self.problems.constant(absent & ~few)
        whole = {
            "no rows": self.n == 0,
            "too few rows": few & (self.n > 0),
            "as many terms as rows": (self.df == 0) & ~few & (self.n > 0),
            "perfect fit": figures.perfect & (self.df > 0),
            **(errors.faults if errors else {}),
        }
        factors = [name for name, _ in self.coding.references]
        counts = np.zeros((len(factors), self.stack.count), np.int64)
        for (name, _), has in self.presence.items():
            counts[factors.index(name)] += has
        named = {
            "constant": (names, constant),
            "aliased": (names, absent & ~few & ~constant),
            "overflow": (names, np.isinf(figures.estimate)),
            "one level": (factors, counts == 1),
        }
        if errors:
            sound = ~np.any([self.df == 0, *errors.faults.values()], axis=0)
            named["no variance"] = names, np.isnan(errors.ratios) & figures.estimable & sound
        firsts, which = patterns(
            [*whole.values(), *(row for _, rows in named.values() for row in rows)], len(few)
        )

        def status(at: int) -> str:
            reasons = [Reason(words) for words, holds in whole.items() if holds[at]]
            reasons += (
                Reason(words, list(compress(terms, holds[:, at]))) for words, (terms, holds) in named.items()
            )
            return status_of([*reasons, *shared])

        return Coded(list(map(status, firsts)), which)
