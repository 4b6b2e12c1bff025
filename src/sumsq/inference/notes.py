"""Every sentence that a fit can say about itself."""

from sumsq.errors import Note

TEMPLATES = {
    "missing": "{rows} left out for a missing value in {columns}.",
    "weightless": "{rows} left out for a weight of zero.",
    "singletons": "{rows} left out as singletons: no other row has the same {column}.",
    "aliased": "{term} has no estimate: it is aliased, a linear combination of {partners}.",
    "aliased.zero": "{term} has no estimate: it is aliased, because it is zero in every row.",
    "aliased.absorbed": "{term} has no estimate: it is aliased, because it is constant within each {column}.",
    "one_level": "{column} has just one level, {level}, so there is nothing to compare it with.",
    "dates": "{column} counts days since 1970-01-01, so its slope is per day.",
    "durations": "{column} counts days, so its slope is per day.",
    "dates.response": "{column} counts days.",
    "saturated": "There are as many terms as rows, so the fit is perfect and its errors are undefined.",
    "perfect": "The fit is perfect: every residual is zero, so t and p tell nothing.",
    "no_rows": "MAE and the checks of the residuals are unavailable. {reason}",
    "stale": "The standard errors ({kind}) are unavailable: they need the earlier rows. "
    "Fit all the rows again, or update with vcov='classical' (--vcov classical).",
    "negative_variance": "The two-way clustered variance of {terms} came out negative, so it is undefined. "
    "Cluster one way.",
    "outlier": "{place} is a gross outlier: it lies {distance} standard errors from the fit of the others. "
    "Check it for a mistake, or use a median fit (sumsq.quantile, --quantile 0.5), which it cannot pull.",
    "outliers": "{count} rows are gross outliers, {distance} or more standard errors from the fit: {places}. "
    "Check them for mistakes, or use a median fit (sumsq.quantile, --quantile 0.5), which they cannot pull.",
    "uneven": "The variance is uneven (Breusch–Pagan p {p}), so these standard errors may mislead. "
    "Use vcov='HC3' (--vcov HC3), or weights.",
    "curved": "The trend is curved in a way that the model misses (RESET p {p}). "
    "Plot the residuals, and try a square (x^2), a log or an interaction.",
}
# These say that the result differs from what was asked for, so they are also Python warnings.
WARNINGS = ("missing", "weightless", "singletons", "aliased", "one_level")


def note(kind: str, /, **facts: str | int | float) -> Note:
    if "count" in facts:
        facts["rows"] = "1 row was" if facts["count"] == 1 else f"{facts['count']:,} rows were"
    return Note.of(kind, TEMPLATES[kind], **facts)
