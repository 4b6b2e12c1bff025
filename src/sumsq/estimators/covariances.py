"""A fit under another covariance, with no new first pass: what `with_vcov` does."""

from dataclasses import replace
from functools import partial

from sumsq.estimators.pipeline import check_model
from sumsq.estimators.result import Result
from sumsq.inference.vcov import SPELLINGS, choose
from sumsq.messages import SumsqError, Unavailable, announce
from sumsq.passes import Data
from sumsq.passes.screening import Screening
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.regression.roles import reclustered, retimed
from sumsq.regression.sample import EstimationSample


def with_vcov(result: Result, options: Options) -> Result:
    """Give a fit another covariance.

    Of the options, this takes `vcov`, `lags`, `cluster`, `time` and `panel`.
    """
    if result.scores is None:
        assert isinstance(result.covariance, Unavailable)
        raise SumsqError(result.covariance.why)
    is_retimed = options.time is not None or options.panel is not None
    if (
        options.cluster is None
        and str(options.vcov).upper() in ("CR2", "CR3")
        and result.design.roles.clusters
    ):
        design, data = result.design, result.data  # which need clusters, and so keep the fit's own
    else:
        design, data = reclustered(result.design, result.data, options.cluster)
    if isinstance(data, Unavailable):
        from_sums = options.vcov is None or SPELLINGS.get(str(options.vcov).lower()) in ("classical", "known")
        if is_retimed or options.cluster is not None or not from_sums:
            raise SumsqError.of("fit.needs_residuals", reason=data.why)
    elif is_retimed:
        design, data = retimed(design, data, options.time, options.panel)
    choice = choose(options.vcov, options.lags, design.roles)
    check_model(result.objective, options, design, data.source if isinstance(data, Data) else None, choice)

    statistics = replace(result.problem.whole, design=design)
    if isinstance(data, Data) and isinstance(result.data, Data):
        added = data.reader.labels.keys() - result.data.reader.labels.keys()
        if any(data.source.kind(name) == "category" for name in added):  # whose levels may have twins
            screening = data.total(partial(Screening.of, design, spans={})) or Screening()
            statistics = replace(statistics, screening=statistics.screening + screening)
    problem = Problem(statistics)
    announce(note for note in problem.notes if note.is_warning and note not in result.problem.notes)
    return result.under(choice, EstimationSample(problem, data))
