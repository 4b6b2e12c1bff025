"""The parts that every model has as JSON values, and back: its design, its statistics and its checks."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sumsq.columns import Ints, Label, Labels
from sumsq.exact import Exact
from sumsq.exact.codec import Json, exact_from, exact_to, float_to, texts, typed
from sumsq.exact.limbs import Limbs
from sumsq.formula import Design, Roles, Variable, bind
from sumsq.formula.steps import step_from
from sumsq.inference.diagnostics.findings import Checks, Doubt, Trouble
from sumsq.inference.distributions import Test
from sumsq.messages import Message, SumsqError, Unavailable
from sumsq.passes import SufficientStatistics
from sumsq.passes.level_totals import Grouping, LevelTotals
from sumsq.passes.screening import Screening
from sumsq.sources import Meaning
from sumsq.sources.batch import ROW
from sumsq.sources.cells.zones import zone_named
from sumsq.sums import Keyed, Keys, Sums

COUNTS = ("n", "read", "incomplete", "weightless", "gaps", "singletons")


def label_to(label: Label) -> Json:
    return {"levels": dict(label.cell), "product": list(label.monomial)}


def label_from(saved: Json) -> Label:
    return Label(
        tuple(sorted((f, typed(str, level)) for f, level in saved["levels"].items())), texts(saved["product"])
    )


def sums_to(sums: Sums) -> Json:
    """The upper triangle of symmetric sums, row by row."""
    labels = sorted(sums.left)
    upper = sums.block(labels, labels)[np.triu_indices(len(labels))]
    return {"columns": list(map(label_to, labels)), "upper": exact_to(upper)}


def sums_from(saved: Json) -> Sums:
    labels, upper = tuple(map(label_from, saved["columns"])), exact_from(saved["upper"])
    if upper.shape != (len(labels) * (len(labels) + 1) // 2,):
        raise SumsqError.of("storage.invalid", part="sums")
    values, places = np.zeros((len(labels), len(labels)), dtype=object), np.triu_indices(len(labels))
    values[places] = values.T[places] = upper.numerators
    return Sums(labels, labels, Exact(values, upper.denominator))


def packed(values: Ints) -> str:
    """Encode integers of 32 bits as compressed base64."""
    return base64.b64encode(zlib.compress(values.astype("<i4").tobytes(), 1)).decode()


def unpacked(text: str, *shape: int) -> Ints:
    """Decode what `packed` wrote. No more is decompressed than the shape has room for."""
    data = zlib.decompressobj().decompress(base64.b64decode(text), 4 * math.prod(shape) + 1)
    return np.frombuffer(data, "<i4").reshape(shape).astype(np.int64)


def keyed_to(keyed: Keyed) -> Json:
    def column(label: Label) -> Json:
        limbs, lowest = (trimmed := keyed[label].trimmed()).limbs, trimmed.lowest
        return {**label_to(label), "lowest": lowest, "depth": len(limbs), "digits": packed(limbs)}

    levels = [{"levels": list(column.levels), "codes": packed(column.codes)} for column in keyed.keys.columns]
    return {"count": len(keyed), "keys": levels, "columns": list(map(column, sorted(keyed.columns)))}


def keyed_from(saved: Json) -> Keyed:
    count = typed(int, saved["count"])
    columns = tuple(
        Labels(unpacked(saved_key["codes"], count), texts(saved_key["levels"])) for saved_key in saved["keys"]
    )
    if any(not 0 <= column.codes.min() <= column.codes.max() < len(column.levels) for column in columns):
        raise SumsqError.of("storage.invalid", part="effects")

    def column(saved_column: Json) -> Limbs:
        depth, lowest = typed(int, saved_column["depth"]), typed(int, saved_column["lowest"])
        if not (0 < depth < 10**5 and abs(lowest) < 10**5):
            raise SumsqError.of("storage.invalid", part="totals")
        return Limbs(unpacked(saved_column["digits"], depth, count), lowest)

    return Keyed(
        Keys(columns, count),
        {label_from(saved_column): column(saved_column) for saved_column in saved["columns"]},
    )


def level_totals_to(totals: LevelTotals) -> Json | None:
    if not totals.cells:
        return None
    totals = totals.sorted()
    parts = [
        {"effect": effect, "factors": list(factors), **keyed_to(totals.parts[Grouping(effect, factors)])}
        for effect, factors in sorted(totals.parts)
    ]
    return {"cells": keyed_to(totals.cells), "totals": parts}


def level_totals_from(design: Design, saved: Json) -> LevelTotals:
    parts = {
        Grouping(typed(int, part["effect"]), texts(part["factors"])): keyed_from(part)
        for part in saved["totals"]
    }
    for (effect, factors), totals in parts.items():
        if len(totals.keys.columns) != len(design.absorbed[effect]) + len(factors):
            raise SumsqError.of("storage.invalid", part="effects")
    return LevelTotals(keyed_from(saved["cells"]), parts)


def message_to(fact: Any) -> Any:
    """A message as its key and its facts, some of which may be messages in turn."""
    if isinstance(fact, Message):
        return {"key": fact.key, "facts": {name: message_to(inner) for name, inner in fact.facts.items()}}
    return list(map(message_to, fact)) if isinstance(fact, tuple) else fact


def message_from(saved: Any) -> Any:
    if isinstance(saved, dict):
        return Message(saved["key"], **{name: message_from(inner) for name, inner in saved["facts"].items()})
    return tuple(map(message_from, saved)) if isinstance(saved, list) else saved


def unlabelled(fact: Any) -> Any:
    """A message that names rows by their numbers, since their labels may be people's names."""
    if isinstance(fact, Message):
        if "position" in fact.facts:
            return ROW.with_facts(row=fact.facts["position"])
        return Message(fact.key, **{name: unlabelled(inner) for name, inner in fact.facts.items()})
    return tuple(map(unlabelled, fact)) if isinstance(fact, tuple) else fact


