"""Reading a column: each case is how people spell its cells, and what they mean by them."""

import csv
import io
from datetime import datetime, timedelta

import polars as pl
import pytest
from sources.reading import content, levels

import sumsq
from sumsq.messages import SumsqError
from sumsq.sources import Request, read


def table(cells, sep=",", name="v"):
    """The cells beside a column that tells nothing about them."""
    text = io.StringIO()
    csv.writer(text, delimiter=sep).writerows([("id", name), *((f"r{at}", c) for at, c in enumerate(cells))])
    return io.StringIO(text.getvalue())


def column(cells, sep=",", name="v", **options):
    return content(table(cells, sep, name), name, **options).columns[name]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["-.19", "+5.", "1e-3", "1.5D+02", " 7 "], [-0.19, 5, 0.001, 150, 7]),
        (["0.1", "0.30000000000000004", "5e-324"], [0.1, 0.1 + 0.2, 5e-324]),
        (["9007199254740993", "-1"], [2**53 + 1, -1]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1,355", "869"], [1355, 869]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1 234,5", "12\xa0000"], [1234.5, 12000]),
        (["$1,234", "-$2,000", "($3,500)"], [1234, -2000, -3500]),
        (["₩1,000", "₩25,000"], [1000, 25000]),
        (["3,000원", "500원"], [3000, 500]),
        (["2020년", "2021년"], [2020, 2021]),
        (["9.70%", "-1.5 %", "0"], [9.7, -1.5, 0]),
        (["−5", "１２", "7-"], [-5, 12, -7]),
        (["'12", '="7"', "3"], [12, 7, 3]),
        (["1248 CC", "998 CC"], [1248, 998]),
        (["23.4 km/l", "19 km/l"], [23.4, 19]),
        (["84m2", "59m2"], [84, 59]),
        (["Rs. 300", "Rs. 1,500"], [300, 1500]),
        (["24평", "32평"], [24, 32]),
        (["1,45,000 kms", "70,000 kms"], [145000, 70000]),
        (["273.1K", "300K"], [273.1, 300]),
        (["1.2M", "900.5K", "2.05B", "730"], [1_200_000, 900_500, 2_050_000_000, 730]),
        (["$1.1M", "$2M"], [1_100_000, 2_000_000]),
        (["€500K", "€1.5M", "€0"], [500_000, 1_500_000, 0]),
        (["1.2억원", "3500만원"], [120_000_000, 35_000_000]),
        (["12.5*", "13 p)", "14(e)", "15†", "6.2 p", "7"], [12.5, 13, 14, 15, 6.2, 7]),
    ],
)
def test_numbers(cells, numbers):
    assert column(cells) == numbers


@pytest.mark.parametrize(
    "mark",
    [
        "NA",
        "n/a",
        "N/A",
        "NaN",
        "null",
        "None",
        "?",
        "-",
        ".",
        "..",
        "...",
        "…",
        "***",
        "#N/A",
        "#DIV/0!",
        "#VALUE!",
        "#REF!",
    ],
)
def test_marks_for_missing(mark):
    assert column([mark, "1.5", "", "2", mark]) == [None, 1.5, None, 2, None]


@pytest.mark.parametrize(
    ("cells", "sep", "message"),
    [
        (["1,234", "2,345"], ",", "line 2, column 'v': '1,234' could be 1234 or 1.234.*--decimal"),
        (["1,234", "2,345"], "\t", "could be"),
        (["1.234", "2.345"], ";", "could be"),
        (["1.5", "2.5", "3,5"], ";", "line 4.*not a number with a decimal point"),
        (["1", "2", "about 7"], ",", "line 4, column 'v': 'about 7' is not a number"),
        (["500 g", "1 kg", "2 lb", "500 g"], ",", "not in the unit|is not a number"),
        (["<0.01", "<0.05", "<0.01"], ",", "'<0.01' is not a number.*C\\(…\\)"),
        (["5'11\"", "6'1\"", "5'11\""], ",", "is not a number"),
        (["2024-W05", "2024-W06", "2024-W05"], ",", "is not a number"),
        (["3. März 2024", "5. Mai 2024"], ",", "is not a number"),
        (["Jan-24", "Feb-24", "Jan-24"], ",", "is not a number"),
        (["150", "1.5m", "160", "170"], ",", "not in the unit"),
        (["1", "2", "2B"], ",", "is not a number"),
        (["5%", "6%", "0.07"], ",", "not in the unit"),
        (["$5", "$6", "€7"], ",", "not in the unit"),
        (["1", "2", "1_000"], ",", "is not a number"),
        (["1", "2", "10²"], ",", "is not a number"),
        (["01/02/2024", "03/04/2024"], ",", "day from the month.*--dates"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], ",", "line 4.*not a date in the order dmy"),
        (["2024-01-31", "2024-02-29", "2024-02-30"], ",", "line 4.*is not a date"),
    ],
)
def test_a_doubtful_cell_is_refused(cells, sep, message):
    with pytest.raises(SumsqError, match=message):
        column(cells, sep)


