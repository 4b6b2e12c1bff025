"""The colour, the marker and the area of each dot, and the keys that explain them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from sumsq.additive import Span
from sumsq.columns import Floats, Mask
from sumsq.messages import figure
from sumsq.present.numbers import resolving
from sumsq.present.plots.canvas import BLUE, COLOURS, GREY, MARKERS, Canvas, from_days, lettering, plain
from sumsq.present.plots.data.scatter import Points, Texts
from sumsq.present.plots.fonts import families, font_size
from sumsq.present.plots.kinds import PlotOptions

PALE = "#B0B0B0"  # for the rows that have no colour of their own
MAX_NAMED = 14  # values that get a colour and a marker, since the eye tells no more apart
MAX_AREA_RATIO = 5  # a weighted dot's area, over the lightest's
SMALLEST, LARGEST = 0.4, 7  # the areas that a column of sizes gives, over the usual one

Style = tuple[str, str]  # a colour and a marker


def level_styles(levels: Sequence[str]) -> dict[str, Style]:
    """A colour and a marker for each level."""
    hues = len(COLOURS) - (len(levels) != len(COLOURS))  # the last is grey, and is used only at need
    return {level: (COLOURS[i % hues], MARKERS[i % len(MARKERS)]) for i, level in enumerate(levels)}


def swatch(style: Style, **more: Any) -> Line2D:
    """A legend's picture of a dot."""
    more = {"linestyle": "", "markersize": 5, **more}
    return Line2D([], [], color=style[0], marker=style[1], **more)


def colour_bar(canvas: Canvas, shades: ScalarMappable, name: str, **options: Any) -> Colorbar:
    """A scale of colours beside the axes, below any legend."""
    height = 0.4 if canvas.keys and canvas.roomy else 1.0
    bar = canvas.ax.figure.colorbar(shades, canvas.ax.inset_axes((1.03, 0, 0.03, height)), **options)
    bar.set_label(plain(name, int(60 * height)), **lettering(8))
    bar.ax.tick_params(labelsize=font_size(8), labelfontfamily=families())
    bar.ax.yaxis.get_offset_text().set(size=font_size(8), ha="left")
    return bar


@dataclass
class Palette:
    """Made once from all the dots, so that a row looks the same in every panel."""

    options: PlotOptions
    among: Points
    levels: Mapping[str, Style] = field(default_factory=dict)  # the styles, if the model's category sets them
    colour: str = BLUE
    weighted: bool = True  # whether weights set the areas

    def __post_init__(self) -> None:
        hues = self.among.hue
        self.colour = self.options.ink or self.colour
        self.shades: ScalarMappable | None = None
        self.styles = {} if self.options.ink else self.levels
        if self.options.color is None:
            return
        if hues.dtype == object:
            values = sorted(value for value, _ in Counter(filter(None, hues)).most_common(MAX_NAMED))
        elif len(distinct := np.unique(hues[~np.isnan(hues)])) < len(COLOURS) and not self.options.dated_hue:
            values = list(self._names(distinct))
        else:
            values, ends = (
                [],
                distinct[[0, -1]] + from_days(0.0) * self.options.dated_hue if len(distinct) else (),
            )
            self.shades = ScalarMappable(Normalize(*ends), "viridis")
        self.styles = level_styles(values)

    @staticmethod
    def _names(hues: Texts | Floats) -> Texts:
        if hues.dtype == object:
            return hues
        return np.array(["" if np.isnan(value) else figure(value, 15) for value in hues.tolist()], object)

    def groups(self, points: Points) -> Iterator[tuple[Mask, Any, str]]:
        """The rows of each style, with their colour or colours and their marker."""
        rest, coloured = np.ones(len(points.x), bool), self.options.color is not None
        if self.shades:
            rest = np.isnan(points.hue)
            hues = points.hue[~rest] + from_days(0.0) * self.options.dated_hue
            yield ~rest, self.shades.to_rgba(hues), "o"
        names = self._names(points.hue) if coloured and self.styles else points.level
        for name, style in self.styles.items():
            rest &= ~(in_style := names == name)
            yield in_style, *style
        if rest.any() or not (coloured or self.styles):
            yield rest, PALE if coloured else self.colour, "o"

    def areas(self, points: Points) -> Floats:
        """The area of each dot, in square points."""
        if self.options.sized_by is not None:
            return self._sized(points.size)
        all_log_weights = np.log(self.among.weight if self.weighted else 1) + np.log(self.among.freq)
        if not (len(all_log_weights) and (spread := np.ptp(all_log_weights))):
            return np.full(len(points.x), self._usual)
        # Areas follow the weights while those are alike, and a root of them that keeps every dot plain.
        log_weights = np.log(points.weight if self.weighted else 1) + np.log(points.freq)
        power = min(1, np.log(MAX_AREA_RATIO) / spread)
        return np.asarray(self._usual * np.exp(power * (log_weights - all_log_weights.min() - spread * 0.4)))

    @property
    def _usual(self) -> float:
        """The area of an ordinary dot, which is smaller among many."""
        count = len(self.among.x)
        return 26 if count <= 100 else 14 if count <= 1000 else 6

    @property
    def _sizes(self) -> Span:
        known = self.among.size[~np.isnan(self.among.size)]
        return (known.min(), known.max()) if len(known) else (0, 0)

    def _sized(self, values: Floats) -> Floats:
        """The areas for some values of the column of sizes."""
        low, high = self._sizes
        shares = np.nan_to_num((values - low) / (high - low)) if low < high else np.full(len(values), 0.1)
        return self._usual * (SMALLEST + (LARGEST - SMALLEST) * shares)

    def explain(self, canvas: Canvas) -> None:
        """Add the keys of the colours and the sizes."""
        color, size, among = self.options.color, self.options.sized_by, self.among
        if color is not None:
            names, handles = list(self.styles), list(map(swatch, self.styles.values()))
            rest = set(self._names(among.hue[np.isnan(among.hue)] if self.shades else among.hue)) - set(names)
            if rest:
                others = len(rest - {""})
                names.append(canvas.say("other_values", count=others) if others else canvas.say("missing"))
                handles.append(swatch((PALE, "o")))
            if names:
                canvas.legend(handles, names, color)
        if size is not None:
            low, high = self._sizes
            values = np.unique([low, low / 2 + high / 2, high])
            canvas.legend(
                [swatch((GREY, "o"), markersize=area**0.5, mew=0) for area in self._sized(values)],
                [figure(value, resolving(value, high - low, 3)) for value in values.tolist()],
                size,
            )
            if unknown := int(np.isnan(among.size).sum()):
                canvas.captions.append(canvas.say("no_size", count=unknown, column=size))
        elif len(among.x) and np.ptp(self.areas(among)):
            canvas.captions.append(canvas.say("areas"))
        if self.shades:
            bar = colour_bar(canvas, self.shades, str(color))
            if self.options.dated_hue:
                canvas.as_dates(bar.ax.yaxis)
