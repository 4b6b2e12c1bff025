"""The one table of what combines. Any two features go together, unless a row of `REFUSED` has both.

The manual has the same table, and a test holds the two together.
"""

from collections.abc import Collection, Iterator
from enum import Enum
from typing import NamedTuple

from sumsq.formula import Design
from sumsq.inference.vcov import KINDS
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import SumsqError
from sumsq.messages.message import Fact


class Feature(Enum):
    """Something that a fit may have or be asked for. Its value is its name in the manual."""

    INSTRUMENTS = "instruments"
    CONSTRAINTS = "`subject_to`"
    INEQUALITIES = "an inequality"
    PENALTY = "a penalty"
    CHOSEN_PENALTY = "a penalty with no one `alpha`"
    QUANTILE = "`quantile`"
    HUBER = "`huber`"
    DESCENT = "`gradient_descent`"
    SELECTION = "`select`"
    DEMING = "`deming`"
    YORK = "`sigma_x` and `sigma_y`"
    SEGMENTED = "`segmented`"
    WINDOWS = "`rolling`"
    HELD_GROUPS = "groups that hold their rows"

    EFFECTS = "fixed effects"
    RESPONSES = "`cbind`"
    LAGS = "`lag`, `lead` and `diff`"
    LEARNED = "terms that learn from the rows"
    COHORTS = "`sunab`"
    WEIGHTS = "`weights`"
    SIGMA = "`sigma`"
    FREQ = "`freq`"
    ONE_PASS = "`one_pass`"
    ON_WORKERS = "rows on a Dask cluster"

    CLASSICAL = '`vcov="classical"`'
    ROBUST = "robust or clustered errors"
    LEVERAGE = "HC2, HC3, CR2 and CR3"
    HAC = "HAC"
    SEVERAL_WAYS = "several ways of clustering"

    UPDATE = "`update` and `merge`"
    BOOTSTRAP = "`bootstrap`"
    CROSS_VALIDATION = "`cross_validate`"
    NEW_OBSERVATION = "intervals for new observations"
    BY_TERM = "`anova`, `vif`, `std_coef`, `slopes`, `means`, `pairs` and `mediation`"


class Refusal(NamedTuple):
    """Each of some features with each of some others, and the key of the message that says why not."""

    features: tuple[Feature, ...]
    others: tuple[Feature, ...]
    why: str


F = Feature
OTHER_LOSSES = F.QUANTILE, F.HUBER
REFUSED = (
    Refusal((F.INSTRUMENTS,), (F.CONSTRAINTS, F.PENALTY, *OTHER_LOSSES, F.DESCENT), "combining.instruments"),
    Refusal((F.INSTRUMENTS, F.COHORTS), (F.SELECTION, F.SEGMENTED), "combining.search"),
    Refusal((F.RESPONSES,), (F.SELECTION, F.SEGMENTED, F.YORK), "combining.own_formula"),
    Refusal((F.DEMING,), (F.WEIGHTS, F.SIGMA, F.CLASSICAL, F.ROBUST, F.NEW_OBSERVATION), "combining.deming"),
    Refusal((F.YORK,), (F.SIGMA, F.CLASSICAL, F.ROBUST, F.NEW_OBSERVATION), "combining.deming"),
    Refusal((F.YORK, F.SEGMENTED), (F.ONE_PASS, F.UPDATE, F.BOOTSTRAP), "combining.rows_again"),
    Refusal((F.PENALTY,), (F.CLASSICAL, F.ROBUST), "combining.penalty_errors"),
    Refusal((F.DESCENT,), (F.CLASSICAL, F.ROBUST), "combining.descent_errors"),
    Refusal((F.INEQUALITIES,), (F.CLASSICAL, F.ROBUST), "combining.inequality_errors"),
    Refusal((F.QUANTILE,), (F.CLASSICAL,), "combining.quantile_classical"),
    Refusal((F.LEVERAGE,), (F.INSTRUMENTS, *OTHER_LOSSES), "combining.leverage"),
    Refusal((F.LEVERAGE,), (F.SEVERAL_WAYS,), "combining.one_way"),
    Refusal((F.SIGMA,), (F.WEIGHTS,), "combining.sigma_errors"),
    Refusal((F.SIGMA,), (F.INSTRUMENTS, F.PENALTY, *OTHER_LOSSES, F.DESCENT), "combining.sigma_estimator"),
    Refusal((F.HAC,), (F.FREQ,), "combining.hac_freq"),
    Refusal((F.CHOSEN_PENALTY,), (F.EFFECTS,), "combining.validation_effects"),
    Refusal((F.COHORTS,), (F.PENALTY, F.DESCENT, F.BY_TERM), "combining.cohorts"),
    Refusal((F.NEW_OBSERVATION,), OTHER_LOSSES, "combining.new_observation"),
    Refusal((F.UPDATE,), OTHER_LOSSES, "combining.update_loss"),
    Refusal((F.UPDATE,), (F.LAGS,), "combining.update_lags"),
    Refusal((F.ONE_PASS,), (F.ROBUST,), "combining.one_pass_robust"),
    Refusal((F.ONE_PASS,), (F.HUBER,), "combining.one_pass_huber"),
    Refusal((F.ONE_PASS,), (F.LAGS,), "combining.one_pass_lags"),
    Refusal((F.ONE_PASS,), (F.LEARNED,), "combining.one_pass_learned"),
    Refusal(
        (F.ON_WORKERS,),
        (
            F.LAGS,
            F.HAC,
            F.QUANTILE,
            F.CHOSEN_PENALTY,
            F.CROSS_VALIDATION,
            F.YORK,
            F.SEGMENTED,
            F.WINDOWS,
            F.HELD_GROUPS,
        ),
        "dask.in_turn",
    ),
)


def refusal(features: Collection[Feature]) -> str | None:
    """The key of the message that says why some features do not combine. None if they do."""
    for first, others, why in REFUSED:
        if any(feature in features for feature in first) and any(feature in features for feature in others):
            return why
    return None


def check_together(features: Collection[Feature], **facts: Fact) -> None:
    """Refuse features that do not combine. `facts` fill any blanks in the reason."""
    if why := refusal(features):
        raise SumsqError.of(why, **facts)


def features_of(design: Design, choice: Choice) -> Iterator[Feature]:
    """The features of a bound formula and of the covariance that was chosen for it."""
    kind = KINDS[choice.kind]
    has = {
        F.INSTRUMENTS: design.endogenous,
        F.EFFECTS: design.absorbed,
        F.RESPONSES: design.responses,
        F.LAGS: design.shifts,
        F.LEARNED: design.unlearned,
        F.COHORTS: design.cohorts,
        F.FREQ: design.frequency,
        F.ROBUST: choice.needs_rows,
        F.LEVERAGE: kind.uses_leverage,
        F.HAC: kind.in_order,
        F.SEVERAL_WAYS: len(design.roles.clusters) > 1,
    }
    return (feature for feature, holds in has.items() if holds)
