"""Why a model lacks a member that a user asks for: it belongs to another estimator, or to another library."""

from typing import Any

from sumsq.messages import Message, quoted

LEAST_SQUARES = frozenset([
    "se", "t", "p", "conf_int", "vcov", "with_vcov", "test", "estimate", "att", "slopes", "means", "pairs",
    "sigma", "adj_r2", "within_r2", "f", "f_test", "chi2", "chi2_test", "df_residual", "press",
    "log_likelihood", "aic", "bic", "std_coef", "anova", "vif", "diagnostics",
    "predict_interval", "inverse_predict", "detection_limits", "mediation", "lack_of_fit",
])  # fmt: skip

OWNERS = {"steps": "select", **dict.fromkeys(("breaks", "break_table", "segments"), "segmented")}

# The names of statsmodels, scikit-learn, SciPy and R, each with sumsq's.
ELSEWHERE = {
    "params": "coef", "coef_": "coef", "coefficients": "coef", "intercept_": "intercept",
    "bse": "se", "stderr": "se", "tvalues": "t", "pvalues": "p", "pvalue": "p", "rvalue": "r",
    "rsquared": "r2", "r_squared": "r2", "rsquared_adj": "adj_r2", "fvalue": "f", "f_pvalue": "f_test",
    "resid": "residuals", "fittedvalues": "fitted", "nobs": "n", "df_resid": "df_residual", "ssr": "sse",
    "llf": "log_likelihood", "cov_params": "vcov()", "confint": "conf_int()", "t_test": "estimate(…)",
    "get_prediction": "predict_interval(…)", "get_influence": "augment()", "summary2": "summary()",
    "get_robustcov_results": "with_vcov(…)",
}  # fmt: skip


def missing_member(model: Any, name: str) -> Message | None:
    if name in LEAST_SQUARES:
        return Message("fit.not_offered", method=model._result.method, name=quoted(name))
    if name in ("first_stage", "anderson_rubin"):
        return Message("instruments.none", name=quoted(name))
    if owner := OWNERS.get(name):
        return Message("choosing.only_of", name=quoted(name), function=owner)
    if name == "fit":
        return Message("fit.fitted_already")
    if name not in ELSEWHERE:
        return None
    ours = ELSEWHERE[name].partition("(")[0]
    if not hasattr(type(model), ours):
        return missing_member(model, ours)
    return Message("fit.elsewhere", name=quoted(name), ours=ELSEWHERE[name])
