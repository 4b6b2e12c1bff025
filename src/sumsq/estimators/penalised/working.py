"""What a penalised fit minimises, and why its coefficients are the minimum, in its own numbers."""

from collections.abc import Iterator
from fractions import Fraction

from sumsq.estimators.penalised.shrinkage import Shrinkage
from sumsq.estimators.working import MAX_TABULATED, Sheet, Step, TermTable, root
from sumsq.exact import Exact
from sumsq.messages import Message, listed
from sumsq.regression.problem import residual

PENALTIES = {
    "ridge": "{Σ(sⱼbⱼ)²}/{2}",
    "lasso": "Σ|sⱼbⱼ|",
    "elastic_net": "λ·Σ|sⱼbⱼ| + (1 − λ)·{Σ(sⱼbⱼ)²}/{2}",
}


def worked(shrinkage: Shrinkage, alpha: float, beta: Exact, sheet: Sheet) -> Iterator[Step]:
    if not alpha:
        yield Message("explain.no_penalty")
        return
    problem, slopes, (ratio, standardize) = shrinkage.problem, shrinkage.slopes, shrinkage.penalty
    kind = {0.0: "ridge", 1.0: "lasso"}.get(ratio, "elastic_net")
    count = "n" if problem.design.roles.weights is None else "Σwᵢ"
    variances = (
        shrinkage.net.moments.variances[:-1].fractions() if standardize else [Fraction(1)] * len(slopes)
    )
    spreads = dict(zip(slopes, map(root, variances), strict=True))
    scaled = {j: spread * beta.at(j) for j, spread in spreads.items()}
    share = Fraction(ratio)
    penalty = sheet.figure(
        sum(share * abs(b) + (1 - share) * b * b / 2 for b in map(scaled.__getitem__, shrinkage.penalised))
    )
    loss = sheet.figure(
        sheet.figure(problem.sse(beta)) / sheet.figure(2 * problem.weight) + sheet.figure(alpha) * penalty
    )
    scale = "deviation" if problem.design.centred else "size"
    yield Message(f"explain.{kind}_objective", alpha=f"{alpha:.6g}", ratio=f"{ratio:g}")
    yield Message(f"explain.penalty_{scale if standardize else 'raw'}")
    yield "P", PENALTIES[kind], penalty
    yield "L", f"{{SSE}}/{{2 × {count}}} + α·P", loss.working, loss
    if shrinkage.keep:
        yield Message("explain.unpenalised", terms=listed(shrinkage.keep))
    if not (slopes := shrinkage.penalised):
        return
    # The terms that were kept come first, and then those that came nearest.
    products = (problem.gram[:-1] @ residual(beta))[:, 0].fractions()
    pulls = {j: products[j] / (problem.weight * spread) for j, spread in spreads.items()}
    shown = sorted(slopes, key=lambda j: (not scaled[j], 0 if scaled[j] else -abs(pulls[j])))[:MAX_TABULATED]
    yield Message("explain.penalty_pull")
    yield "gⱼ", "{Σxᵢⱼeᵢ}/{n × sⱼ}" if count == "n" else "{Σwᵢxᵢⱼeᵢ}/{sⱼ × Σwᵢ}"
    yield Message(f"explain.{kind}_balance")
    columns = {"bⱼ": {j: beta.at(j) for j in shown}, "sⱼ": spreads, "sⱼbⱼ": scaled, "gⱼ": pulls}
    noise = root(problem.baseline / problem.weight) / 10**40  # what the solver leaves of a pull of 0
    figures = {
        title: [sheet.figure(values[j], noise=noise * (title == "gⱼ")) for j in shown]
        for title, values in columns.items()
    }
    yield TermTable(shown, figures)
    if len(slopes) > len(shown):
        yield Message("explain.more_rows", count=len(slopes) - len(shown))
