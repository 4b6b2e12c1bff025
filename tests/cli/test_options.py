"""An option takes effect or is refused, no note is dropped, and everything is said in both languages."""

import argparse
import json
import re
from pathlib import Path

import pytest

from sumsq.cli import parser
from sumsq.messages import catalogue, language, width

pytestmark = pytest.mark.usefixtures("home")

COMMANDS = (
    "app",
    "fit",
    "explain",
    "predict",
    "show",
    "score",
    "update",
    "compare",
    "columns",
    "example",
    "compile",
)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict m.json d2.csv --level 0.9", "Give --interval"),
        ("predict m.json d2.csv --weights x", "Give --interval prediction"),
        ("predict m.json d2.csv --weights x --interval confidence", "Give --interval prediction"),
        ("fit y~x d1.csv --plot a.png --top 3", "Give --labels"),
        ("fit y~x d1.csv --lasso --level 0.9", "Leave out --level"),
        ("fit y~x d1.csv --subject-to x<=1 --level 0.9", "Leave out --level"),
        ("fit y~x d1.csv --by x --level 0.9", "shows no intervals"),
        ("fit y~x d1.csv --by x --one-pass --vcov HC1", "second pass"),
        ("fit y~x d1.csv --ridge --alpha 1 --seed 3", "--seed belongs to cross-validation"),
        ("fit y~x d1.csv --weights x --weights y", "given twice"),
        ("fit y~x d1.csv --level 0.05", "0.95"),
        ("explain y~x d1.csv --level 0.05", "0.95"),
        ("update m.json d2.csv --level 0.05", "0.95"),
        ("predict m.json d2.csv --interval prediction --level 0.05", "0.95"),
        ("fit y~x d1.csv -o out.pdf", "'.csv'"),
        ("fit y~x d1.csv -o out --save ~/out", "same file"),
        ("fit y~x d1.csv --singletons", "Give --save"),
        ("update m.json d2.csv --singletons", "belongs to a fixed effect"),
        ("fit d1.csv y~x", 'sumsq fit "y~x" d1.csv'),
        ("explain ~/d1.csv d2.csv y~x", "The formula comes first"),
        ("predict d2.csv m.json", "sumsq predict m.json d2.csv"),
        ("update d2.csv m.json", "sumsq update m.json d2.csv"),
        ("update d1.csv d2.csv", "not a sumsq model"),
        ("example galtn", "'galton'"),
        ("example galton -o d1.csv", "would be lost"),
    ],
)
def test_a_refusal_in_each_language(run, home, command, message):
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    before = {path: path.read_bytes() for path in home.iterdir()}
    code, out, err = run(*command.split())
    assert (code, out) == (2, "")
    assert message in err
    assert {path: path.read_bytes() for path in home.iterdir()} == before
    if message != "not a sumsq model":
        assert re.search("[가-힣]", run(*command.split(), "--lang", "ko").err.splitlines()[-1])


@pytest.mark.parametrize(
    "command",
    [
        "fit y~x gap.csv",
        "fit y~x gap.csv --quantile 0.3,0.6",
        "fit y~x gap.csv --lasso --alpha 0.1",
        "fit y~x gap.csv --by g",
        "update m.json gap.csv --save n.json",
    ],
)
def test_every_form_has_every_note(run, command):
    rows = "".join(f"a,{i},{2 * i + i % 3 + 900 * (i == 4)}\n" for i in range(40))
    Path("gap.csv").write_text(f"g,x,y\na,?,1\n{rows}")
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    found = json.loads(run(*command.split(), "--json").out)
    notes = [note for fit in found.get("fits", [found]) for note in fit["notes"]]
    assert any("1 row was left out" in note for note in notes)
    for form in ([], ["--csv"], ["-o", "out.csv"], ["--csv", "-o", "out.csv"]):
        _, out, err = run(*command.split(), *form)
        assert all(note in " ".join((out + err).split()) for note in notes), form


def test_explain_and_predict_tell_of_rows_left_out(run):
    Path("gap.csv").write_text("x,y\n?,1\n1,3\n2,5\n3,8\n")
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    assert "1 row was left out" in run("explain", "y ~ x", "gap.csv").out
    err = run("predict", "m.json", "gap.csv").err
    assert "'?' was read as missing" in err and "1 row has no prediction" in err


def test_the_same_rows_again_must_be_meant(run):
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    assert run("update", "m.json", "d1.csv").code == 2
    assert json.loads(run("update", "m.json", "d1.csv", "--repeat", "--json").out)["n"] == 10


@pytest.mark.parametrize(("option", "n"), [([], 3), (["--singletons"], 5)])
def test_singletons_are_kept_only_when_asked(run, option, n):
    Path("a.csv").write_text("g,x,y\na,1,3\na,2,5\na,3,8\nb,4,9\n")
    Path("b.csv").write_text("g,x,y\nb,6,14\n")
    run("fit", "y ~ x | g", "a.csv", "--save", "m.json", *option)
    assert json.loads(run("update", "m.json", "b.csv", "--json").out)["n"] == n


def test_every_option_has_help():
    top = parser()
    (commands,) = (action for action in top._actions if isinstance(action, argparse._SubParsersAction))
    assert tuple(commands.choices) == COMMANDS
    for each in commands.choices.values():
        each.format_help()
        assert [action.dest for action in each._actions if not action.help] == []


@pytest.mark.parametrize("command", [[], *([each] for each in COMMANDS)])
def test_help_in_korean(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    korean = run("--lang", "ko", *command, "--help").out
    assert korean.startswith("사용법: sumsq")
    assert not re.search(r"\b(the|and|of|for|options|arguments)\b", korean)
    assert max(map(width, korean.splitlines())) <= 80
    assert run(*command, "--help", "--lang=ko").out == korean
    assert language() == "en"
    english = run(*command, "--help").out
    assert english.startswith("usage: sumsq")
    monkeypatch.setenv("SUMSQ_LANG", "ko")
    assert run(*command, "--help").out == korean
    assert run(*command, "--help", "--lang", "en").out == english


def test_argparse_speaks_korean(run):
    assert "다음 인수가 필요합니다: FORMULA, FILE" in run("fit", "--lang", "ko").err
    assert "알 수 없는 인수입니다: --zz" in run("columns", "d1.csv", "--zz", "--lang", "ko").err
    assert "the following arguments are required" in run("fit").err
    source = Path(argparse.__file__).read_text(encoding="utf-8")
    assert all(words.strip() in source for words in catalogue("cli", "en").table("argparse").values())


def test_columns_in_korean(run):
    lines = run("columns", "d1.csv", "--lang", "ko").out.splitlines()
    assert lines[:3] == ["5행, 2열", "", "열  자료형  결측  값"]
    assert lines[3].startswith("x   숫자       0  1")
