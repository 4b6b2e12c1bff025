"""The frame that every table is. This module imports polars."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from sumsq.api.typed_columns import MICROSECONDS, frame_of
from sumsq.messages import NotOffered, SumsqError, check_language, quoted, speaking
from sumsq.present.tables.captions import About
from sumsq.present.tables.saving import Medium, Printable, check_length
from sumsq.sources.names import distinct

if TYPE_CHECKING:
    from sumsq.inference.delta import Tabulated
    from sumsq.present.tables.layout import TableLayout

# What a user of pandas may ask of a frame, and what does that here.
HABITS = {
    **{f"to_{name}": f"save('table.{ending}')" for name, ending in (("excel", "xlsx"), ("csv", "csv"))},
    **{f"to_{name}": f"{name}()" for name in ("latex", "markdown", "html")},
    "to_string": "text()",
    "sort_values": "sort('estimate')",
    "query": "filter(term='x')",
    "loc": "filter(term='x')",
    "iloc": "row(0, named=True)",
    "values": "to_numpy()",
    "iterrows": "iter_rows(named=True)",
    "assign": "with_columns(…)",
    "T": "transpose(include_header=True)",
    **dict.fromkeys(("round", "index", "set_index", "reset_index", "astype", "apply", "at"), "to_pandas()"),
}
DERIVING = ("filter", "select", "drop", "sort", "head", "tail", "with_columns", "__getitem__")


class Table(Printable, pl.DataFrame):  # type: ignore[misc]
    """A polars frame that shows whole and rounded, with its notes, and that saves for Word, Excel and more.

    The frame itself keeps every digit. To choose, sort or rename its rows and columns gives a Table.
    """

    _about = About()

    @classmethod
    def _of(cls, frame: pl.DataFrame, about: About) -> Self:
        table = cls(frame)
        table._about = about
        return table

    def _stacked(self, tables: Sequence[Self], keys: Mapping[str, Sequence[Any]]) -> "Table":
        """Stack a table like this from each of several fits, after the `keys` that tell the fits apart."""
        if "q" in keys and self._about.kind == "glance":  # which has that column already
            tables = [table.drop("q") for table in tables]  # type: ignore[misc]
        names = distinct([*tables[0].columns, *keys])[tables[0].width :]
        # Dates that would share a column with numbers count days, as they do in the coefficients.
        kinds = {name: {table.schema.get(name) for table in tables} - {None} for name in tables[0].columns}
        mixed = [name for name in kinds if len(kinds[name]) > 1]
        in_days = (pl.selectors.by_name(mixed) & pl.selectors.datetime()).dt.epoch("us") / MICROSECONDS
        parts = (
            table.with_columns(in_days).select(
                *(pl.lit(value).alias(name) for name, value in zip(names, key, strict=True)), pl.all()
            )
            for table, key in zip(tables, zip(*keys.values(), strict=True), strict=True)
        )
        notes = tuple(dict.fromkeys(note for table in tables for note in table._about.notes))
        remarks = tuple(dict.fromkeys(remark for table in tables for remark in table._about.remarks))
        about = self._about._replace(notes=notes, remarks=remarks)
        return Table._of(pl.concat(parts, how="diagonal_relaxed"), about)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table._of, (pl.DataFrame(self), self._about)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on how it was made, and on any rows that are undefined."""
        return tuple(map(str, self._about.footnotes(is_document=False)))

    def rename(self, *given: Any, **options: Any) -> Self:
        """The same table with other names for some columns, which are still rounded as before."""
        frame, earlier = pl.DataFrame(self).rename(*given, **options), dict(self._about.renamed)
        pairs = zip(frame.columns, (earlier.get(name, name) for name in self.columns), strict=True)
        return self._of(
            frame, self._about._replace(renamed=tuple((new, old) for new, old in pairs if new != old))
        )

    def _without_notes(self) -> "Table":
        return Table._of(self, self._about._replace(notes=(), remarks=()))

    def _layout(self, medium: Medium) -> "TableLayout":
        from sumsq.present.tables.frames import layout

        return layout(self, self._about, medium)

    def csv(self) -> str:
        """The table as CSV, under the columns' own names and with every digit."""
        from sumsq.present.tables.delimited import as_csv

        return as_csv(self).removesuffix("\n")

    def save(
        self, path: str | os.PathLike[str], *, title: str | None = None, lang: str | None = None
    ) -> Path:
        """Write the table to a .docx, .xlsx, .tex, .html, .md or .csv file, and return its path.

        `title` goes above it. `lang` is "en" or "ko", by default the language in use. A CSV takes neither.
        """
        check_language(lang)
        with speaking(lang):
            for option, value in {"title": title, "lang": lang}.items():
                if value is not None and Path(path).suffix.lower() == ".csv":
                    raise SumsqError.of("tables.error.not_in_csv", option=option)
            check_length(Path(path), self.height)
            return Printable.save(Table._of(self, self._about._replace(title=str(title or ""))), path)

    if not TYPE_CHECKING:  # or a type checker would take any name for a member

        def __getattr__(self, name: str) -> Any:
            if name in HABITS:
                raise NotOffered.of("tables.error.pandas", name=quoted(name), instead=HABITS[name])
            return (
                getattr(pl.DataFrame(self), name) if name[0] != "_" else object.__getattribute__(self, name)
            )


