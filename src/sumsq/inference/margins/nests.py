"""Categories that are nested, as towns are in regions. A mean weighs each town equally within its region."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations

from sumsq.columns import Cell, Family
from sumsq.inference.margins.averages import stored_totals
from sumsq.inference.margins.inputs import Setting
from sumsq.regression.problem import Problem

Combination = Mapping[str, str]


@dataclass(frozen=True)
class Nests:
    """The combinations that can occur of the categories that nest or are nested, with their weights."""

    factors: frozenset[str]
    weights: Sequence[tuple[Fraction, Combination]]

    @classmethod
    def of(cls, problem: Problem) -> "Nests":
        """Find the nested categories of a model.

        As in emmeans, a category is nested if each of its levels occurs with just one level of another.
        """
        levels = {
            name: its_levels
            for name, its_levels in problem.levels.items()
            if name not in problem.design.binned
        }
        outer: dict[str, dict[str, Mapping[str, str]]] = {}  # for each nested one: its nests, by its level
        for inner, nest in permutations(levels, 2):
            if len(levels[inner]) > len(levels[nest]) > 1:
                totals = stored_totals(problem, [Family(tuple(sorted((inner, nest))), ())]) or {}
                if len(totals) == len(levels[inner]):
                    outer.setdefault(inner, {})[nest] = {dict(c)[inner]: dict(c)[nest] for c, _ in totals}
        factors = {*outer, *(nest for nests in outer.values() for nest in nests)}
        weights: list[tuple[Fraction, Combination]] = [(Fraction(1), {})]
        for name in sorted(factors, key=lambda name: (len(levels[name]), name)):  # the outermost first
            nests = outer.get(name, {})
            weights = [
                (weight / len(inside), {**combination, name: level})
                for weight, combination in weights
                for inside in [
                    [
                        candidate
                        for candidate in levels[name]
                        if all(of[candidate] == combination[n] for n, of in nests.items())
                    ]
                ]
                for level in inside
            ]
        return cls(frozenset(factors), weights)

    def given(self, setting: Setting, wanted: frozenset[str]) -> list[tuple[Fraction, Setting]]:
        """A setting with each combination of the wanted categories that can go with it, and their shares."""
        shares = defaultdict[Cell, Fraction](Fraction)
        for weight, combination in self.weights if wanted & self.factors else ():
            if all(setting.get(name, level) == level for name, level in combination.items()):
                shares[tuple((n, level) for n, level in combination.items() if n in wanted)] += weight
        total = sum(shares.values())
        return [(share / total, {**setting, **dict(cell)}) for cell, share in shares.items()] or [
            (Fraction(1), setting)
        ]

    def allows(self, setting: Setting) -> bool:
        """Whether the levels of a setting can occur together."""
        return any(
            all(setting.get(name, level) == level for name, level in combination.items())
            for _, combination in self.weights
        )
