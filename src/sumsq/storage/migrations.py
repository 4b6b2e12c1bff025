"""Brings a model file of an earlier format up to the current one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sumsq.columns import ONE, Cell, Label
from sumsq.exact import rounded
from sumsq.exact.codec import Json
from sumsq.exact.limbs import added
from sumsq.messages import Message, Text
from sumsq.passes.level_totals import COUNT, Grouping, LevelTotals
from sumsq.sources.cells.values import labelled
from sumsq.storage import encoding
from sumsq.sums import Keyed, Keys

# Format 1 held these as English: why there are no residuals, and where a row is.
REASONS = {"A saved model": "saved", "The rows were read": "one_pass", "This fit was put": "combined"}
PLACES = {
    "line": r"(?P<file>.*), line (?P<row>\d+)",
    "sheet_row": r"(?P<file>.*), sheet (?P<sheet>'.*'), row (?P<row>\d+)",
    "file_row": r"(?P<file>.*), row (?P<row>\d+)",
    "row": r"row (?P<row>\d+)",
}
TOPICS = ("notes", "notes.warning", "text", "text.warning", "sources", "sources.warning")


def current(saved: Json) -> Json:
    for migration in (_from_version_1, _from_version_2)[saved["version"] - 1 :]:
        saved = migration(saved)
    return saved


def _from_version_2(saved: Json) -> Json:
    """Mark each column with its format, so that it goes on being read as the release that saved it did."""
    design, meanings = saved["design"], saved["tally"]["meanings"]
    roles = filter(None, [*design["clusters"], design.get("panel")])
    columns = dict.fromkeys([*meanings, *(variable["column"] for variable in design["variables"]), *roles])
    earlier = {name: meanings.get(name, {"missing": []}) for name in columns}
    later = {name: {**told, "format": 1 if told.get("format_1") else 2} for name, told in earlier.items()}
    return {**saved, "tally": {**saved["tally"], "meanings": later}}


def _from_version_1(saved: Json) -> Json:
    """Bring format 1 up to format 2."""
    design, statistics, state = saved["design"], saved["tally"], dict(saved["state"])
    weighted = design["weights"] is not None
    columns = [*(variable["column"] for variable in design["variables"]), *filter(None, [design["weights"]])]
    if saved["estimator"] == "ols":
        state |= {"lonely": [], "term_df": []}
    if "fits" in state:
        state["fits"] = [{**fit, "checks": _checks(fit["checks"], weighted)} for fit in state["fits"]]
    if saved["estimator"] == "descent" and weighted:  # its loss was SSE / n
        factor = statistics["n"] / rounded(encoding.sums_from(statistics["sums"])[ONE, ONE])
        state["trail"] = [[step, float(loss) * factor, *point] for step, loss, *point in state["trail"]]
    return {
        **saved,
        "design": {**design, "reference_first": True},
        "state": state,
        "checks": _checks(saved["checks"], weighted),
        "tally": {
            **statistics,
            "effects": _effects(statistics["groups"], statistics["sizes"]),
            "traits": statistics["grains"],
            "notes": list(map(_note, statistics["notes"])),
            "meanings": {name: {"missing": [], "format_1": True} for name in columns},
            "fingerprints": [],
            "singletons": 0,
            "keeps_singletons": False,
        },
    }


def _effects(groups: Json, sizes: Json) -> Json | None:
    """Rewrite the totals of format 1's one effect, which had a total at every level for every column of a
    category.
    """
    if not groups["keys"]:
        return None
    count = len(groups["keys"])
    keys = [{"levels": groups["keys"], "codes": encoding.packed(np.arange(count))}]
    dense, sized = (
        encoding.keyed_from({**totals, "count": count, "keys": keys}) for totals in (groups, sizes)
    )
    categories: dict[tuple[str, ...], list[Cell]] = {}
    for cell, monomial in dense.columns:
        if not monomial:
            categories.setdefault(tuple(dict(cell)), []).append(cell)
    parts = {}
    for factors, cells in categories.items():
        monomials = [monomial for cell, monomial in dense.columns if cell == cells[0]]
        spans = [slice(at * count, (at + 1) * count) for at in range(len(cells))]
        columns = {
            Label((), m): added(
                [(dense[Label(c, m)], s) for c, s in zip(cells, spans, strict=True)], spans[-1].stop
            )
            for m in monomials
        }
        category, level = np.divmod(np.arange(spans[-1].stop), count)
        levels = [labelled(category, [dict(cell)[f] for cell in cells]) for f in factors]
        dense_pairs = Keyed(Keys((dense.keys.columns[0].take(level), *levels), len(level)), columns)
        parts[Grouping(0, factors)] = dense_pairs.take(columns[ONE].nonzero())
    return encoding.level_totals_to(
        LevelTotals(Keyed(dense.keys, {ONE: dense[ONE], COUNT: sized[ONE]}), parts)
    )


def _checks(saved: Json | str, weighted: bool) -> Json:
    if isinstance(saved, str):
        reason = next((key for start, key in REASONS.items() if saved.startswith(start)), "lost")
        return {"unavailable": encoding.message_to(Message(f"notes.rows_{reason}"))}
    return {**saved, "findings": list(map(_note, saved["findings"])), "scaled_mae": weighted}


def _note(saved: Mapping[str, Any]) -> Any:
    """A note as today's key and facts, or as its own words if no sentence of today's takes those facts."""
    name, facts = saved["kind"].removeprefix("read.").replace(".", "_"), dict(saved["facts"])
    if "place" in facts:
        facts["place"] = _place(facts["place"])
    if "places" in facts:
        facts["places"] = tuple(map(_place, facts["places"].split("; ")))
    for topic in TOPICS:
        with suppress(LookupError, ValueError):
            (message := Message(f"{topic}.{name}", **facts)).text("en")
            return encoding.message_to(message)
    return encoding.message_to(Message("common.verbatim", text=saved["text"]))


def _place(text: str) -> Text:
    """Read a place that format 1 held as English."""
    for kind, pattern in PLACES.items():
        if match := re.fullmatch(pattern, text):
            return Message(f"common.place.{kind}", **match.groupdict())
    return text
