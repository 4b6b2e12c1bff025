"""Sums of squares and nesting are matters of spans. The expected values are R's."""

import itertools
import math
import pickle

import numpy as np
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def by_term(table):
    return {frozenset(term.split(":")): rest for term, *rest in table.fill_null(-1).rows()}


@pytest.mark.parametrize("formula", ["y ~ h + town", "y ~ town + h"])
def test_a_term_that_another_spans_has_no_test(formula, towns):
    table = {term: rest for term, *rest in sumsq.ols(formula, towns).anova(type=2).rows()}
    assert table["h"] == [0, 0, None, None, None, None]
    assert table["town"][:2] == [2, pytest.approx(375.41667, abs=1e-5)]


@pytest.mark.parametrize("seed", range(8))
def test_the_order_of_terms_changes_no_type_two_table(seed, towns):
    rng = np.random.default_rng(seed)
    data = towns | {"z": towns["x"] * 0.1 + towns["t"]}
    terms = rng.choice(["x", "t", "z", "g", "h", "town", "g:h", "h:x"], 4, replace=False)
    start, vcov = ["", "0 + "][seed % 2], [None, "HC1"][seed // 4]
    orders = list(itertools.permutations(terms))[::5]
    first, *others = (
        by_term(sumsq.ols(f"y ~ {start}{' + '.join(o)}", data, vcov=vcov).anova(type=2)) for o in orders
    )
    for other in others:
        assert other == {term: pytest.approx(rest, rel=1e-9) for term, rest in first.items()}


def test_a_perfect_fit_tests_nothing(towns):
    fit = sumsq.ols("y ~ x + t + w", towns | {"y": towns["x"] + 2 * towns["t"]})
    for table in fit.anova(), fit.anova(type=2):
        assert table.filter(term="w")["sum_sq"].item() == 0
        assert table["p_value"].is_null().all() and table["statistic"].is_null().all()
    assert math.isnan(fit.test("x = 1").p_value) and math.isnan(fit.f) and math.isnan(fit.aic)


@pytest.mark.parametrize(
    ("small", "large", "f"), [("y ~ w", "y ~ C(w)", 0.121087), ("y ~ h + x", "y ~ h + h:x", 0.154032)]
)
def test_nesting_needs_no_shared_names(small, large, f, towns):
    fits = [sumsq.ols(formula, towns) for formula in (small, large)]
    for a, b in fits, pickle.loads(pickle.dumps(fits)):
        assert a.anova(b)["statistic"][1] == b.anova(a)["statistic"][1] == pytest.approx(f, abs=1e-6)


def test_nesting_that_only_the_rows_show(towns):
    small, large = sumsq.ols("y ~ h", towns), sumsq.ols("y ~ town", towns)
    assert small.anova(large)["statistic"][1] == pytest.approx((small.sse - large.sse) / 2 / (large.sse / 20))
    with pytest.raises(SumsqError, match="not nested: "):
        sumsq.ols("y ~ g", towns).anova(large)
    with pytest.raises(SumsqError, match="without the rows"):
        pickle.loads(pickle.dumps(small)).anova(pickle.loads(pickle.dumps(large)))