def notes_to(notes: Sequence[Message]) -> list[Json]:
    return [message_to(unlabelled(note)) for note in notes]


def notes_from(saved: Sequence[Json]) -> tuple[Message, ...]:
    return tuple(typed(Message, message_from(note)) for note in saved)


def design_to(design: Design) -> Json:
    optional = {
        "subset": design.roles.subset,
        "computed_weights": design.roles.computed_weights,
        "learned": {name: exact_to(Exact.of(list(numbers))) for name, numbers in design.learned},
        "response": design.choice,
        "effects_as_terms": any(term.is_effect for term in design.terms),
        "time": design.roles.time,
        "time_parts": list(design.roles.time_parts),
        "panel": design.roles.panel,
        "one_series": design.roles.is_one_series,
        "step": design.roles.step and list(design.roles.step),
    }
    return {
        "formula": design.formula,
        "variables": [variable._asdict() for variable in design.variables],
        "dot": list(design.dot),
        "weights": design.roles.weights,
        "freq": design.roles.freq,
        "clusters": [list(way) if len(way) > 1 else way[0] for way in design.roles.clusters],
        "reference_first": design.reference_first,
        **{name: value for name, value in optional.items() if value},
    }


def design_from(saved: Json) -> Design:
    """Bind a saved formula again, checking the type of everything that is read."""
    saved = {"subset": None, "computed_weights": False, "learned": {}, "response": 0, **saved}
    variables = tuple(
        Variable(typed(str, v["name"]), typed(str, v["column"]), v["kind"]) for v in saved["variables"]
    )
    if not {kind for _, _, kind in variables} <= {"number", "date", "duration", "category"}:
        raise SumsqError.of("storage.invalid", part="variables")
    weights, freq, subset = (
        None if saved[role] is None else typed(str, saved[role]) for role in ("weights", "freq", "subset")
    )
    design = bind(
        typed(str, saved["formula"]),
        variables,
        texts(saved["dot"]),
        Roles(
            weights,
            freq,
            tuple(texts([way] if isinstance(way, str) else way) for way in saved["clusters"]),
            subset=subset,
            effects_as_terms=typed(bool, saved.get("effects_as_terms", False)),
            time=saved.get("time") and typed(str, saved["time"]),
            time_parts=texts(saved.get("time_parts", [])),
            panel=saved.get("panel") and typed(str, saved["panel"]),
            is_one_series=typed(bool, saved.get("one_series", False)),
            step=step_from(saved.get("step")),
            computed_weights=typed(bool, saved["computed_weights"]),
        ),
        tuple((name, tuple(exact_from(numbers).fractions())) for name, numbers in saved["learned"].items()),
    )
    for name in design.unlearned:
        raise KeyError(name)
    design = design.choosing(typed(int, saved["response"])) if design.responses else design
    return replace(design, reference_first=True) if typed(bool, saved["reference_first"]) else design


