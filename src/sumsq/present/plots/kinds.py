"""The kinds of plot, the options of each, and which suit a model. All is checked before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sumsq.estimators.compatibility import Feature, refusal
from sumsq.estimators.result import Result
from sumsq.formula import Design, Term, same_name
from sumsq.inference.distributions import t_critical
from sumsq.messages import (
    Message,
    SumsqError,
    Unavailable,
    check_choice,
    language,
    listed,
    printable,
    quoted,
    suggestion,
)
from sumsq.present.plots.data.curve import categories, is_plain, variables
from sumsq.regression.line import is_line
from sumsq.sources import Source
from sumsq.writing import PLOT, REPORT, check_writable

PANELS = ("residuals", "qq", "scale", "leverage")
SCATTERS = ("trend", "means", "fitted", "added", "diagnostics", *PANELS)  # the kinds that show rows
KINDS = (*SCATTERS, "coefficients", "event", "contour", "bowl", "bowl3d", "loss", "path")
WITHOUT_INTERVALS = (*SCATTERS[2:], "contour", "bowl", "bowl3d", "loss", "path")
SHARED = ("trend", "coefficients", "loss")  # the kinds that several fits can share
BANDS = ("confidence", "prediction", "both", "none")
LOGS = ("x", "y", "both", "none")
INCHES = 1, 50  # the least and the most, for a side of a figure
FORMATS = (".png", ".svg", ".pdf")
MAX_PANELS, MAX_BARS = 12, 60

# The kinds that only some results have, and what those come from.
SPECIAL = {
    **dict.fromkeys(("added", "diagnostics", *PANELS[1:]), Message("plots.models.ols")),
    "loss": Message("plots.models.descent"),
    "path": Message("plots.models.path"),
}
LABELLED_POINTS = 5  # points that get a label


class Wording(NamedTuple):
    """The user's own words for a plot."""

    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None

    def checked(self) -> "Wording":
        for option, text in self._asdict().items():
            if not isinstance(text, str | None):
                raise SumsqError.of("plots.error.words", option=option, value=quoted(str(text)))
        return self


@dataclass(frozen=True)
class PlotOptions:
    """The options of a plot, as `fit.plot` documents them."""

    kind: str | None = None
    residuals: bool = False
    labels: str | None = None
    top: int | None = None
    terms: Sequence[str] | None = None
    level: float = 0.95
    lang: str = field(default_factory=language)
    band: str | bool | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    color: str | None = None
    size: Any = None
    log: str | bool | None = None
    ink: str | None = None  # `color`, once it is known to be a colour and no column
    dated_hue: bool = False  # whether `color` is a column of dates

    @property
    def labelled(self) -> int:
        """How many points get a label."""
        return 0 if self.labels is None else LABELLED_POINTS if self.top is None else self.top

    @property
    def wording(self) -> Wording:
        return Wording(self.title, self.xlabel, self.ylabel)

    @property
    def sized_by(self) -> str | None:
        """`size`, if it is a column for the areas of the dots."""
        return self.size if isinstance(self.size, str) else None

    @property
    def inches(self) -> tuple[float, float] | None:
        """`size`, if it is the figure's."""
        return None if isinstance(self.size, str | None) else (float(self.size[0]), float(self.size[1]))

    def bands(self, usual: str) -> list[str]:
        """The bands that are wanted, which are the `usual` ones unless the user says otherwise."""
        return [kind for kind in BANDS[:2] if (self.band or usual) in (kind, "both")]

    def logs(self, across: bool, up: bool) -> tuple[bool, bool]:
        """Which axes are logarithmic, given those that are unless the user says."""
        return (across, up) if self.log is None else (self.log in ("x", "both"), self.log in ("y", "both"))


def has_trend(design: Design) -> bool:
    """Whether a model is a curve over one variable, for each level of at most one category."""
    return len(variables(design)) == 1 and len(categories(design)) <= 1


def has_means(design: Design) -> bool:
    """Whether a model has one or two categories and nothing else."""
    others = variables(design) or design.text_inputs or design.offsets or design.absorbed
    return 1 <= len(design.factors) <= 2 and not others


def has_surface(design: Design) -> bool:
    """Whether a model has two numbers as its inputs, and nothing else but categories."""
    others = design.text_inputs or design.offsets or design.absorbed or design.shifts
    return list(variables(design).values()) == ["number"] * 2 and not others


def has_bands(result: Result) -> bool:
    """Whether a fit's curve has intervals. A fixed effect leaves its height arbitrary."""
    covariance = result.covariance
    if isinstance(covariance, Unavailable) or result.scores is None or result.design.all_effects:
        return False
    return covariance.is_known and (
        not covariance.satterthwaite or covariance.satterthwaite.has_every_contrast
    )


def bands_of(result: Result, options: PlotOptions, usual: str) -> list[str]:
    """Those of the wanted bands that a fit has. The `usual` one is wanted unless the user says otherwise."""
    if not has_bands(result):
        return []
    lacks_prediction = refusal({Feature.NEW_OBSERVATION, *result.objective.features})
    return [band for band in options.bands(usual) if not (band == "prediction" and lacks_prediction)]


