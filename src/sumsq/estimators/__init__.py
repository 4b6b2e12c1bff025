"""The estimators. Each has an `Objective`, and the `Result` that solving it gives."""

# For each estimator's name in a model file, the class of its result. It is imported when a file needs it.
RESULTS = {
    "ols": "sumsq.estimators.ols:LeastSquares",
    "constrained": "sumsq.estimators.constrained:Constrained",
    "deming": "sumsq.estimators.deming:Deming",
    "descent": "sumsq.estimators.descent:Descended",
    "huber": "sumsq.estimators.huber:Huber",
    "instrumented": "sumsq.estimators.instrumented:TwoStage",
    "penalised": "sumsq.estimators.penalised.result:Penalised",
    "quantile": "sumsq.estimators.quantile.result:QuantileResult",
    "segmented": "sumsq.estimators.segmented:Segmented",
    "selected": "sumsq.estimators.selection:Selected",
}
