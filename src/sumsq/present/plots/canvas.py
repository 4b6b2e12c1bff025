"""One set of axes, and the text on it. Styles are set on each artist, and never globally."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    ScalarFormatter,
)
from matplotlib.transforms import Bbox

from sumsq.columns import Floats
from sumsq.messages import Catalogue, figure, printable, width
from sumsq.present.numbers import separated, wrapped
from sumsq.present.plots.fonts import HangulFallback, families, font_size, magnification
from sumsq.present.plots.fonts import lettering as lettering
from sumsq.sources.cells.zones import zone_named

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, RED, INK, GREY = "#0072B2", "#D55E00", "#222222", "#666666"
COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^Dv<>P"
DASHES: tuple[Literal["-", "--", "-.", ":"], ...] = ("-", "--", "-.", ":")
LINES: tuple[Any, ...] = (  # one for each colour
    *DASHES,
    (0, (7, 2)),
    (0, (3, 1, 1, 1, 1, 1)),
    (0, (2, 3)),
    (0, (6, 1, 3, 1)),
)
CAPTION = "sumsq-caption"  # a second plot on the same axes replaces the caption, as it does the title
TITLE, LABEL, KEY = (10.5, "axes.titlesize"), (10, "axes.labelsize"), (9, "legend.fontsize")
LEAST_PLAIN_VIEW = 1e-7  # of the values on an axis. In a shorter one, the ticks count from an offset.
LETTER = 0.6  # of the font's size: the width of a wide Latin letter, or of half a Hangul syllable


def plain(text: str, most: int = 200) -> str:
    """A label cut short at `most` columns, and composed, since macOS stores Hangul as loose letters."""
    text = printable(unicodedata.normalize("NFC", text))
    if width(text) <= most:
        return text
    # The ends of a name are what tell it from its neighbours.
    head, tail = (wrapped([part], most // 2 - 1)[0] for part in (text, text[::-1]))
    return f"{head}…{tail[::-1]}"


def from_days(days: Floats | float) -> Any:
    """From days since 1970 to matplotlib's numbers for dates, whichever epoch it has."""
    return days + dates.date2num(np.datetime64("1970-01-01"))  # type: ignore[no-untyped-call]