def meaning_from(saved: Json) -> Meaning:
    told: dict[str, Any] = {
        name: typed(
            str if Meaning._field_defaults[name] is None else type(Meaning._field_defaults[name]), saved[name]
        )
        for name in Meaning._fields[1:]
        if saved.get(name) is not None
    }
    zone_named(told.get("zone"))  # which must exist
    return Meaning(texts(list(saved["missing"])), **told)


def statistics_to(statistics: SufficientStatistics) -> Json:
    return {
        **{name: getattr(statistics, name) for name in COUNTS},
        **({"excluded": statistics.excluded} if statistics.excluded else {}),
        "missing": dict(sorted(statistics.missing.items())),
        "spans": {name: [low + 0.0, high + 0.0] for name, (low, high) in sorted(statistics.spans.items())},
        "traits": dict(sorted(statistics.traits.items())),
        "fingerprints": sorted(statistics.fingerprints),
        "keeps_singletons": statistics.keeps_singletons,
        "levels": {name: sorted(levels) for name, levels in statistics.levels.items()},
        "declared": {name: list(levels) for name, levels in statistics.declared.items()},
        "log_weights": exact_to(Exact.of([statistics.log_weights])),
        "sums": sums_to(statistics.sums),
        "effects": level_totals_to(statistics.level_totals),
        "notes": notes_to(statistics.notes),
        "meanings": {name: meaning._asdict() for name, meaning in sorted(statistics.meanings.items())},
    }


def statistics_from(design: Design, saved: Json) -> SufficientStatistics:
    counts: dict[str, Any] = {name: typed(int, saved[name]) for name in COUNTS}
    sums = sums_from(saved["sums"])
    if not {name for label in sums.left for name in label.monomial} <= saved["spans"].keys():
        raise SumsqError.of("storage.invalid", part="spans")
    return SufficientStatistics(
        design=design,
        sums=sums,
        **counts,
        excluded=typed(int, saved.get("excluded", 0)),
        missing={name: typed(int, count) for name, count in saved["missing"].items()},
        spans={name: (float(low), float(high)) for name, (low, high) in saved["spans"].items()},
        traits={name: typed(int, saved_traits) for name, saved_traits in saved["traits"].items()},
        fingerprints=frozenset(texts(saved["fingerprints"])),
        keeps_singletons=typed(bool, saved["keeps_singletons"]),
        levels={name: texts(levels) for name, levels in saved["levels"].items()},
        declared={name: texts(levels) for name, levels in saved["declared"].items()},
        log_weights=exact_from(saved["log_weights"]).at(0),
        level_totals=level_totals_from(design, saved["effects"]) if design.absorbed else LevelTotals(),
        notes=notes_from(saved["notes"]),
        screening=Screening(has_earlier_rows=True),
        meanings={name: meaning_from(meaning) for name, meaning in saved["meanings"].items()},
    )


def checks_to(checks: Checks | Unavailable) -> Json:
    if isinstance(checks, Unavailable):
        return {"unavailable": message_to(checks.why)}
    tests = {
        name: [float_to(t.statistic), float_to(t.p_value), t.df, t.df_residual]
        for name, t in checks.tests.items()
    }
    return {
        "mae": float_to(checks.mae),
        "smearing": float_to(checks.smearing),
        "tests": tests,
        "findings": notes_to(checks.findings),
        "scaled_mae": checks.scaled_mae,
        "doubts": None
        if checks.doubts is None
        else [[message_to(note), list(terms), trouble.value] for note, terms, trouble in checks.doubts],
        **({"lowest_spread": exact_to(Exact.of([spread]))} if (spread := checks.lowest_spread) else {}),
    }


def checks_from(saved: Json) -> Checks | Unavailable:
    if "unavailable" in saved:
        return Unavailable(typed(Message, message_from(saved["unavailable"])))
    tests = {
        name: Test(float(s), float(p), *(d and typed(int, d) for d in df))
        for name, (s, p, *df) in saved["tests"].items()
    }
    return Checks(
        float(saved["mae"]),
        float(saved["smearing"]),
        tests,
        notes_from(saved["findings"]),
        scaled_mae=typed(bool, saved["scaled_mae"]),
        lowest_spread=exact_from(saved["lowest_spread"]).at(0) if "lowest_spread" in saved else None,
        doubts=None
        if saved.get("doubts") is None
        else tuple(
            Doubt(typed(Message, message_from(note)), texts(terms), Trouble(trouble))
            for note, terms, trouble in saved["doubts"]
        ),
    )
