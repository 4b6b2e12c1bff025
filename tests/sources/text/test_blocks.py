"""Long files, whose middle goes through polars: a late surprise is read right or refused."""

from datetime import datetime, timedelta

import pytest
from sources.reading import content

from sumsq.messages import SumsqError
from sumsq.sources import Request, read
from sumsq.sources.text.grids import decoding, delimited
from sumsq.sources.text.notation import blocks

N, LATE = 3000, 2000


@pytest.fixture(autouse=True)
def taken(monkeypatch):
    """Makes a few kilobytes count as long, and lists the pieces that polars took."""
    monkeypatch.setattr(decoding, "FIRST_BLOCK_BYTES", 8000)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(decoding, "TAIL_BYTES", 500)
    monkeypatch.setattr(delimited, "MIN_BYTES_FOR_POLARS", 0)
    pieces, split = [], blocks.Splitter.__call__
    monkeypatch.setattr(blocks.Splitter, "__call__", lambda *args: pieces.append(split(*args)) or pieces[-1])
    return pieces


def long_file(usual, late=None, sep=",", end="\n"):
    rows = [f"{at}{sep}{usual}{sep}row{at % 3}" for at in range(N)]
    if late is not None:
        rows[LATE] = f"{LATE}{sep}{late}{sep}row0"
    return end.join([sep.join("ivg"), *rows, ""])


@pytest.mark.parametrize(
    ("usual", "value", "late", "late_value"),
    [
        ("2", 2, "2.6", 2.6),
        ("2", 2, "2,6", 2.6),
        ("2", 2, "1,234,567", 1234567),
        ("2", 2, "1e3", 1000),
        ("2", 2, "9007199254740993", 2**53 + 1),
        ("2", 2, "123456789012345678901234567", 123456789012345678901234567),
        ("2.5", 2.5, "9007199254740993", 2**53 + 1),
        ("2.5", 2.5, "0.1234567890123456789", 0.1234567890123456789),
        ("2.5", 2.5, " 7 ", 7),
        ("2.5", 2.5, '"7.5"', 7.5),
        *(("2.5", 2.5, mark, None) for mark in ("", " ", '""', "NA", "NaN", "?", "#N/A", "-")),
        ("NA", None, "4.5", 4.5),
        ("", None, "text", "text"),
        ("1,234", 1.234, "0,5", 0.5),
        ("1,234", 1234, "1,234.5", 1234.5),
        ("1.234,5", 1234.5, "-2,5e-1", -0.25),
        ("$1,200.50", 1200.5, "($3)", -3),
        ("9.5%", 9.5, "-1 %", -1),
        ("01/02/2024", datetime(2024, 2, 1), "13/02/2024", datetime(2024, 2, 13)),
        ("2024-02-01", datetime(2024, 2, 1), "2024-02-01 10:30", datetime(2024, 2, 1, 10, 30)),
        (
            "2024-02-01T10:30:01.5Z",
            datetime(2024, 2, 1, 10, 30, 1, 500_000),
            "1 Feb 2024",
            datetime(2024, 2, 1),
        ),
        (
            "2/13/2024 12:05 AM",
            datetime(2024, 2, 13, 0, 5),
            "2/1/2024 1:05:09 PM",
            datetime(2024, 2, 1, 13, 5, 9),
        ),
        ("2024. 2. 1. 오후 1:05", datetime(2024, 2, 1, 13, 5), "2024-02-01 24:00", datetime(2024, 2, 2)),
        ("01/02/24 10:30", datetime(2024, 2, 1, 10, 30), "13/02/99", datetime(1999, 2, 13)),
        ("1:00:00", timedelta(hours=1), "0:00:30", timedelta(seconds=30)),
        ("a", "a", "서울", "서울"),
    ],
)
def test_a_late_cell_is_read_right(saved, taken, usual, value, late, late_value):
    found = content(saved(long_file(usual, late, "\t")), "v").columns["v"]
    assert found == [value] * LATE + [late_value] + [value] * (N - LATE - 1)
    assert any(taken)


