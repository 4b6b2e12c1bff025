"""Gradient descent, described as it was run."""

from collections.abc import Iterator

from sumsq.estimators.result import Descent, Result
from sumsq.exact import rounded
from sumsq.messages import Catalogue
from sumsq.present.explain.document import Block, Chain, Heading, prose
from sumsq.present.numbers import figure

NEGLIGIBLE = 1e-12  # a momentum that is only the rounding of a round bowl's curvatures


def as_run(say: Catalogue, result: Result, descent: Descent) -> Iterator[Block]:
    """The steps that describe one run: its scaling, its rule of update, and where it ended."""
    rate, settings = figure(descent.learning_rate), descent.settings
    yield Heading(say("descent"))
    if settings is None:
        yield prose(say, "descent_unrecorded", rate=rate)
    else:
        scaled = "descent_standardised" if result.design.intercept else "descent_scaled"
        yield prose(say, scaled if settings.standardize else "descent_raw")
        if settings.momentum > NEGLIGIBLE:
            yield prose(say, "descent_momentum", rate=rate, momentum=figure(settings.momentum))
            yield Chain("u", "θ(t) + μ·(θ(t) − θ(t − 1))")
            yield Chain("θ(t + 1)", "u − η·∇MSE(u)")
        else:
            yield prose(say, "descent_plain", rate=rate)
            yield Chain("θ(t + 1)", "θ(t) − η·∇MSE(θ(t))")
    first, last = (figure(descent.trail.losses[i]) for i in (0, -1))
    key = "descent_losses" if result.design.roles.weights is None else "descent_losses_weighted"
    yield prose(say, key, first=first, last=last, steps=descent.steps)
    yield prose(
        say, "descent_arrived" if result.converged else "descent_short", sse=figure(rounded(result.sse))
    )
