import importlib
import re
from importlib.resources import files
from string import Formatter

import numpy as np
import pytest

import sumsq
from sumsq.errors import Note
from sumsq.present import summary
from sumsq.present.language import catalogue, particle, phrase, translated

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
PACKAGE = files("sumsq")
TOPICS = [f.name.partition(".")[0] for f in (PACKAGE / "present" / "messages").iterdir() if ".en." in f.name]


def blanks(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def english_notes():
    """Every module's TEMPLATES, and the kinds that are made in place, for which None stands."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        found |= dict.fromkeys(set(re.findall(r'Note\.of\(\s*"([\w.]+)"', source)) - set(found))
        if "\nTEMPLATES = " in source:
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            found |= importlib.import_module(module).TEMPLATES
    return found


def test_every_note_has_korean_with_the_same_facts():
    korean, english = catalogue("notes", "ko").messages, english_notes()
    assert set(korean) - {"phrases"} == set(english)
    for kind, template in english.items():
        assert re.search("[가-힣]", korean[kind])
        if template:
            assert blanks(korean[kind]) == {
                "count" if name == "rows" else name for name in blanks(template)
            }, kind


@pytest.mark.parametrize("topic", sorted(TOPICS))
def test_the_catalogues_agree(topic):
    english, korean = (catalogue(topic, lang).messages for lang in ("en", "ko"))
    assert english.keys() == korean.keys()
    for key, template in english.items():
        if isinstance(template, str):
            assert blanks(template) == blanks(korean[key]), key
            assert korean[key].count("$") % 2 == 0, key
        else:
            assert template.keys() <= korean[key].keys(), key


def test_every_measure_has_korean():
    assert set(catalogue("summary", "ko").messages["measures"]) == {*summary.MEASURES, "uncentred"}


@pytest.mark.parametrize(
    ("closed", "expected"),
    [
        ("은", "'경력'은 '소계'는 x는 x1은 x2는 'income'은 'height'는 log(인구수)는 'total'은"),
        ("으로", "연봉으로 서울로 나이로 0.3으로 0.7로 12로"),
    ],
)
def test_particles(closed, expected):
    words = [re.sub("(은|는|으로|로)$", "", each) for each in expected.split()]
    assert " ".join(word + particle(word, closed) for word in words) == expected


def test_the_english_inside_a_note_is_translated_too(tmp_path):
    random = np.random.default_rng(0)
    x, y = np.arange(40), np.arange(40) + random.normal(size=40)
    y[4] = 900
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    fit = sumsq.ols("y ~ x", tmp_path / "a.csv")
    assert "a.csv 6행의 값은 심한 이상치" in translated(fit.notes[0], "ko")
    assert translated(sumsq.ols(x=x, y=y).notes[0], "ko").startswith("4번 행의 값은")
    for rowless in fit.update({"x": [1], "y": [2]}), sumsq.ols(x=x, y=y, one_pass=True):
        assert not re.search("[a-z]+ [a-z]+", translated(rowless.notes[-1], "ko"))


def test_every_method_has_korean(pitfall_a):
    fits = [make("y ~ x", pitfall_a) for make in (sumsq.ols, sumsq.quantile, sumsq.gradient_descent)]
    fits += [
        make("y ~ x", pitfall_a, alpha=1, standardize=False)
        for make in (sumsq.ridge, sumsq.lasso, sumsq.elastic_net)
    ]
    fits += [
        sumsq.ols("y ~ x", pitfall_a, **options) for options in ({"weights": "x"}, {"subject_to": ["x = 1"]})
    ]
    for fit in [*fits, sumsq.quantile("y ~ x", pitfall_a, q=0.3)]:
        assert not re.search("[a-z]{3}", phrase("method", fit.method, "ko").replace("l1_ratio", ""))


def test_an_unknown_note_stays_in_english():
    assert translated(Note.of("newer", "Something new."), "ko") == "Something new."
