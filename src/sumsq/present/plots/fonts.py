"""The fonts of a plot: the user's own, at the user's size, and behind it one that has Hangul."""

from functools import cache
from typing import Any

import matplotlib as mpl
import pylopdf_fonts_ko
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text


@cache
def _hangul_family() -> str:
    path = pylopdf_fonts_ko.sans_path()
    font_manager.fontManager.addfont(path)
    return font_manager.FontProperties(fname=path).get_name()


def families() -> list[str]:
    return [*mpl.rcParams["font.family"], "DejaVu Sans", _hangul_family()]


def changed(setting: Any) -> Any:
    """The value of one of matplotlib's settings, if the user has changed it."""
    return None if mpl.rcParams[setting] == mpl.rcParamsDefault[setting] else mpl.rcParams[setting]


def magnification() -> float:
    """The user's font size over matplotlib's usual one."""
    return float(mpl.rcParams["font.size"]) / 10


def font_size(usual: float, setting: str | None = None) -> float:
    """A size in points: `usual`, in proportion to `font.size`, unless the user has changed `setting`."""
    if setting and (chosen := changed(setting)) is not None:
        return font_manager.FontProperties(size=chosen).get_size_in_points()
    return usual * magnification()


def lettering(size: float, setting: str | None = None) -> dict[str, Any]:
    """The options for text that stays text, with no TeX. The arguments are those of `font_size`."""
    return {"family": families(), "size": font_size(size, setting), "parse_math": False, "usetex": False}


class HangulFallback(Artist):
    """Draws nothing, but lends the Hangul font to text that the user adds, before that is measured or drawn.

    Text takes its fonts from matplotlib's settings when it is made, and those belong to the user. This artist
    is measured before any that come later and is drawn first, so it reaches them in time.
    """

    def __init__(self, scope: Artist) -> None:
        super().__init__()
        self.scope = scope
        self.set(zorder=-float("inf"), clip_on=False)

    @classmethod
    def watch(cls, ax: Axes, whole_figure: bool) -> None:
        if not any(isinstance(artist, cls) for artist in ax.artists):
            ax.add_artist(cls(ax.figure if whole_figure else ax))
        # Titles and ticks are measured before any artist.
        ax.tick_params(labelfontfamily=families())
        for text in (child for child in ax.get_children() if isinstance(child, Text)):
            _lend(text)

    def get_tightbbox(self, renderer: Any = None) -> None:
        self.draw(renderer)

    def draw(self, renderer: Any) -> None:
        for text in self.scope.findobj(Text):
            if not text.get_text().isascii():
                _lend(text)


def _lend(text: Text) -> None:
    if _hangul_family() not in text.get_fontfamily():
        text.set_fontfamily([*text.get_fontfamily(), _hangul_family()])