@pytest.mark.parametrize("names", ["v", "ivg"])
@pytest.mark.parametrize(
    ("usual", "late"),
    [
        *(
            ("2.5", late)
            for late in ("about 7", "2,6", "1_0", "0x10", "7%", "1.5.2", "2.5 3", "true", "1e", "1\t2")
        ),
        *(("2", late) for late in ("7x", "2 3", "--2", "1\t2")),
        ("2,5", "2.5"),
        ("5%", "0.05"),
        ("13/02/2024", "02/13/2024"),
        ("2024-02-01", "2024-02-30"),
        ("2024-02-01 10:30", "2024-02-30 10:30"),
        ("2024-02-01 10:30", "2024-02-01 13:30 PM"),
    ],
)
def test_a_late_contradiction_is_refused_at_its_line(saved, usual, late, names):
    with pytest.raises(SumsqError, match=f"t.csv, line {LATE + 2}"):
        content(saved(long_file(usual, late, "\t")), *names)


@pytest.mark.parametrize("names", ["i", "ivg"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("aside", ["", ",,", "# a remark", "i,v,g", '"i","v","g"', "-----"])
def test_late_lines_that_are_no_data_keep_rows_and_line_numbers_right(saved, aside, end, names):
    source = read(saved(long_file("2.5", end=end).replace(f"{end}{LATE},", f"{end}{aside}{end}{LATE},")))
    assert content(source, *names).columns["i"] == list(range(N))
    *_, last = source.batches(Request({"i": "number", "v": "number"}, ("g",)), N)
    assert str(last.place(last.n - 1)) == f"t.csv, line {N + 2}"


def test_line_breaks_in_quotes_may_cross_blocks(saved):
    found = content(saved(long_file('"one\n2,3,two"'))).columns
    assert (found["i"], set(found["v"])) == (list(range(N)), {"one 2,3,two"})


def test_a_row_that_starts_with_an_error_is_no_comment(saved):
    found = content(saved(long_file("2.5").replace(f"\n{LATE},", "\n#N/A,"))).columns
    assert (found["i"][LATE], found["v"]) == (None, [2.5] * N)


@pytest.mark.parametrize("first", [True, False])
def test_the_total_of_a_long_file_is_left_out_on_every_pass(saved, first):
    header, rows = long_file("2.5").split("\n", 1)
    total = f",{2.5 * N},Total\n"
    source = read(saved(f"{header}\n{total * first}{rows}{total * (not first)}\nSource: a survey\n"))
    for _ in range(2):
        found = content(source, "v")
        assert (found.columns["v"], found.guesses) == ([2.5] * N, {"total", "footnotes"})


@pytest.mark.parametrize("encoding", ["utf-8", "cp949", "utf-16"])
def test_the_first_letter_beyond_ascii_may_come_late(saved, encoding):
    assert content(saved(long_file("a", "서울특별시").encode(encoding))).columns["v"][LATE] == "서울특별시"


def test_cells_come_as_written_and_line_up_with_their_batch(saved):
    pairs = list(read(saved(long_file("2.50", '"$1,000"'))).with_cells(Request({"i": "number"}), 300))
    for batch, cells in pairs:
        assert cells["i"].to_list() == [f"{value:.0f}" for value in batch.numbers["i"].rounded()]
    written = [cell for _, cells in pairs for cell in cells["v"]]
    assert written == ["2.50"] * LATE + ["$1,000"] + ["2.50"] * (N - LATE - 1)


def test_rows_to_skip_may_fill_many_blocks(saved):
    assert content(saved(long_file("2.5")), skip=LATE + 1, header=0).columns["col1"] == list(range(LATE, N))


@pytest.mark.parametrize(("sep", "end"), [(" ", "\n"), ("   ", " \r\n  "), (" \t", "\n")])
def test_cells_between_spaces(saved, taken, sep, end):
    found = content(saved(long_file("a", '"two  words"', sep, end))).columns
    assert (found["i"], found["v"][LATE - 1 : LATE + 1]) == (list(range(N)), ["a", "two words"])
    assert any(taken)


def test_a_late_gap_between_spaces_is_refused(saved):
    with pytest.raises(SumsqError, match=f"line {LATE + 2} has 2 cells"):
        content(saved(long_file("2.5", "", " ")))