def _deriving(method: Callable[..., Any]) -> Callable[..., Any]:
    """A method of polars' whose frame is a Table again, about the same thing."""

    @wraps(method)
    def derived(table: Table, *given: Any, **options: Any) -> Any:
        answer = method(table, *given, **options)
        return table._of(answer, table._about) if isinstance(answer, pl.DataFrame) else answer

    return derived


for member in DERIVING:
    setattr(Table, member, _deriving(getattr(pl.DataFrame, member)))


class EstimateTable(Table):
    """A Table with the columns of `tidy`, which also draws itself."""

    _tabulated: "Tabulated | None" = None  # polars makes some derived frames of the same class

    @classmethod
    def of(cls, tabulated: "Tabulated") -> "EstimateTable":
        names = distinct([*tabulated.numbers, *tabulated.keys])[len(tabulated.numbers) :]
        keys = dict(zip(names, tabulated.keys.values(), strict=True))
        about = About(
            tabulated.kind,
            tuple(note for note in tabulated.notes if not note.is_warning),
            tabulated.level,
            tabulated.adjust,
            tuple(name for name in names if name not in ("term", "contrast", "response", "q", "piece")),
            remarks=(*(note for note in tabulated.notes if note.is_warning), *tabulated.doubts),
            statistic=tabulated.statistic,
        )
        dates = dict.fromkeys(("estimate", "conf_low", "conf_high"), tabulated.clock)
        table = cls._of(frame_of({**keys, **tabulated.numbers}, dates), about)
        table._tabulated = tabulated
        return table

    def _stacked(self, tables: Sequence[Self], keys: Mapping[str, Sequence[Any]]) -> "EstimateTable":
        assert self._tabulated
        return self.of(self._tabulated.stacked([part._tabulated for part in tables if part._tabulated], keys))

    def __reduce__(self) -> tuple[Any, ...]:
        return (self.of, (self._tabulated,)) if self._tabulated else super().__reduce__()

    def plot(  # type: ignore[override]
        self,
        *,
        ax: Any = None,
        path: str | os.PathLike[str] | None = None,
        title: str | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
        lang: str | None = None,
    ) -> Any:
        """Draw the estimates with their intervals, and return the matplotlib Axes.

        `ax` is where to draw, and `path` a PNG, SVG or PDF file to write. `lang` is "en" or "ko".
        """
        from sumsq.present.plots.estimates import plot
        from sumsq.present.plots.kinds import Wording

        if self._tabulated is None:
            raise SumsqError.of("inference.derived_plot")
        file = None if path is None else Path(path)
        return plot(self._tabulated, ax, file, Wording(title, xlabel, ylabel), lang)