def test_the_rest_of_the_table_tells_the_decimal_mark(saved):
    assert content(saved("x;y\n1,234;0,5\n2,345;1,5\n")).columns["x"] == [1.234, 2.345]
    assert content(saved('x,y\n"1,234",0.5\n"2,345",1.5\n')).columns["x"] == [1234, 2345]
    assert content(saved('구,인구\n중구,"1,234"\n서구,"2,345"\n')).columns["인구"] == [1234, 2345]


def test_points_that_may_separate_thousands_are_never_decimals_in_silence(saved):
    assert content(saved("구;수\na;3.238\nb;831\nc;1.010\n")).columns["수"] == [3238, 831, 1010]
    with pytest.raises(SumsqError, match="could be"):
        content(saved("x;y\n3.238;0.5\n831;1.5\n1.010;2.5\n"))
    found = content(saved("x\ty\n3.238\t1\n1.010\t2\n"))
    assert (found.columns["x"], found.guesses) == ([3.238, 1.01], {"decimal_point"})


def test_options_settle_a_doubt():
    assert column(["1,234"], decimal=",") == [1.234]
    assert column(["1,234"], decimal=".") == [1234]
    assert column(["01/02/2024"], dates="dmy") == [datetime(2024, 2, 1)]
    assert column(["01/02/2024"], dates="mdy") == [datetime(2024, 1, 2)]
    assert column(["20240131"], name="date", dates="none") == [20240131]
    assert column(["-999.0", "X", "NA", "2.5"], missing=["-999", "X"]) == [None, None, None, 2.5]
    assert column(["-", "NA", "none", "some"], missing="none") == ["-", "NA", None, "some"]


def test_a_likely_code_for_missing_is_kept_with_a_note():
    found = content(table(["1.5", "-999", "2.5"]))
    assert (found.columns["v"], found.guesses) == ([1.5, -999, 2.5], {"code"})
    assert not content(table(["-800", "-999", "2.5"])).notes


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-03-25",
            "2024/3/25",
            "2024.03.25",
            "2024. 3. 25.",
            "2024년 3월 25일",
            "2024년 03월 25일 (월)",
        ),
        *("25/03/2024", "3/25/2024", "25.03.2024", "25-Mar-24", "March 25, 2024", "Mon, 25 Mar 2024"),
        *("25MAR2024", "20240325", "2024-03-25T00:00:00Z", "2024-03-25 09:00+09:00", "2024-03-25 오전 12:00"),
    ],
)
def test_spellings_of_one_date(cell):
    assert column([cell, cell], name="date") == [datetime(2024, 3, 25)] * 2


@pytest.mark.parametrize(
    "cell", ["2023-10", "2023.10", "202310", "2023년 10월", "Oct 2023", "2023Q4", "2023.4/4"]
)
def test_a_month_or_a_quarter_is_its_first_day(cell):
    assert column([cell, cell], name="시점") == [datetime(2023, 10, 1)] * 2


def test_times_of_day_and_durations():
    assert column(["2024-03-25 13:05:09.25", "3/25/2024 1:05 PM"]) == [
        datetime(2024, 3, 25, 13, 5, 9, 250_000),
        datetime(2024, 3, 25, 13, 5),
    ]
    assert column(["1:02:03", "36:00:00"]) == [timedelta(seconds=3723), timedelta(hours=36)]