class RoundLogs(LogLocator):
    """Ticks for a log axis: powers of ten, or the round numbers between them when the view is short."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        if 0 < low < high < 5 * low:
            return MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        self.set_params(subs=(1, 2, 5) if high < 500 * low else (1,), numticks=7)
        return super().tick_values(vmin, vmax)


def _tick(value: float, _: object) -> str:
    return separated(figure(value, 8))


@dataclass
class Canvas:
    """Collects the words around a plot, because their lines can be broken only once its size is known."""

    ax: Axes
    say: Catalogue
    roomy: bool  # whether the figure is ours, and will make room for what stands beside the axes
    title: list[list[str]] = field(default_factory=list)  # for each line, the pieces that stay whole
    across: str = ""
    up: str = ""
    places: Sequence[str] = ()
    below: list[list[str]] = field(default_factory=list)  # the usual title, when the user gives another
    captions: list[str] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(default_factory=list)  # of the ringed points
    keys: list[tuple[str, Sequence[Artist], Sequence[str]]] = field(default_factory=list)  # of the legend

    def __post_init__(self) -> None:
        self.ax.use_sticky_edges = False
        HangulFallback.watch(self.ax, whole_figure=self.roomy)
        if self.roomy:
            self.ax.spines[["top", "right"]].set_visible(False)
        for axis, setting, bins in (
            (self.ax.xaxis, "xtick.labelsize", 6),
            (self.ax.yaxis, "ytick.labelsize", 7),
        ):
            axis.set_tick_params(labelsize=(size := font_size(9, setting)))
            if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                formatter.set_powerlimits((-4, 8))
                axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]))
                axis.get_offset_text().set(size=size, family=families())

    def name(self, title: str, across: str, up: str) -> None:
        """Set the title and the names of the two axes."""
        self.title, self.across, self.up = [title.split()] if title else [], across, up

    def name_fit(self, name: str) -> None:
        """Say above the title which of several fits this panel shows."""
        self.title = [name.split(), *self.title]

    def retitle(self, title: str) -> None:
        """Put the user's title in place of the usual one, which moves below unless none is wanted."""
        self.below = self.title if title else []
        self.title = [line.split() for line in title.splitlines()]

    def as_logs(self, logs: tuple[bool, bool]) -> None:
        """Make either axis logarithmic, with round ticks."""
        for axis, set_scale, log in zip(
            (self.ax.xaxis, self.ax.yaxis), (self.ax.set_xscale, self.ax.set_yscale), logs, strict=True
        ):
            if log:
                set_scale("log")
                axis.set_major_locator(RoundLogs())
                axis.set_major_formatter(FuncFormatter(_tick))
                axis.set_minor_formatter(NullFormatter())

    def name_places(self, names: Sequence[str]) -> None:
        """Name the places 0, 1, … along the horizontal axis. Their text is fitted once the size is known."""
        self.places = names
        self.ax.set_xlim(-0.6, len(names) - 0.4)

    def as_dates(self, axis: Axis, zone: str | None = None) -> None:
        """Show an axis on the clock of a zone, which its name then has too."""
        clock, formats = zone_named(zone), self.say.table("dates")
        locator: Any = dates.AutoDateLocator(tz=clock, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.axis_date(clock)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, clock, **formats))  # type: ignore[no-untyped-call]
        if zone and axis is self.ax.xaxis:
            self.across += f" ({zone})"
        elif zone and axis is self.ax.yaxis:
            self.up += f" ({zone})"

    def legend(self, handles: Sequence[Artist], names: Sequence[str], title: str = "") -> None:
        """Add a section to the legend. Among several, each has its title as a line of its own."""
        self.keys.append((title, handles, names))
        entries: list[tuple[Artist, str, bool]] = []
        for heading, section_handles, section_names in self.keys:
            if heading and len(self.keys) > 1:
                entries.append((Line2D([], [], linestyle=""), heading, True))
            entries += [
                (handle, text, False) for handle, text in zip(section_handles, section_names, strict=True)
            ]
        letters = 66 if len(entries) <= 8 else 24
        texts = [wrapped(plain(name, letters).split(), 24) for _, name, _ in entries]
        columns, style = 1 + (len(entries) - 1) // 20, lettering(*KEY)
        # In a small figure it shrinks, so as to leave the axes their room. Lengths are in ems.
        wide = columns * (4 + LETTER * max(map(width, chain([""], *texts))))
        high = 2 + 1.7 * sum(map(len, texts)) / columns
        across, up = np.multiply(self.ax.figure.bbox.size, 72 / self.ax.figure.dpi)
        style["size"] = min(style["size"], max(min(0.36 * across / wide, 0.85 * up / high), 5))
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        # Names go in afterwards, since matplotlib drops one that starts with an underscore.
        legend = self.ax.legend(
            [handle for handle, _, _ in entries],
            ["-"] * len(entries),
            fontsize=style["size"],
            handlelength=2.6,
            ncols=columns,
            **(place if self.roomy else {"loc": "best"}),
        )
        legend.set_title(plain(title, 22) if len(self.keys) == 1 else "")
        legend.get_title().set(**style)
        for text, lines, (_, _, is_heading) in zip(legend.get_texts(), texts, entries, strict=True):
            text.set(text="\n".join(lines), color=GREY if is_heading else text.get_color(), **style)

    @property
    def is_managed(self) -> bool:
        """Whether a layout engine will make room for the text."""
        root = self.ax.get_figure(root=True)
        return bool(root and root.get_layout_engine())

    @property
    def has_its_room(self) -> bool:
        """Whether layout, which takes as long as drawing, can only leave the axes as large as they are."""
        ax, figure = self.ax, self.ax.figure
        beside = (
            self.keys or self.places or ax.texts or isinstance(ax.yaxis.get_major_locator(), FixedLocator)
        )
        margin = (figure.bbox.width - ax.bbox.width) * 72 / figure.dpi  # in points
        roomy = margin > 100 * magnification() and width(self.up) < 30 and ax.name != "3d"
        return self.is_managed and len(figure.axes) == 1 and roomy and not beside

    def letter_axes(self) -> None:
        """Write the ticks and the names of the axes, broken to the room that they have."""
        box = self.ax.get_window_extent()
        for axis in self.ax.xaxis, self.ax.yaxis:
            if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                low, high = axis.get_view_interval()
                formatter.set_useOffset(bool(abs(high - low) < LEAST_PLAIN_VIEW * max(abs(low), abs(high))))
        self._fit_ticks(box.width * 72 / self.ax.figure.dpi)
        # An offset such as +1.7e9 stands at the right end of the name's line, so a long name goes below it.
        crowded = self.ax.xaxis.get_major_formatter().get_offset() and width(self.across) > 12
        style, pad = lettering(*LABEL), 15 * magnification() if crowded else None
        rows = box.height * 72 / self.ax.figure.dpi / (2.2 * font_size(9, "ytick.labelsize"))
        if isinstance(locator := self.ax.yaxis.get_major_locator(), MaxNLocator) and rows < 7:
            locator.set_params(nbins=max(int(rows), 2))
        self.ax.set_xlabel(self._lines(self.across.split(), box.width, style, 3), labelpad=pad, **style)
        self.ax.set_ylabel(self._lines(self.up.split(), 0.85 * box.height, style, 3), **style)

    def _fit_ticks(self, points: float) -> None:
        """Keep the horizontal axis's ticks apart: fewer numbers, and names that are wrapped or turned."""
        axis, style = self.ax.xaxis, lettering(9, "xtick.labelsize")
        columns = points / (style["size"] * LETTER)
        if self.places:
            room, names = int(columns / len(self.places)) - 1, [plain(name, 40) for name in self.places]
            lines = [wrapped(name.split(), max(room, 2)) for name in names]
            if (
                max(map(width, chain(*map(str.split, names))), default=0) <= room
                and max(map(len, lines)) <= 3
            ):
                self.ax.set_xticks(range(len(names)), list(map("\n".join, lines)), **style)
            else:
                every = math.ceil(2.4 * len(names) / columns)
                style |= {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
                self.ax.set_xticks(
                    range(0, len(names), every), [plain(n, 22) for n in names[::every]], **style
                )
            return
        longest = max((len(text.get_text()) for text in axis.get_majorticklabels()), default=0)
        locator = axis.get_major_locator()
        if isinstance(locator, MaxNLocator) and (room := int(columns / (longest + 2))) < 6:
            locator.set_params(nbins=max(room, 2))
            axis.get_majorticklabels()  # which brings the offset up to date

    def letter_rest(self) -> None:
        """Write the title and the captions, broken to the width of the axes."""
        room, style = self.ax.get_window_extent().width, lettering(*TITLE)
        self.ax.set_title("\n".join(self._lines(line, room, style, 4) for line in self.title), **style)
        for earlier in [text for text in self.ax.texts if text.get_gid() == CAPTION]:
            earlier.remove()
        style = lettering(8)
        if lines := list(filter(None, [*self.below, " ".join(dict.fromkeys(self.captions)).split()])):
            self.ax.annotate(
                "\n".join(self._lines(line, room * 1.1, style, 8) for line in lines),
                (0.5, 0),
                (0, -6),
                xycoords=("axes fraction", self.ax.xaxis.label if self.ax.name != "3d" else "axes fraction"),
                textcoords="offset points",
                ha="center",
                va="top",
                color=GREY,
                annotation_clip=False,
                gid=CAPTION,
                **style,
            )

    def keep_inside(self) -> None:
        """With no layout engine, the axes shrink until their text is within their own share of the figure."""
        ax, spec, figure = self.ax, self.ax.get_subplotspec(), self.ax.figure
        if spec is None or not isinstance(figure, Figure) or not (extent := ax.get_tightbbox()):
            return
        cell, gaps = spec.get_position(figure), spec.get_gridspec().get_subplot_params(figure)
        wide = gaps.wspace * cell.width / len(spec.colspan)
        high = gaps.hspace * cell.height / len(spec.rowspan)
        share = cell.padded(0.42 * wide, 0.42 * high).extents
        outer = [spec.is_first_col(), spec.is_last_row(), spec.is_last_col(), spec.is_first_row()]
        beyond = (
            np.where(outer, [0.01, 0.01, 0.99, 0.99], share)
            - extent.transformed(figure.transFigure.inverted()).extents
        )
        box = Bbox.from_extents(*(ax.get_position().extents + np.clip(beyond, [0, 0, -1, -1], [1, 1, 0, 0])))
        if box.width > cell.width / 3 and box.height > cell.height / 3:
            ax.set_position(box)
            ax.set_in_layout(True)  # which set_position turns off

    def _lines(self, pieces: Sequence[str], pixels: float, style: Mapping[str, Any], most: int) -> str:
        """Some pieces of text, filled into at most `most` lines of a width in pixels."""
        columns = max(int(pixels * 72 / self.ax.figure.dpi / (style["size"] * LETTER)), 12)
        lines = wrapped([plain(piece) for piece in pieces], columns)
        return "\n".join(lines if len(lines) <= most else [*lines[: most - 1], f"{lines[most - 1][:-1]}…"])