def event_terms(design: Design) -> list[Term]:
    return [term for term in design.terms if term.is_event]


def usual_kind(design: Design, has_rows: bool) -> str:
    """The kind of plot that a model gets by default."""
    if any(call.calls("sunab", "bin") for call in design.binned.values()):
        return "event"
    # The sums know the range of log(x), but not that of x; nor the levels of a column in a condition.
    if has_trend(design) and (has_rows or (is_plain(design) and not design.text_inputs)):
        return "trend"
    return "coefficients" if not has_rows else "means" if has_means(design) else "fitted"


def uses_level(fits: Sequence[Result], options: PlotOptions) -> bool:
    """Whether a plot of a settled kind has any interval."""
    if options.kind in ("trend", "means"):
        return any(bands_of(fit, options, "confidence" if len(fits) == 1 else "none") for fit in fits)
    has_errors = any(not isinstance(fit.covariance, Unavailable) for fit in fits)
    return options.kind not in WITHOUT_INTERVALS and has_errors


def check_intervals(fits: Sequence[Result], options: PlotOptions) -> None:
    """Refuse a band that no fit has, and a level that nothing would show."""
    if set(options.bands("none")) - {band for fit in fits for band in bands_of(fit, options, "none")}:
        raise SumsqError.of("plots.error.no_band")
    if options.level != PlotOptions.level and not uses_level(fits, options):
        raise SumsqError.of("plots.error.level", kind=quoted(str(options.kind)))


def with_columns(options: PlotOptions, source: Source) -> PlotOptions:
    """The options with their columns as the source spells them. A `color` that is none may be a colour."""
    if options.labels is not None:
        options = replace(options, labels=source.column(options.labels))
    if options.sized_by is not None:
        options = replace(options, size=source.column(options.sized_by))
        if source.kind(options.size) not in ("number", "duration"):
            raise SumsqError.of("plots.error.size_column", name=quoted(options.size))
    if options.color is None:
        return options
    if source.find(options.color) is None and _is_colour(options.color):
        return replace(options, color=None, ink=options.color)
    color = source.column(options.color)
    return replace(options, color=color, dated_hue=source.kind(color) == "date")


def _is_colour(name: str) -> bool:
    """One letter or a number is more likely a slip for a column than matplotlib's shorthand."""
    from matplotlib.colors import is_color_like

    return len(name) > 2 and not name[0].isdigit() and is_color_like(name)


def settled(
    options: PlotOptions, design: Design, offered: Sequence[str], no_rows: Unavailable | None
) -> PlotOptions:
    """The options with their kind filled in, if they suit the model. `no_rows` says why it has none."""
    t_critical(options.level, 1)
    kind = usual_kind(design, not no_rows) if options.kind is None else options.kind
    if kind not in KINDS:
        saving = Message("plots.error.give_path") if Path(str(kind)).suffix else suggestion(str(kind), KINDS)
        raise SumsqError.of("plots.error.kind", kind=quoted(str(kind)), remedy=saving)
    if kind in SPECIAL and kind not in offered:
        raise SumsqError.of("plots.error.only_for", kind=quoted(kind), models=SPECIAL[kind])
    kind = "bowl" if kind == "path" and "loss" in offered else kind
    _check_design(kind, design)
    options = checked(kind, options)
    if design.all_effects and options.bands("none"):
        raise SumsqError.of("plots.error.no_band")
    bare = kind == usual_kind(design, False) and not marks_rows(options)
    if no_rows and kind in SCATTERS and not bare:
        raise SumsqError.of("plots.error.kind_needs_rows", kind=quoted(kind), reason=no_rows.why)
    if kind in ("added", "coefficients") and options.terms is None:
        check_count(kind, sum(bool(term.pieces) and not term.is_effect for term in design.terms))
    known = [term.name for term in (*design.terms, *design.whole_terms)]
    for name in map(str, options.terms or ()):
        # The levels of a category, in brackets, are known only once the rows are read.
        if "[" not in name and same_name(name.rstrip("'"), known) is None and name not in known:
            raise SumsqError.of("plots.error.no_term", name=quoted(name), remedy=suggestion(name, known))
    return options


def marks_rows(options: PlotOptions) -> bool:
    """Whether an option is about the points."""
    return options.residuals or (options.labels, options.color, options.sized_by) != (None,) * 3


