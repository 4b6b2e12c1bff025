"""Absorbed effects with clustered errors, warm, beside pyfixest."""

import pyfixest
from cases import Case, drawn
from harness import job

import sumsq

M, ROWS = 1_000_000, (2000, 500_000)


def clustered(case, ours, theirs=None):
    return {
        "sumsq": lambda: sumsq.ols(ours, case.frame, cluster="g1").se,
        "pyfixest": lambda: pyfixest.feols(theirs or ours, case.pandas, vcov={"CRV1": "g1"}).se(),
    }


@job(
    "one effect, clustered",
    *(Case(M, 2, levels=(300_000,)), Case(M, 10, levels=(10_000,))),
    drawn(ROWS, (1, 10), ((30, 25_000),), True),
)
def one(case):
    return clustered(case, f"{case.formula} | g1")


@job("a category beside an effect, clustered", Case(M, 2, levels=(5000, 500)))
def beside(case):
    """pyfixest absorbs both, so it has neither the category's coefficients nor their errors to give."""
    return clustered(case, f"{case.formula} + C(g2) | g1", f"{case.formula} | g1 + g2")


@job("a category beside an effect, HC1", Case(M, 2, levels=(5000, 500)))
def beside_robust(case):
    return {
        "sumsq": lambda: sumsq.ols(f"{case.formula} + C(g2) | g1", case.frame, vcov="HC1").se,
        "pyfixest": lambda: pyfixest.feols(f"{case.formula} | g1 + g2", case.pandas, vcov="HC1").se(),
    }


@job("one effect, weighted and clustered", Case(M, 2, levels=(300_000,)))
def weighted(case):
    frame, formula = case.pandas.assign(w=case.rng.uniform(0.5, 2, case.rows)), f"{case.formula} | g1"
    return {
        "sumsq": lambda: sumsq.ols(formula, frame, weights="w", cluster="g1").se,
        "pyfixest": lambda: pyfixest.feols(formula, frame, weights="w", vcov={"CRV1": "g1"}).se(),
    }


@job("two effects, clustered", *(Case(n, 2, levels=(n // 10, 10), text=True) for n in (1000, 20_000)))
def two(case):
    return clustered(case, f"{case.formula} | g1 + g2")


@job(
    "three effects, clustered",
    Case(M, 3, levels=(30_000, 900, 12)),
    drawn(ROWS, (1, 5), ((100, 10_000), (20, 500), (3, 20))),
)
def three(case):
    return clustered(case, f"{case.formula} | g1 + g2 + g3")