def test_one_date_tells_the_order_of_all():
    assert column(["01/02/2024", "13/02/2024"]) == [datetime(2024, 2, 1), datetime(2024, 2, 13)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["US", "NA", "KR", ""], ["US", "NA", "KR", None]),
        (["public", "NA", "private", "?"], ["public", None, "private", None]),
        (["YES", "NO", "NA"], ["YES", "NO", None]),
        (["AA", "AG", "NA"], ["AA", "AG", None]),
        *(
            (cells, cells)
            for cells in (["1st", "2nd"], ["1반", "2반"], ["1A", "1B", "2A"], ["0-9", "10-19", "65+"])
        ),
        *((cells, cells) for cells in (["1. White", "2. No"], ["1 Yes", "2 No"], ["1_Good", "2_Fair"])),
        (["+", "-", "+"], ["+", "-", "+"]),
        (["None", "Mild", "Severe"], ["None", "Mild", "Severe"]),
        (["TRUE", "false"], ["True", "False"]),
        (["2010-11", "2011-12"], ["2010-11", "2011-12"]),
        ([" a", "a ", "\u1100\u1161"], ["a", "a", "가"]),
    ],
)
def test_levels(cells, expected):
    assert column(cells) == expected


def test_numbers_as_levels_keep_codes_apart_and_join_spellings():
    (batch,) = read(table(["1", "1.0", "007", "7", "NA"])).batches(Request({}, ("v",)), 10)
    assert levels(batch.labels["v"]) == ["1", "1", "007", "7", None]


def test_only_the_columns_that_are_used_can_fail(saved):
    assert content(saved('x,y,z\n1,1,"1,234"\n2,2,"2,345"\n3,oops,"3,456"\n'), "x").columns == {
        "x": [1, 2, 3]
    }


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["Nov-14", "Dec-14", "Jan-15", "Feb-15", "Mar-15"], datetime(2014, 11, 1)),
        (["Dec-98", "Dec-99"], datetime(1998, 12, 1)),
        (["15-Feb", "15-Jan", "14-Dec", "14-Nov"], datetime(2015, 2, 1)),
        (["Nov-01", "Dec-01", "Jan-01", "Feb-01", "Mar-01"], None),
        (["Oct-01", "Nov-01", "Dec-01", "Jan-15", "Feb-15", "Mar-15"], None),
        (["Nov-68", "Dec-68", "Jan-69", "Feb-69"], None),
        (["Jan-60", "Feb-60", "Mar-60", "Apr-60"], None),
        ([f"{day}-Apr" for day in range(10, 25)], None),
        (
            [f"{month}-{year}" for year in (16, 17, 15) for month in ("Mar", "Jun", "Sep", "Dec")],
            datetime(2016, 3, 1),
        ),
        ([f"{day}-Apr" for day in range(1, 10)], None),
        ([f"{day}-Apr." for day in range(10, 20)], None),
        ([f"{day} Apr" for day in range(1, 20)], None),
        (["Apr-29", "Apr-30", "May-01", "May-02", "May-03"], None),
        (["Apr-15 10:30", "May-15 10:30", "Jun-15 10:30", "Jul-15 10:30"], None),
    ],
)
def test_a_month_and_a_number_are_a_date_if_that_is_no_day(cells, first):
    if first is None:
        with pytest.raises(SumsqError):
            column(cells)
    else:
        assert sumsq.read(table(cells)).to_polars()["v"].cast(pl.Datetime)[0] == first


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["01-Jan", "01-Feb", "01-Mar", "01-Apr"], None),
        (["30-Sep", "30-Nov", "31-Jan", "31-Mar"], None),
        (["14-Nov", "14-Dec", "15-Jan", "15-Feb"], "dmy"),
        (["14-Nov", "14-Dec", "15-Jan", "15-Feb"], "none"),
        ([f"{day}-Apr" for day in range(5, 25)], "none"),
    ],
)
def test_days_of_some_months_stay_text(cells, dates):
    assert sumsq.read(table(cells), dates=dates).to_polars()["v"].to_list() == cells


@pytest.mark.parametrize("form", ["{}th Apr", "{} - Apr", "{}–Apr", "{}\xa0Apr"])
def test_a_day_and_its_month_are_never_a_number(form):
    try:
        values = column([form.format(day) for day in range(4, 20)])
    except SumsqError as error:
        assert "is not a number" in str(error)
    else:
        assert all(isinstance(value, str) for value in values)
