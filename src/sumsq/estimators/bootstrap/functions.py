"""Functions of the coefficients, as the bootstrap works them out on many resamples at once.

A linear function is one form, whose weights stay exact, since they may cancel. Any other is arithmetic in
float64 on the coefficients that it names, each of which is a form.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sumsq.columns import Floats, Numbers
from sumsq.estimators.result import Result
from sumsq.exact import Exact, rounded
from sumsq.formula.evaluation import Evaluator
from sumsq.formula.linear import nonlinear_part
from sumsq.formula.smooth import differentiated, function_in
from sumsq.formula.syntax import Node
from sumsq.formula.term_names import TermNames
from sumsq.inference.treated import Treated
from sumsq.messages import SumsqError, quoted


@dataclass(frozen=True, eq=False)
class Functions:
    names: Sequence[str]
    estimates: Floats
    forms: Exact  # a row for each, over the model's columns
    # For each function: the place of its form; or its tree, and the place of each name in that.
    recipes: Sequence[int | tuple[Node, Mapping[str, int]]]
    at_fit: Floats  # the value of each form, and for a linear function its constant too

    @classmethod
    def of_terms(cls, result: Result, columns: Sequence[int]) -> "Functions":
        forms, values = Exact.identity(len(result.names))[list(columns)], result.estimates[list(columns)]
        return cls([result.names[j] for j in columns], values, forms, range(len(columns)), values)

    @classmethod
    def of(cls, result: Result, texts: Sequence[str]) -> "Functions":
        """Read some expressions. With none, the functions are the terms themselves."""
        if not texts:
            return cls.of_terms(result, result.problem.reported)
        terms, beta = TermNames(result.names), result.beta.fractions()
        forms, at_fit, estimates = list[Mapping[int, Fraction]](), list[float](), list[float]()
        recipes: list[int | tuple[Node, Mapping[str, int]]] = []
        for text in texts:
            if result.design.cohorts and str(text).upper() == "ATT" and terms.place(text) is None:
                recipes.append(len(forms))
                forms.append(Treated.of(result.problem).shares)
                at_fit.append(rounded(sum((share * beta[j] for j, share in forms[-1].items()), Fraction(0))))
                estimates.append(math.nan if forms[-1].keys() & result.aliases.keys() else at_fit[-1])
                continue
            tree = function_in(text, terms)
            named = {node.text: terms.places[node.text] for node in tree.names()}
            result.problem.check_reported(named.values())
            for j in set(named.values()) & result.aliases.keys():
                raise SumsqError.of("inference.aliased_operand", term=quoted(result.names[j]))
            dual = differentiated(tree, terms, beta)
            estimates.append(rounded(dual.value) if dual else math.nan)
            if dual and not nonlinear_part(tree):
                recipes.append(len(forms))
                forms.append(dual.gradient)
                at_fit.append(estimates[-1])
            else:
                recipes.append((tree, {name: len(forms) + at for at, name in enumerate(named)}))
                forms += ({j: Fraction(1)} for j in named.values())
                at_fit += (rounded(beta[j]) for j in named.values())
        matrix = Exact.of([[form.get(j, 0) for j in range(len(beta))] for form in forms])
        return cls(texts, np.array(estimates), matrix, recipes, np.array(at_fit))

    @property
    def are_linear(self) -> bool:
        return all(isinstance(recipe, int) for recipe in self.recipes)

    def forms_in(self, result: Result) -> Exact:
        """The forms over the columns of the same model with more dummies, which come first."""
        more = len(result.names) - self.forms.shape[1]
        return self.forms.T.placed(range(more, len(result.names)), len(result.names)).T

    @np.errstate(all="ignore")
    def values(self, moves: Floats) -> Floats:
        """The functions in each resample, from how far its forms have moved. What is undefined is NaN."""
        forms = self.at_fit[:, None] + moves

        def value(recipe: int | tuple[Node, Mapping[str, int]]) -> Floats:
            if isinstance(recipe, int):
                return np.asarray(forms[recipe])
            tree, places = recipe
            return Evaluator(lambda name: (Numbers((forms[places[name]],)), "number")).value(tree)

        values = np.array(list(map(value, self.recipes)))
        return np.where(np.isfinite(values), values, np.nan)


def involved_in(forms: Exact) -> list[int]:
    """The coefficients on which any of some forms depends."""
    return list(map(int, np.flatnonzero((forms.numerators != 0).any(axis=0))))
