"""No command loses a file, or an update."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import sumsq
from sumsq.writing import locked

pytestmark = pytest.mark.usefixtures("home")

ROWS = [(1, 3), (2, 5), (3, 8), (4, 9)]
CSV = "x,y\n" + "".join(f"{x},{y}\n" for x, y in ROWS)
HTML = "<!doctype html><table><tr><th>x<th>y" + "".join(f"<tr><td>{x}<td>{y}" for x, y in ROWS) + "</table>"
WRITERS = {"--save": "t.json", "--plot": "t.svg", "--report": "t.html", "-o": "t.csv"}


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("option", WRITERS)
@pytest.mark.parametrize("way", ["name", "glob", "home", "target home", "stdin", "link", "hard", "forgotten"])
def test_no_writer_replaces_data(run, monkeypatch, option, way):
    name = WRITERS[option]
    Path(name).write_text(HTML if option == "--report" else CSV)
    Path("link").symlink_to(name)
    Path("hard").hardlink_to(name)
    given = {"glob": "t.*", "home": f"~/{name}", "stdin": "-", "forgotten": "d2.csv"}
    given |= {"link": "link", "hard": "hard"}
    before = contents()
    with Path(name).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        result = run(
            "fit", "y ~ x", option, f"~/{name}" if way == "target home" else name, given.get(way, name)
        )
    assert (result.code, result.out) == (2, "")
    assert "would be lost" in result.err
    assert contents() == before


@pytest.mark.parametrize("given", ["out.csv", "o*.csv", "~/out.csv", "link", "-"])
def test_an_input_is_kept_even_if_sumsq_wrote_it(run, monkeypatch, given):
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    assert run("predict", "m.json", "d2.csv", "-o", "out.csv") == (0, "", "")
    Path("link").symlink_to("out.csv")
    before = contents()
    with Path("out.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "also a file to read" in run("predict", "m.json", given, "-o", "out.csv").err
    assert contents() == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.json", b'{"x": 1, "y": 2}\n'),
        ("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        ("paper.pdf", b"%PDF-1.5\n%\xd0\xd4\xc5\xd8\n/Creator (Matplotlib v3.10)"),
        ("logo.svg", b'<?xml version="1.0"?><svg/>'),
        ("table.html", HTML.encode()),
    ],
)
def test_python_replaces_only_its_own_kind(pitfall_a, name, content):
    fit, path = sumsq.ols("y ~ x", pitfall_a), Path(name)
    write = {".json": fit.save, ".html": fit.report}.get(path.suffix, lambda path: fit.plot(path=path))
    path.write_bytes(content)
    with pytest.raises(sumsq.SumsqError, match="would be lost"):
        write(path)
    assert path.read_bytes() == content
    path.write_bytes(b"")
    write(path)
    first = path.read_bytes()
    write(path)
    assert path.read_bytes() == first != b""


@pytest.mark.parametrize("keep", [1, 9, 200, 0])
def test_the_remains_of_a_model_are_replaced(pitfall_a, keep):
    fit, path = sumsq.ols("y ~ x", pitfall_a), Path("m.json")
    fit.save(path)
    path.write_bytes(path.read_bytes()[:keep] + bytes(100))
    fit.save(path)
    assert sumsq.load(path).n == 8


def test_each_table_opens_in_excel_and_replaces_the_last(run):
    Path("k.csv").write_text('구,경력,연봉\n=1+1,1,3\n=1+1,2,5\n"중\n구",3,8\n=1+1,4,9\n', encoding="utf-8")
    Path("more.csv").write_text("경력,연봉\n5,11\n", encoding="utf-8")
    fit = "fit", "연봉 ~ 경력", "k.csv"
    for command, cells in [
        ((*fit, "--save", "m.json"), {"term", "경력"}),
        ((*fit, "--quantile", "0.4,0.6"), {"q", "경력"}),
        ((*fit, "--ridge", "--alpha", "1"), {"estimate", "경력"}),
        ((*fit, "--by", "구"), {"'=1+1", "중 구"}),
        (("predict", "m.json", "k.csv"), {"구", "'=1+1", "중\n구", "fit"}),
        (("update", "m.json", "more.csv"), {"term", "경력"}),
        (("columns", "k.csv"), {"column", "연봉", "number"}),
        (fit, {"term"}),
    ]:
        assert run(*command, "-o", "out.csv").code == 0
        assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
        with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
            assert cells <= {cell for row in csv.reader(file) for cell in row}
    assert run(*fit, "-o", "-") == run(*fit, "--csv")


def test_a_failed_prediction_leaves_the_old_table(run):
    run("fit", "y ~ x", "d1.csv", "--save", "m.json", "-o", "out.csv")
    Path("bad.csv").write_text("x\n1\n2\n3\nfour\n")
    before = contents()
    assert run("predict", "m.json", "d2.csv", "bad.csv", "-o", "out.csv").code == 2
    assert contents() == before


def started(*words):
    command = [sys.executable, "-m", "sumsq", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=Path.cwd())


def test_updates_at_once_all_count(run):
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    Path("link.json").symlink_to("m.json")
    for i in range(3):
        Path(f"u{i}.csv").write_text("x,y\n" + "".join(f"{j + i},{j % 7}\n" for j in range(20_000)))
    names = set(contents())
    updates = [
        started("update", m, f"u{i}.csv", "--json") for i, m in enumerate(["m.json", "link.json", "m.json"])
    ]
    assert sorted(json.loads(each.communicate()[0])["n"] for each in updates) == [20_005, 40_005, 60_005]
    assert sumsq.load("m.json").n == 60_005
    assert set(contents()) == names


def test_a_new_fit_waits_for_an_update(run):
    run("fit", "y ~ x", "d1.csv", "--save", "m.json")
    with locked(Path("m.json")):
        old, fitting = sumsq.load("m.json"), started("fit", "y ~ x", "d2.csv", "--save", "m.json")
        assert fitting.stdout.readline().startswith(b"y = ")  # it has only the saving left to do
        with pytest.raises(subprocess.TimeoutExpired):
            fitting.wait(0.3)
        old.update("d2.csv").save("m.json")
    fitting.communicate()
    assert (fitting.returncode, sumsq.load("m.json").n) == (0, 3)
