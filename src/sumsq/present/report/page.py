"""Puts a fit's summary, plots, notes and explanation into the template."""

import base64
import hashlib
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pylopdf_fonts_ko
from fontTools import subset
from fontTools.ttLib import TTFont

from sumsq.estimators.result import Extras, Result
from sumsq.estimators.several import Results, fits_in
from sumsq.messages import SumsqError, Unavailable, catalogue, check_language, printable, speaking
from sumsq.present import equation, summary
from sumsq.present.explain.document import Heading, joined
from sumsq.present.explain.meanings import in_words
from sumsq.present.explain.outline import ExplainOptions, blocks
from sumsq.present.fit_measures import glossed
from sumsq.present.plots import drawing, terms
from sumsq.present.plots.kinds import MAX_BARS, PlotOptions, check_page, check_report, usual_kind
from sumsq.present.report.sliders import sliders
from sumsq.regression.line import Line, is_line
from sumsq.version import VERSION
from sumsq.writing import REPORT, replacing

# Inches. A picture this small is still legible when a phone shrinks it to fit.
LARGE, SMALL = (4.9, 4.0), (4.2, 3.5)
MAX_ADDED = 6


class Picture(NamedTuple):
    kind: str
    address: str


def write(result: Result | Results, options: PlotOptions, extras: Extras, path: Path) -> Path:
    """Write the report of one fit or of several, and return its path."""
    check_language(options.lang)
    with speaking(options.lang):
        check_page(path)
        text = page(result, options, extras)
        with replacing(path, REPORT) as file:
            file.write(text.encode())
    return path


def page(result: Result | Results, options: PlotOptions, extras: Extras) -> str:
    """The report's HTML, in the language in use. Several fits have an article each."""
    fits, labels = fits_in(result), result.titles if isinstance(result, Results) else []
    for fit in fits:
        check_report(options, fit.design, fit.plots, drawing.no_rows(fit))
    facts = [
        _facts(fit, options, extras, f"fit-{place}-" if labels else "") for place, fit in enumerate(fits, 1)
    ]
    articles = [
        _rendered("fit.html", **of_fit, label=label)
        for of_fit, label in zip(facts, labels or [""], strict=True)
    ]
    script = _asset("sliders.js")
    text = _rendered(
        "page.html",
        lang=options.lang,
        version=VERSION,
        formula=fits[0].design.formula,
        labels=labels,
        articles=articles,
        has_sliders=any(of_fit["sliders"] for of_fit in facts),
        style=_asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return text.replace("/* font */", _font_face(text), 1)


def _facts(result: Result, options: PlotOptions, extras: Extras, prefix: str) -> dict[str, Any]:
    """What one fit's article shows. The ids of its parts start with `prefix`."""
    lang, level = options.lang, options.level
    is_sloped = is_line(result.design) and not result.aliases and Line.of(result.problem).sxx > 0
    steps = blocks(result, ExplainOptions(level, has_meaning=False))
    anchored = [
        replace(step, anchor=prefix + step.anchor) if isinstance(step, Heading) else step for step in steps
    ]
    return {
        "prefix": prefix,
        "formula": result.design.formula,
        "equation": equation.pieces(result),
        "heading": summary.heading(result),
        "table": summary.cells(result, summary.SummaryOptions(level, extras=extras), 7),
        "rows": list(summary.outline(result, fold=True, most_levels=math.inf)),
        "measures": list(glossed(result)),
        "notes": list(map(str, result.notes)),
        "meaning": joined(list(in_words(catalogue("explain", lang), result, level)), "html"),
        "explanation": joined(anchored, "html"),
        "steps": [step for step in steps if isinstance(step, Heading)],
        "groups": dict(_pictures(result, options, is_sloped)),
        "sliders": sliders(result) if is_sloped else None,
    }


def _rendered(template: str, **facts: Any) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.from_string(_asset(template)).render(facts, say=catalogue("report"))


def _asset(name: str) -> str:
    return (files("sumsq.present.report") / name).read_text(encoding="utf-8")


def _pictures(result: Result, options: PlotOptions, sloped: bool) -> Iterator[tuple[str, list[Picture]]]:
    """Each group of plots that suits the model, under its key in the catalogue."""
    has_rows, names = not isinstance(result.data, Unavailable), result.problem.names
    plain, first = PlotOptions(level=options.level, lang=options.lang), usual_kind(result.design, has_rows)
    if first != "coefficients":
        yield "fit" if has_rows else "fit_alone", _drawn(result, replace(options, kind=first), LARGE)
    if sloped:
        with suppress(SumsqError):  # where SSE is beyond float64, as the summary shows
            yield "bowl", _drawn(result, replace(plain, kind="bowl"), LARGE)
    elif bars := [names[j] for j in terms.candidates(result, "coefficients")]:
        chosen = replace(plain, kind="coefficients", terms=bars[:MAX_BARS])
        yield "coefficients" if len(bars) <= MAX_BARS else "some_coefficients", _drawn(result, chosen, LARGE)
    if kind := next((name for name in ("loss", "path") if name in result.plots), None):
        with suppress(SumsqError):  # where the penalty has no term to shrink
            yield kind, _drawn(result, replace(plain, kind=kind), LARGE)
    if not has_rows or result.perfect:
        return
    if result.ols_scores is None:
        own = f"residuals_{result.estimator}"  # what to hope for depends on what was minimised
        is_own = own in catalogue("report").table("captions") and result.least_squares_behind is None
        yield own if is_own else "residuals", _drawn(result, replace(plain, kind="residuals"), LARGE)
        return
    if first == "fitted" and len(added := [names[j] for j in terms.candidates(result, "added")]) > 1:
        chosen = replace(plain, kind="added", terms=added[:MAX_ADDED])
        yield "added" if len(added) <= MAX_ADDED else "some_added", _drawn(result, chosen, SMALL)
    if result.problem.effects.has_leverage:
        yield "diagnostics", _drawn(result, replace(plain, kind="diagnostics"), SMALL)
    else:
        yield "residuals", _drawn(result, replace(plain, kind="residuals"), LARGE)


def _drawn(result: Result, options: PlotOptions, size: tuple[float, float]) -> list[Picture]:
    """A picture for each panel, so that they can stack on a narrow screen."""
    figures = drawing.apart(result, options, size)
    return [
        Picture(str(options.kind), _address("image/svg+xml", drawing.rendered(f, "svg"))) for f in figures
    ]


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _font_face(text: str) -> str:
    """Just the Hangul of this page, for a reader whose machine has none."""
    letters = set(re.findall("[\u1100-\u11ff\u3130-\u318f가-힣]", text))
    if not letters:
        return ""
    font = TTFont(pylopdf_fonts_ko.sans_path(), recalcTimestamp=False)
    cutter = subset.Subsetter(
        subset.Options(hinting=False, desubroutinize=True, layout_features=["ccmp", "ljmo", "vjmo", "tjmo"])
    )
    cutter.populate(text="".join(letters))
    cutter.subset(font)
    font.flavor = "woff"
    font.save(file := io.BytesIO())
    source = _address("font/woff", file.getvalue())
    return f'@font-face {{ font-family: "Report Hangul"; src: url({source}); unicode-range: U+1100-D7AF; }}'