def settled_for_several(
    options: PlotOptions, designs: Sequence[Design], descents: bool, no_rows: Sequence[Unavailable | None]
) -> PlotOptions:
    """As `settled`, for fits that share a plot. A constant, y ~ 1, may stand among curves."""
    t_critical(options.level, 1)
    curved = [(d, why) for d, why in zip(designs, no_rows, strict=True) if variables(d) or categories(d)]
    curves = bool(curved) and all(usual_kind(design, not why) == "trend" for design, why in curved)
    kind = options.kind or ("trend" if curves else "coefficients")
    if kind not in SHARED:
        raise SumsqError.of("plots.error.shared_kind", kind=quoted(str(kind)), kinds=listed(SHARED))
    if kind == "loss" and not descents:
        raise SumsqError.of("plots.error.only_for", kind=quoted(kind), models=SPECIAL[kind])
    if options.residuals:
        raise SumsqError.of("plots.error.shared_residuals")
    options = checked(kind, options)
    if kind == "trend":
        for design, why in curved or [(designs[0], None)]:
            settled(PlotOptions(kind), design, (), why)
        if marks_rows(options) and all(whys := [why for _, why in curved]) and whys[0]:
            raise SumsqError.of("plots.error.kind_needs_rows", kind=quoted(kind), reason=whys[0].why)
    return options


def check_report(
    options: PlotOptions, design: Design, offered: Sequence[str], no_rows: Unavailable | None
) -> None:
    """Check the options of a report's first plot. The report chooses the terms of the rest itself."""
    first = usual_kind(design, not no_rows)
    settled(replace(options, terms=() if first == "coefficients" else None), design, offered, no_rows)


def _check_design(kind: str, design: Design) -> None:
    """Refuse a kind of plot that a formula does not suit."""
    formula = quoted(design.formula)
    if kind == "trend" and not has_trend(design):
        raise SumsqError.of(
            "plots.error.trend",
            formula=formula,
            variables=len(variables(design)),
            categories=len(categories(design)),
        )
    if kind == "event" and not event_terms(design):
        raise SumsqError.of("time.plot.no_event", formula=formula)
    if kind == "means" and not has_means(design):
        raise SumsqError.of("plots.error.means", formula=formula)
    if kind == "contour" and not has_surface(design):
        raise SumsqError.of("plots.error.contour", formula=formula)
    if kind in ("bowl", "bowl3d") and not is_line(design):
        raise SumsqError.of("plots.error.bowl", formula=formula)
    if kind == "added" and not any(term.pieces for term in design.terms):
        raise SumsqError.of("plots.error.added", formula=formula)


def checked(kind: str, options: PlotOptions) -> PlotOptions:
    """The options of a kind of plot, each in one form, if that kind can use them all."""
    # False turns a band or a log axis off, and True turns it on.
    band = {True: "confidence", False: "none"}[options.band] if type(options.band) is bool else options.band
    log = {True: "both", False: "none"}[options.log] if type(options.log) is bool else options.log
    for name, value, choices in ("band", band, BANDS), ("log", log, LOGS):
        if value is not None:
            check_choice(name, value, choices)
    dotted = tuple(scatter for scatter in SCATTERS if scatter != "qq")
    for name, given, kinds in (
        ("residuals", options.residuals, ("trend", "means", "fitted")),
        ("band", band is not None, ("trend", "means")),
        (f"log={log!r}", log is not None, ("trend",) if log in ("x", "both") else ("trend", "means")),
        ("color", options.color is not None, dotted),
        (f"size={options.size!r}", options.sized_by is not None, dotted),
        ("labels", options.labels is not None, SCATTERS),
        ("terms", options.terms is not None, ("coefficients", "added", "event")),
    ):
        if given and kind not in kinds:
            raise SumsqError.of("plots.error.option", option=name, kind=quoted(kind), kinds=listed(kinds))
    if not isinstance(options.labels, str | None):
        raise SumsqError.of("plots.error.labels")
    if options.top is not None and options.labels is None:
        raise SumsqError.of("fit.top_without_labels")
    if options.top is not None and not (isinstance(options.top, Integral) and 0 <= options.top <= 100):
        raise SumsqError.of("plots.error.top", value=quoted(str(options.top)))
    if not isinstance(options.color, str | None):
        raise SumsqError.of("plots.error.color")
    options.wording.checked()
    if not (isinstance(options.size, str | None) or _are_inches(options.size)):
        raise SumsqError.of(
            "plots.error.size", value=quoted(str(options.size)), least=INCHES[0], most=INCHES[1]
        )
    terms = [options.terms] if isinstance(options.terms, str) else options.terms
    return replace(options, kind=kind, terms=terms, band=band, log=log)


def _are_inches(size: Any) -> bool:
    sides = list(size) if isinstance(size, tuple | list | np.ndarray) else []
    return len(sides) == 2 and all(isinstance(s, Real) and INCHES[0] <= float(s) <= INCHES[1] for s in sides)


def check_count(kind: str, count: int) -> None:
    if count > (most := MAX_PANELS if kind == "added" else MAX_BARS):
        raise SumsqError.of("plots.error.room", kind=quoted(kind), most=most, count=count)


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise SumsqError.of("plots.error.picture_ending", path=printable(str(path)), endings=listed(FORMATS))
    check_writable(path, PLOT)


def check_page(path: Path) -> None:
    """Check a report's path. Its ending is insisted on, so that a slip cannot put a page over a table."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise SumsqError.of("plots.error.report_ending", path=printable(str(path)))
    check_writable(path, REPORT)
