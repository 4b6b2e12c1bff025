"""A model file that was edited and given a new checksum works, or is refused by a SumsqError."""

import copy
import json
from contextlib import suppress
from functools import partial, reduce
from operator import getitem

import pytest

import sumsq
from sumsq.storage.model_file import checksum

pytestmark = pytest.mark.filterwarnings("ignore")
FITS = {
    "robust": partial(sumsq.ols, "y ~ x + h", vcov="HC1"),
    "absorbed": partial(sumsq.ols, "y ~ scale(x) | g", cluster="town", vcov="CR2"),
    "lasso": partial(sumsq.lasso, "y ~ x", alpha=0.1),
    "quantile": partial(sumsq.quantile, "y ~ x"),
}


def edits(value, place=()):
    """Each place in a document with some wrong values for it. A list stands by its first item."""
    if isinstance(value, dict):
        yield place, {}
        for key, item in value.items():
            yield from edits(item, (*place, key))
    elif isinstance(value, list):
        yield place, value[:-1] if value else [0]
        if value:
            yield from edits(value[0], (*place, 0))
    else:
        yield place, -1 if isinstance(value, str) else "x"
        yield place, None if value is not None else 0


def use(path, data):
    fit = sumsq.load(path)
    questions = [fit.summary, fit.tidy, partial(fit.predict, data), partial(fit.save, path)]
    if hasattr(fit, "update"):
        questions += [fit.diagnostics, fit.anova, partial(fit.update, data, repeat=True, vcov="classical")]
    for ask in questions:
        with suppress(sumsq.SumsqError):
            ask()


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_no_edit_raises_another_exception(towns, tmp_path, fit):
    path, crashes = tmp_path / "m.json", []
    fit(towns).save(path)
    saved = json.loads(path.read_text(encoding="utf-8"))
    del saved["sha256"]
    for place, wrong in edits({part: saved[part] for part in ("design", "state", "checks", "tally")}):
        if not place:
            continue
        edited = copy.deepcopy(saved)
        reduce(getitem, place[:-1], edited)[place[-1]] = wrong
        path.write_text(json.dumps(edited | {"sha256": checksum(edited)}))
        try:
            use(path, towns)
        except sumsq.SumsqError:
            pass
        except Exception as error:
            crashes.append(f"{'.'.join(map(str, place))} = {wrong!r}: {error!r}")
    assert not crashes, "\n".join(crashes)
