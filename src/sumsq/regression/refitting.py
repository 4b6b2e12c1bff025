"""Another formula on the very rows of a fit."""

from dataclasses import replace

from sumsq.formula import Design
from sumsq.formula.binding import bind
from sumsq.formula.design import Roles
from sumsq.passes import Data
from sumsq.passes.statistics import first_pass
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample


def rebound(design: Design, formula: str, roles: Roles | None = None) -> Design:
    """Another formula on a design's columns, with all that has been learned."""
    return bind(formula, design.variables, design.dot, roles or design.roles, design.learned)


def read_for(data: Data, design: Design) -> Data:
    return replace(data, reader=data.reader.also_for(design, data.source))


def resummed(data: Data, design: Design) -> EstimationSample:
    """The sample of a design that needs sums of its own, from one more pass."""
    rows = read_for(data, design)
    return EstimationSample(Problem(first_pass(rows)), rows)


def on_same_sums(sample: EstimationSample, formula: str) -> EstimationSample:
    """The sample of a formula whose every column is among those that were summed."""
    design, data = rebound(sample.problem.design, formula), sample.data
    if design.responses:
        design = design.choosing(sample.problem.design.choice)
    problem = Problem(replace(sample.problem.whole, design=design))
    return EstimationSample(problem, read_for(data, design) if isinstance(data, Data) else data)
