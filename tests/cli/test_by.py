import csv
import json

import pytest

ROWS = [(1, 3), (2, 5), (3, 8), (4, 9), (5, 11), (6, 14), (7, 15), (8, 17)]


@pytest.fixture
def file(tmp_path):
    lines = ["site,day,x,y", *(f"north,2024-01-02,{x},{y}" for x, y in ROWS)]
    lines += ["=cmd\x1b[2J,2024-01-03,1,1", ",2024-01-03,1,1"]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    return tmp_path / "a.csv"


def test_text(run, file):
    code, out, error = run("fit", "y ~ x", file, "--by", "site")
    assert (code, error) == (0, "")
    assert out.splitlines() == [
        "y ~ x, by least squares in 2 groups.",
        "",
        "site         Term       Estimate  Std. error     t       p  n  Sigma      R²",
        r"=cmd\x1b[2J  Intercept         1           –     –       –  1      –       –",
        "             x                 –           –     –       –",
        "             (too few rows)",
        "north        Intercept      1.25      0.3896  3.21   0.018  8    0.5  0.9912",
        "             x                 2     0.07715  25.9  2.2e-7",
        "",
        "Notes",
        "- 1 row was left out for a missing value in 'site'.",
    ]


@pytest.mark.parametrize("by", [["--by", "day,site"], ["--by", "day", "--by", "site"]])
def test_json(run, file, by):
    found = json.loads(run("fit", "y ~ x", file, *by, "--json", "--vcov", "classical").out)
    good, bad = found["groups"]
    assert good["group"] == {"day": "2024-01-02", "site": "north"}
    assert (good["n"], good["sse"], good["status"]) == (8, 1.5, "ok")
    assert (good["terms"][1]["estimate"], good["terms"][1]["std_error"]) == (2, 0.07715167498104596)
    assert (bad["status"], bad["terms"][1]["estimate"]) == ("too few rows", None)
    assert len(found["notes"]) == 1


def test_csv_keeps_text_as_text_and_notes_apart(run, file):
    _, out, error = run("fit", "y ~ x", file, "--by", "site", "--csv")
    rows = list(csv.DictReader(out.splitlines()))
    assert (rows[1]["site"][:5], rows[1]["estimate"]) == ("'=cmd", "")
    assert float(rows[3]["std_error"]) == 0.07715167498104596
    assert "1 row was left out" in error


def test_csv_of_one_fit(run, tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(["x,y", "NA,1", *(f"{x},{y}" for x, y in ROWS)]))
    _, out, error = run("fit", "y ~ x", tmp_path / "a.csv", "--csv")
    assert [float(row["estimate"]) for row in csv.DictReader(out.splitlines())] == [1.25, 2]
    assert "1 row was left out" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "site", "--lags", "2"], "--vcov HAC"),
        (["--window", "3", "--huber"], "--huber cannot go with --window"),
        (["--by", "site", "--save", "model.json"], "--save cannot go with --by"),
        (["--by", "sight"], "Did you mean 'site'"),
        (["--json", "--csv"], "one or the other"),
        (["--scheduler", ""], "an address like"),
    ],
)
def test_options_that_clash(run, file, options, message):
    code, out, error = run("fit", "y ~ x", file, *options)
    assert (code, out) == (2, "")
    assert message in error
