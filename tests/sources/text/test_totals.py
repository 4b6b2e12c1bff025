"""Rows that sum up the others."""

import pytest
from sources.reading import content

ROWS = "a,10,0.5\nb,25,0.25\nc,40,0.75\nd,55,0.5\n"
X = [10, 25, 40, 55]


def x_and_guesses(saved, rows, **options):
    found = content(saved("g,x,rate\n" + rows), "x", **options)
    return found.columns["x"], found.guesses


@pytest.mark.parametrize(
    "label", ["Total", "TOTAL:", "Grand total", "합계", "합 계", "계", "총계", "전국", "Summe"]
)
def test_a_labelled_sum_at_either_end_is_left_out(saved, label):
    total = f"{label},130,0.51\n"
    assert x_and_guesses(saved, ROWS + total) == x_and_guesses(saved, total + ROWS) == (X, {"total"})


@pytest.mark.parametrize(
    ("rows", "x", "guesses"),
    [
        (ROWS + "Total,130,2\nAverage,32.5,0.5\n", X, {"total"}),
        (ROWS + "\nTotal,130,\n\nSource: a survey\n", X, {"total", "footnotes"}),
        (ROWS + "Total,90,0.1\n", [*X, 90], {"total_label"}),
        ("전국,31,0.5\n" + ROWS, X, {"named_total"}),
        (ROWS + "합계,400,0.5\n", X, {"named_total"}),
        ("a,10,1\nb,25,2\n전국,7,1\nc,40,4\nd,55,4\n", [10, 25, 7, 40, 55], {"total_label"}),
        (ROWS + "Seoul,130,0.1\n", [*X, 130], {"total_sum"}),
        (ROWS + "All,130,0.1\n", [*X, 130], {"total_label"}),
        (ROWS + "All,130,2\n", X, {"total"}),
        (ROWS + "Total Recall,7,0.1\n", [*X, 7], set()),
        ("Total Wine,7,1\n" + ROWS + "teetotal,130,0.1\n", [7, *X, 130], set()),
        ("a,10,1\nb,25,2\nAsia total,35,3\nc,40,4\nd,55,4\nEurope total,95,8\n", X, {"subtotals"}),
        (ROWS + "Totally,7,0.1\n", [*X, 7], set()),
        ("a,10,1\nb,25,2\nSubtotal,35,3\nc,40,4\nSubtotal,40,4\nTotal,75,7\n", X[:3], {"total", "subtotals"}),
        ("계,35,1\n남,10,1\n여,25,1\n계,95,1\n남,40,1\n여,55,1\n", X, {"subtotals"}),
        ("전국,7,1\n전국,8,1\na,10,1\na,25,1\nb,40,1\nb,55,1\n", [7, 8, *X], {"total_labels"}),
        ("average,10,1\npoor,25,2\ngood,40,3\naverage,55,4\n", X, set()),
    ],
)
def test_it_takes_both_a_label_and_a_sum(saved, rows, x, guesses):
    assert x_and_guesses(saved, rows) == (x, guesses)


@pytest.mark.parametrize("last", ["Total,130,2\n", "Total,90,0.1\n", "Seoul,130,0.1\n"])
def test_the_option_decides_either_way(saved, last):
    assert x_and_guesses(saved, ROWS + last, totals="drop")[0] == X
    assert x_and_guesses(saved, ROWS + last, totals="keep") == ([*X, int(last.split(",")[1])], set())


def test_a_stray_in_an_unused_column_does_not_hide_the_total(saved):
    assert x_and_guesses(saved, ROWS.replace("0.25", "oops") + "Total,130,2\n") == (X, {"total"})


@pytest.mark.parametrize("first", [0, 1, 2, 10])
def test_no_row_is_lost_beside_a_national_row_for_each_year(saved, first):
    counts = [
        (32, 48),
        (65, 93),
        (79, 19),
        (60, 64),
        (7, 86),
        (14, 61),
        (84, 59),
        (39, 24),
        (87, 52),
        (73, 71),
    ]
    rows = [f"{2021 + at % 2},r{at // 2},{x},{y}\n" for at, (x, y) in enumerate(counts)]
    rows[first:first] = ["2021,전국,289,264\n", "2022,전국,251,313\n"]
    assert content(saved("year,region,x,y\n" + "".join(rows)), "x").columns["x"] == [x for x, _ in counts]


def test_the_shares_of_two_groups_are_no_breakdown(saved):
    few = [(51.31, 48.27), (46.85, 46.09), (1.84, 5.64)]
    many = [
        (21.87, 13.06),
        (15.02, 12.23),
        (10.79, 21.29),
        (9.5, 12.38),
        (5.98, 9.09),
        (5.73, 5.7),
        (31.11, 26.25),
    ]
    rows = "".join(f"p{at},{x},{y}\n" for at, (x, y) in enumerate(few + many))
    assert content(saved("party,x,y\n" + rows), "x").columns["x"] == [x for x, _ in few + many]


def test_a_word_for_all_that_is_not_the_rows_name_marks_no_total(saved):
    rows = "film,rating,x\na,전체,10\nb,15세,25\nc,15세,40\nd,12세,57\ne,청불,31\n"
    assert content(saved(rows), "x").columns["x"] == [10, 25, 40, 57, 31]


def test_a_currency_among_others_is_no_total(saved):
    codes = ["AFN", "ALL", "DZD", "EUR", "AOA", "XCD", "ARS", "AMD", "AUD", "AZN", "BHD", "BDT", "BBD", "BYN"]
    rows = "".join(f"{code},{i % 5},{i * i % 11}\n" for i, code in enumerate(codes))
    x, guesses = x_and_guesses(saved, rows, totals="drop")
    assert x == [i % 5 for i in range(len(codes))] and not guesses
