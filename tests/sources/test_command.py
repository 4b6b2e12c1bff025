"""`sumsq columns`, the reading options and the progress bar."""

import argparse
import io
import sys

import pytest
from sources.reading import content

from sumsq.cli import columns, reading


def parsed(*words):
    parser = argparse.ArgumentParser()
    columns.add_to(parser.add_subparsers())
    return parser.parse_args(["columns", *words])


def shown(capsys, *words):
    args = parsed(*words)
    args.run(args)
    return capsys.readouterr().out


def test_columns_shows_types_gaps_ranges_and_guesses(saved, capsys):
    text = "day;자치구;x\n2024-01-02;중구;1,5\n2024-01-01;서구;?\n2024-01-03;중구;-2\n"
    assert shown(capsys, saved(text)).splitlines() == [
        "3 rows, 3 columns",
        "",
        "column  type      missing  values",
        "day     date            0  2024-01-01 to 2024-01-03",
        "자치구  category        0  2 levels: '중구', '서구'",
        "x       number          1  -2 to 1.5",
        "",
        "- t.csv was split into cells at ';' (--sep).",
        "- t.csv: a comma was read as the decimal mark in 'x' (--decimal).",
        "- t.csv: '?' was read as missing in 'x' (--missing).",
    ]


def test_a_bad_column_does_not_hide_the_others(saved, capsys):
    text = shown(capsys, saved("x,y,z\n1,1,01/02/2024\n2,2,01/03/2024\n3,oops,\n"))
    assert "1 to 3" in text and "line 4, column 'y': 'oops'" in text and "--dates" in text


def test_names_and_cells_cannot_steer_the_terminal(saved, capsys):
    assert "\x1b" not in shown(capsys, saved("\x1b[2Jname,x\n\x1b[31mred,1\nblue,2\n" + "green,3\n" * 50))


def test_the_options_reach_the_reader(saved):
    args = parsed(
        saved("junk\n1,234~-9\n2,5~4\n"),
        *["--sep", "~", "--skip", "1", "--header", "0", "--decimal", ",", "--missing=-9"],
    )
    assert content(reading.source_from(args)).columns == {"col1": [1.234, 2.5], "col2": [None, 4]}


@pytest.mark.parametrize(
    ("terminal", "patience", "bar"), [(True, -1, True), (True, 60, False), (False, -1, False)]
)
def test_a_bar_shows_only_for_long_work_on_a_terminal(saved, monkeypatch, terminal, patience, bar):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(reading, "QUIET_SECONDS", patience)
    monkeypatch.setenv("TERM", "xterm")
    source = reading.source_from(parsed(saved("x\n" + "1\n" * 120_000)))
    assert content(source).columns == {"x": [1] * 120_000}
    assert ("120,000 rows" in screen.getvalue()) == bar
