"""The first pass: all that a fit needs to know of its rows, as one value that adds."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from sumsq.additive import Additive, Span, by_key, covering, joined, merged
from sumsq.columns import ONE, Label
from sumsq.exact import Exact
from sumsq.exact.limb_products import cross
from sumsq.exact.limbs import Limbs
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.messages import Message, SumsqError, listed, quoted
from sumsq.passes.data import READING, Data
from sumsq.passes.level_totals import Grouping, LevelTotals
from sumsq.passes.precision import shared_traits
from sumsq.passes.screening import Screening, occurring
from sumsq.sources import Meaning
from sumsq.sources.cells.twins import told_apart
from sumsq.sums import Checksum, Sums, survey, total_of
from sumsq.sums.checksum import of_any_order, short_hashes

# With an effect's number, this names its column of hashes. No name of a user's starts with a space.
HASHED = " effect "


@dataclass(frozen=True)
class KeptRows(Additive):
    """What a model file may tell of the rows that are no singletons, beyond their sums."""

    spans: Mapping[str, Span] = field(default_factory=dict)
    traits: Mapping[str, int] = field(default_factory=dict)
    fingerprints: frozenset[str] = frozenset()

    merge_rules: ClassVar = {
        "spans": by_key(covering),
        "traits": by_key(operator.and_),
        "fingerprints": operator.or_,
    }


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """The exact sums of some rows, with their counts, ranges and levels."""

    design: Design
    sums: Sums
    n: int  # rows used, each as often as its frequency says
    read: int  # rows seen
    incomplete: int  # rows left out for a missing value
    weightless: int  # and for a weight of zero
    gaps: int  # the positions of the rows left out, added up: it tells two fits' rows apart
    missing: Mapping[str, int]  # cells, by column
    spans: Mapping[str, tuple[float, float]]  # the least and greatest value of each variable
    traits: Mapping[str, int]  # that tell each variable's precision
    levels: Mapping[str, tuple[str, ...]]  # of each category, as they occur
    declared: Mapping[str, tuple[str, ...]]  # the user's own order of levels, where there is one
    log_weights: Fraction  # Σ log w, for the likelihood
    level_totals: LevelTotals  # for any fixed effects
    notes: tuple[Message, ...]  # on how the data was read
    meanings: Mapping[str, Meaning]  # of the columns' cells
    checksum: Checksum = field(default_factory=Checksum)  # for later passes; it is not saved
    screening: Screening = field(default_factory=Screening)  # for warnings; nor is this
    parts: Mapping[str | int, Sums] = field(
        default_factory=dict
    )  # the `fingerprint_sums` of each file or table
    fingerprints: frozenset[str] = frozenset()  # of the files and tables that earlier calls read
    kept: KeptRows | None = None  # as an update has noted it, while it had the rows
    singletons: int = 0  # rows that have been taken out, each alone at a level of a fixed effect
    keeps_singletons: bool = False  # whether the user has asked for those to be saved
    excluded: int = 0  # rows left out because the subset's condition is false

    def __post_init__(self) -> None:
        if self.n >= 2**63:
            raise SumsqError.of("fit.too_frequent")

    @property
    def left_out(self) -> int:
        """The rows that were read, but never summed."""
        return self.incomplete + self.weightless + self.excluded

    @property
    def levels_in_sums(self) -> dict[str, Sequence[str]]:
        """Those of the categories and of the fixed effects."""
        keys = zip(self.design.effect_columns, self.level_totals.cells.keys.columns, strict=False)
        return {**self.levels, **{name: column.levels for name, column in keys}}

    @cached_property
    def spellings(self) -> dict[str, Sequence[str]]:
        """The levels that later rows must match: those in the sums, or else those of conditions."""
        named, seen = self.design.named_levels, self.screening.levels
        compared = {name: told_apart(named.get(name, ()), seen.get(name) or ()) for name in (*named, *seen)}
        return {**compared, **self.levels_in_sums}

    def with_notes(self, notes: tuple[Message, ...]) -> "SufficientStatistics":
        return replace(self, notes=notes)

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        levels = merged(self.levels, other.levels, joined)
        self.design.joint.check_width({name: len(its_levels) for name, its_levels in levels.items()})
        spans = merged(self.spans, other.spans, covering)
        if self.n and other.n:  # a model of format 1 does not know the variables inside its functions
            spans = {name: span for name, span in spans.items() if name in self.spans and name in other.spans}
        meanings = dict(self.meanings)
        for column, later in other.meanings.items():
            meanings[column] = meanings[column].joined(later, column) if column in meanings else later
        return SufficientStatistics(
            design=self.design,
            sums=self.sums + other.sums,
            n=self.n + other.n,
            read=self.read + other.read,
            incomplete=self.incomplete + other.incomplete,
            weightless=self.weightless + other.weightless,
            excluded=self.excluded + other.excluded,
            gaps=self.gaps + other.gaps + self.read * other.left_out,
            missing=Counter(self.missing) + Counter(other.missing),
            spans=spans,
            traits={
                name: t for name, t in merged(self.traits, other.traits, int.__and__).items() if name in spans
            },
            levels=levels,
            declared=merged(self.declared, other.declared, joined),
            log_weights=self.log_weights + other.log_weights,
            level_totals=(self.level_totals + other.level_totals).checked(self.design),
            notes=joined(self.notes, other.notes),
            meanings=meanings,
            checksum=self.checksum + other.checksum,
            screening=self.screening + other.screening,
            parts=merged(self.parts, other.parts, Sums.__add__),
            fingerprints=self.fingerprints | other.fingerprints,
            singletons=self.singletons + other.singletons,
            keeps_singletons=self.keeps_singletons or other.keeps_singletons,
        )


def statistics_of(data: Data) -> SufficientStatistics | None:
    """Read the rows once. Returns None if there was not even a batch."""
    return data.total(partial(of_batch, data.design), cells=READING, unchecked=True)


def first_pass(data: Data) -> SufficientStatistics:
    """The statistics of the rows to fit. Having no usable one is an error."""
    statistics = statistics_of(data)
    if statistics is None or not statistics.n:
        raise no_rows(statistics, data)
    return statistics


def no_rows(statistics: SufficientStatistics | None, data: Data) -> SumsqError:
    """Make the error that says why there is nothing to fit."""
    source = data.source.name
    if statistics is None or not statistics.read:
        return SumsqError.of("fit.no_rows", source=source)
    if statistics.excluded:
        subset, others = quoted(data.design.roles.subset or "", 200), statistics.read - statistics.excluded
        unusable = [Message("formula.rest_unusable", count=others)] if others else []
        causes = (
            *(n for n in statistics.notes if n.is_warning),
            *statistics.screening.absent_levels(data.design, statistics.notes),
        )
        error = Message(
            "formula.empty_subset",
            source=source,
            subset=subset,
            count=statistics.excluded,
            rest=tuple(unusable),
        )
        return SumsqError.of("common.sentences", sentences=(error, *causes))
    why = "incomplete" if not statistics.weightless else "weightless" if not statistics.incomplete else "both"
    return SumsqError.of(f"fit.no_rows_{why}", source=source, columns=listed(sorted(statistics.missing)))


def of_batch(design: Design, frame: ModelFrame) -> SufficientStatistics:
    """Work out the statistics of one batch."""
    rows, batch, roles = frame.rows, frame.batch, design.roles
    levels = {name: occurring(rows.factors[name]) for name in design.joint.factors}
    if levels:
        design.joint.check_width({name: len(its_levels) for name, its_levels in levels.items()})
    sums, spans, checksum = survey(rows, design.families, design.weight, len(design.lone_responses))
    log_weights, level_totals = Fraction(0), LevelTotals.of(design, rows)
    if roles.weights is not None:
        logs = np.log(rows.variables[spelled(roles.weights)].rounded())
        log_weights = total_of(rows.with_columns({" log": logs}), (" log",), design.frequency)
    return SufficientStatistics(
        design=design,
        sums=sums,
        n=int(total_of(rows, design.frequency)) if design.frequency else rows.n,
        read=batch.n,
        incomplete=batch.n - rows.n - frame.weightless - frame.excluded,
        excluded=frame.excluded,
        weightless=frame.weightless,
        gaps=frame.gaps,
        missing=frame.missing,
        spans=spans,
        traits=shared_traits(rows),
        levels=levels,
        declared={
            name: tuple(rows.factors[name].levels)
            for name in design.joint.factors
            if rows.factors[name].declared
        },
        log_weights=log_weights,
        level_totals=level_totals,
        notes=batch.notes,
        meanings=frame.meanings,
        checksum=replace(checksum, any_order=of_any_order(rows, checksum.columns))
        if batch.may_move
        else checksum,
        screening=Screening.of(design, frame, spans),
        parts={batch.part: fingerprint_sums(design, sums, level_totals)} if batch.part and rows.n else {},
    )


def fingerprint_sums(design: Design, sums: Sums, level_totals: LevelTotals) -> Sums:
    """The sums from which the rows' fingerprint is made, by which a model knows rows that it has had.

    They are those of the constant and of the response with every column. Each fixed effect counts as one more
    column, which holds a hash of its levels.
    """
    left = tuple({ONE: None, **dict.fromkeys(Label((), monomial) for monomial in design.outcomes[0])})
    blocks, right = [sums.block(left, sums.right)], list(sums.right)
    for effect in range(len(design.absorbed) if level_totals.cells else 0):
        totals = level_totals.parts[Grouping(effect)]
        hashes = Limbs.of(short_hashes(totals.keys.columns)[None], 0)
        blocks.append(cross([totals[label] for label in left], [hashes]))
        right.append(Label((), (f"{HASHED}{effect}",)))
    return Sums(left, tuple(right), Exact.hstack(*blocks) if blocks[1:] else blocks[0])
