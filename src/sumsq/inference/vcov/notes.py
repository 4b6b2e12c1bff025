"""What is to be said of a covariance that was chosen, with no pass over the rows."""

from collections.abc import Callable, Iterator

from sumsq.columns import Floats
from sumsq.exact import Exact
from sumsq.inference.diagnostics.findings import ALPHA, Doubt, Trouble
from sumsq.inference.distributions import Test
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Covariance
from sumsq.messages import Message, listed
from sumsq.regression.problem import Problem

FEW_CLUSTERS = 20  # below which clustered errors that have not been judged get a note


def on_variances(covariance: Covariance, problem: Problem) -> Iterator[Message]:
    """The terms whose robust variances are undefined, or rest on one cluster."""
    if not isinstance(covariance.meat, Exact):
        return
    for why, columns in covariance.undefined().items():
        if undefined := [problem.names[j] for j in columns if j in problem.reported]:
            yield Message(f"notes.{why}_variance", terms=listed(undefined))
    if covariance.term_df and not covariance.satterthwaite:
        yield Message("notes.earlier_cr2")
    yield from covariance.on_one_cluster(problem)


def on_weak_f(p_of_slopes: Floats, f_test: Callable[[], Test | None]) -> Iterator[Message]:
    """Hotelling's T² spends a degree on each coefficient, and so may miss what one of them shows alone."""
    if (p_of_slopes * len(p_of_slopes) < ALPHA).any() and (test := f_test()):
        count, left = test.df or 0, test.df_residual or 0
        if test.p_value >= ALPHA and left < count:
            yield Message("doubts.weak_f", count=count, left=f"{left:.1f}")


def by_count_of_clusters(covariance: Covariance, scores: Scores) -> tuple[Doubt, ...]:
    """The doubt about few clusters, for a fit whose rows have not been judged."""
    count, problem = min(covariance.clusters, default=FEW_CLUSTERS), scores.problem
    if covariance.kind != "cluster" or count >= FEW_CLUSTERS:
        return ()
    key = "notes.few_clusters" if scores.has_leverage else "notes.few_clusters_alone"
    return (
        Doubt(
            Message(key, count=count, least=FEW_CLUSTERS),
            tuple(problem.names[problem.n_dummies :]),
            Trouble.FEW,
        ),
    )
