"""A model as one versioned JSON document: written atomically, and checked when it is read."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sumsq.estimators import RESULTS
from sumsq.estimators.result import NO_EXTRAS, Result, Saved
from sumsq.estimators.several import Results, fits_in
from sumsq.exact.codec import Json
from sumsq.messages import Message, SumsqError, printable, quoted, speaking
from sumsq.passes import SufficientStatistics, screening
from sumsq.passes.fingerprints import fingerprints
from sumsq.passes.screening import occurring
from sumsq.regression.problem import Problem
from sumsq.sources.cells.levels import are_literal
from sumsq.sources.cells.meaning import UNTOLD, Meaning
from sumsq.storage import encoding, migrations
from sumsq.writing import MODEL, replacing

FORMAT, VERSION = "sumsq model", 3


def checksum(content: Mapping[str, Any]) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def shared_statistics(model: Result, singletons: bool | None) -> SufficientStatistics:
    """The statistics as they are saved: with fingerprints, and without singletons unless they are wanted."""
    problem, whole = model.problem, model.problem.whole
    if singletons is not None and not problem.effects:
        raise SumsqError.of("fit.no_singletons")
    keeps = whole.keeps_singletons if singletons is None else bool(singletons)
    in_sums = {quoted(name) for name in (*whole.levels, *problem.design.effect_columns)}
    notes = tuple(
        note.with_facts(offer="") if note.key == screening.ABSENT else note  # which lists a column's levels
        for note in problem.notes
        if note in whole.notes or note.key.startswith("notes.warning.twin") or note.key in screening.KEYS
        if note.key != screening.TWINS or note.facts["column"] in in_sums
    )
    if keeps or not problem.statistics.singletons:
        return replace(
            whole, fingerprints=frozenset(fingerprints(whole)), keeps_singletons=keeps, notes=notes
        )
    kept = model.kept
    statistics = replace(
        problem.statistics,
        spans=kept.spans,
        fingerprints=kept.fingerprints,
        keeps_singletons=False,
        meanings=_kept_meanings(problem),
        notes=tuple(note for note in notes if note in whole.notes or note.key not in screening.KEYS),
    )
    # The singletons' precision stays only if the model would be another without it.
    if kept.traits != whole.traits:
        without_their_traits = replace(statistics, traits=kept.traits)
        if _judged(Problem(without_their_traits)) == _judged(problem):
            return without_their_traits
    return statistics


def _kept_meanings(problem: Problem) -> dict[str, Meaning]:
    """The meanings of the columns, without what only a singleton's level has shown."""
    statistics, meanings = problem.statistics, dict(problem.statistics.meanings)
    effects = zip(problem.design.effect_columns, statistics.level_totals.cells.keys.columns, strict=True)
    for name, levels in {
        **statistics.levels,
        **{name: occurring(column) for name, column in effects},
    }.items():
        if meanings.get(name, UNTOLD).literal:
            meanings[name] = meanings[name]._replace(literal=are_literal(levels))
    return {name: meaning for name, meaning in meanings.items() if meaning != UNTOLD}


def _judged(problem: Problem) -> tuple[set[int], bool]:
    """What the precision of the columns decides: the aliased terms, and whether the fit is perfect."""
    solution = problem.least_squares()
    return set(solution.aliases), problem.is_perfect(solution.spread(solution.beta), solution.sse)


def _shareable(model: Result, statistics: SufficientStatistics) -> list[str]:
    """A model's notes as a file may hold them: with no row's label, and nothing that a singleton set off."""
    notes = (note for note in model.notes if note in statistics.notes or note.key not in screening.KEYS)
    return [encoding.unlabelled(note).text("en") for note in notes]


def document(saved: Result | Results, singletons: bool | None = None) -> dict[str, Any]:
    """The content of a model file. Its `results` are in English, whatever the language in use."""
    model = fits_in(saved)[0]
    state = model.state()
    if isinstance(saved, Results):
        state = {
            "fits": [fit.state() | {"checks": encoding.checks_to(fit.saved_checks)} for fit in saved.fits]
        }
    with speaking("en"):
        results = saved.to_dict(0.95, NO_EXTRAS)
    statistics = shared_statistics(model, singletons)
    fits = fits_in(saved)
    for fit, result in zip(fits, results.get("fits", [results]), strict=True):
        result["notes"] = _shareable(fit, statistics)
    content = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": model.estimator,
        "results": results,
        "design": encoding.design_to(model.design),
        "state": state,
        "checks": encoding.checks_to(model.saved_checks),
        "tally": encoding.statistics_to(statistics),
    }
    return {**content, "sha256": checksum(content)}


def save(model: Result | Results, path: Path, singletons: bool | None = None) -> None:
    with replacing(path, MODEL) as file:
        lines = (
            f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
            for key, value in document(model, singletons).items()
        )
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace"))


def restore(content: Json) -> Result | Results:
    """The result that `document` wrote, in this format or an earlier one."""
    content = migrations.current(content)
    problem = Problem(encoding.statistics_from(encoding.design_from(content["design"]), content["tally"]))
    kind: type[Result] = resolve_name(RESULTS[content["estimator"]])
    if "fits" not in content["state"]:
        return kind.restore(Saved(problem, content["state"], encoding.checks_from(content["checks"])))
    states, problems = content["state"]["fits"], problem.of_each_response()
    each_has = len(states) // len(problems)  # one fit, or one for each quantile
    pairs = zip((its_problem for its_problem in problems for _ in range(each_has)), states, strict=True)
    return Results(
        tuple(
            kind.restore(Saved(its_problem, state, encoding.checks_from(state["checks"])))
            for its_problem, state in pairs
        )
    )


def read_model(path: str | os.PathLike[str]) -> Result | Results:
    """The result in a model file, once that has been checked."""
    name = printable(os.fspath(path))
    try:
        with Path(path).open("rb") as file:
            start = file.read(4096)
            saved = (
                json.loads(start + file.read()) if start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{" else {}
            )
    except OSError as error:
        raise SumsqError.of("storage.unreadable", name=name, why=str(error.strerror)) from None
    except (ValueError, RecursionError):
        raise SumsqError.of("storage.damaged", name=name, cause=Message("storage.not_json")) from None
    if saved.get("format") != FORMAT:
        raise SumsqError.of("storage.no_model", name=name)
    version, estimator = saved.get("version"), str(saved.get("estimator"))
    if isinstance(version, int) and version > VERSION:
        raise SumsqError.of("storage.newer", name=name, version=version, known=VERSION)
    try:
        if saved.pop("sha256") != checksum(saved) or version not in range(1, VERSION + 1):
            raise SumsqError.of("storage.checksum")
        if estimator not in RESULTS:
            raise SumsqError.of("storage.no_estimator", name=quoted(estimator))
        model = restore(saved)
        model.to_dict(0.95, NO_EXTRAS)
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        raise SumsqError.of("storage.damaged", name=name, cause=_cause(error)) from None
    return model


def _cause(error: Exception) -> Message:
    """What went wrong in restoring a model, as a clause."""
    if isinstance(error, KeyError):
        return Message("storage.lacks", part=printable(str(error)[:200]))
    return Message("common.verbatim", text=printable(str(error).partition("\n")[0].rstrip(".")[:200]))
