"""Every sentence that a quantile, penalised or constrained fit can say about itself."""

from sumsq.errors import Note

TEMPLATES = {
    "stopped_short": "The solver stopped at its limit of steps, so these coefficients may not be the "
    "minimum. Fit again with fewer terms, or without those that nearly repeat others.",
    "quantile.errors": "The standard errors are Powell's kernel sandwich, which allows uneven variance.",
    "quantile.flat": "Other coefficients may fit just as well: the loss is level next to this minimum.",
    "quantile.ties": "{count:,} of the {n:,} rows lie exactly on the fit. The standard errors assume a "
    "continuous response, so with such ties they may mislead.",
    "quantile.tail": "Fewer than {least} rows are expected beyond this quantile, so its standard errors "
    "are rough or undefined.",
    "penalty.shrunk": "The penalty shrinks the coefficients, so they have no standard errors or p-values.",
    "penalty.zero": "The penalty sets {count:,} of the {terms:,} slopes to zero.",
    "penalty.constant": "The coefficient of {term} is 0, because it does not vary.",
    "penalty.absorbed": "The coefficient of {term} is 0, because it is constant within each {column}.",
    "penalty.chosen": "Alpha has the least error of {count:,} that were tried, by cross-validation in "
    "{folds} folds with seed {seed}.",
    "penalty.least": "The best alpha is the smallest that was tried, so a smaller one may do better.",
    "penalty.greatest": "The best alpha is the largest that was tried, so a larger one may do better.",
    "constraints.binding": "These constraints bind: {constraints}.",
    "constraints.slack": "No constraint binds, so the coefficients are those of plain least squares.",
    "constraints.errors": "The standard errors are classical, and take the constraints as true.",
    "constraints.no_errors": "Under an inequality the coefficients do not follow t, so they have no standard "
    "errors or p-values.",
    "aliased.constrained": "The rows cannot tell {term} from a combination of other terms. Of the "
    "coefficients that meet the constraints and fit best, these keep it nearest to 0.",
}


def note(kind: str, /, **facts: str | int | float) -> Note:
    return Note.of(kind, TEMPLATES[kind], **facts)
