"""Layouts that statistical offices, weather services and survey tools hand out, and their look-alikes."""

import csv
import io
import json
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from oracle import least_squares

import sumsq
from sumsq import SumsqError, SumsqWarning

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def test_every_public_layout_gives_its_fit(shared, layout):
    cases = json.loads((shared / "layouts/expected.json").read_text("utf-8"))
    (case,) = (case for case in cases if case["file"] == layout)
    fit = sumsq.ols(case["formula"], shared / "layouts" / layout)
    assert (fit.n, [term.strip("`") for term in fit.coef]) == (case["n"], case["terms"])
    assert list(fit.coef.values()) == pytest.approx(case["coefficients"], rel=1e-8)


def pytest_generate_tests(metafunc):
    if "layout" in metafunc.fixturenames:
        index = metafunc.config.rootpath.parent / "shared/data/layouts/expected.json"
        cases = json.loads(index.read_text("utf-8")) if index.exists() else []
        metafunc.parametrize("layout", [case["file"] for case in cases])


def as_csv(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


forms = pytest.mark.parametrize("form", [as_csv, as_xlsx], ids=["csv", "xlsx"])


def assert_fits(fit, pairs):
    x, y = zip(*pairs, strict=True)
    assert fit.n == len(pairs)
    assert list(fit.coef.values()) == pytest.approx(least_squares([x], y).coef, rel=1e-12)


def nested(tree, above=True, seed=0, rounded=False):
    """Rows of a name and three numbers, with each branch's sums; and the leaves' first two numbers."""
    rng, leaves = np.random.default_rng(seed), []

    def shown(values):
        return [round(value, 1) if rounded else int(value) for value in values.tolist()]

    def walk(name, children):
        if not children:
            values = rng.uniform(100, 900, 3) if rounded else rng.integers(1000, 90_000, 3)
            leaves.append(shown(values)[:2])
            return [[name, *shown(values)]], values
        parts = [walk(*child) for child in branches(children)]
        total, rows = sum(values for _, values in parts), [row for rows, _ in parts for row in rows]
        own = [[name, *shown(total)]]
        return own + rows if above else rows + own, total

    def branches(children):
        return children.items() if isinstance(children, dict) else [(name, None) for name in children.split()]

    return [row for branch in branches(tree) for row in walk(*branch)[0]], leaves


ENGLISH = {"Northam": "Ash Birch Cedar", "Southam": "Elm Fir Hazel Larch Maple", "Westam": "Oak Pine"}
KOREAN = {
    "새벽도": "달군 별군 해군 빛군",
    "노을시": "윗구 아랫구 가운데구",
    "바람도": "샛군 하늬군 마군",
    "이슬시": "앞구 뒷구",
}
TREES = {
    "English": ENGLISH,
    "Korean": KOREAN,
    "English, three deep": {"Mainland": ENGLISH, "Isles": {"Inner": "Rowan Yew Alder", "Outer": "Lime Teak"}},
    "Korean, under one country": {"한누리": KOREAN},
}


@forms
@pytest.mark.parametrize("above", [True, False], ids=["above", "below"])
@pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
def test_sums_with_no_label_are_left_out_with_a_warning(saved, form, tree, above):
    rows, leaves = nested(tree, above)
    with pytest.warns(SumsqWarning):
        fit = sumsq.ols("y ~ x", saved(form([["area", "x", "y", "z"], *rows])))
    assert_fits(fit, leaves)


@pytest.mark.parametrize("above", [True, False], ids=["above", "below"])
@pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
def test_sums_that_were_rounded_on_their_own_are_left_out(saved, tree, above):
    rows, leaves = nested(tree, above, seed=1, rounded=True)
    assert_fits(sumsq.ols("y ~ x", saved(as_csv([["area", "x", "y", "z"], *rows]))), leaves)


def test_a_rate_beside_the_counts_does_not_hide_the_sums(saved):
    rows, leaves = nested(KOREAN, seed=2)
    rows = [[*row, round(100 * row[1] / row[2], 1)] for row in rows]
    assert_fits(sumsq.ols("y ~ x", saved(as_csv([["지역", "x", "y", "z", "비율"], *rows]))), leaves)


def test_sums_with_no_label_can_be_kept(saved):
    rows, _ = nested(ENGLISH)
    data = sumsq.read(saved(as_csv([["area", "x", "y", "z"], *rows])), totals="keep")
    assert_fits(sumsq.ols("y ~ x", data), [row[1:3] for row in rows])


def counts(seed, highest, rows):
    return np.random.default_rng(seed).integers(0, highest + 1, (rows, 2)).tolist()


FIBONACCI = [1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987, 1597, 2584, 4181]
LOOK_ALIKES = {
    **{f"counts to {top} in {n} rows": counts(n, top, n) for top in (1, 3, 9) for n in (8, 30, 400)},
    "small counts that add up": [[3, 2], [1, 1], [2, 1], [4, 3], [1, 2], [3, 1], [2, 2], [1, 0], [1, 2]],
    "mostly zeros": [[0, 0]] * 5 + [[120, 310]] * 2 + [[0, 0]] * 4 + [[75, 140], [0, 0], [75, 140]],
    "cumulative": np.cumsum(counts(3, 900, 20), axis=0).tolist(),
    "even steps": [[1000 * i, 2500 * i] for i in range(1, 13)],
    "even steps down": [[1000 * i, 2500 * i] for i in range(12, 0, -1)],
    "doubling": [[125 * 2**i, 375 * 2**i] for i in (0, *range(10))],
    "halving": [[125 * 2**i, 375 * 2**i] for i in (*range(9, -1, -1), 0)],
    "Fibonacci": [[FIBONACCI[i], FIBONACCI[i + 1]] for i in range(17)],
    "Fibonacci down": [[FIBONACCI[i], FIBONACCI[i + 1]] for i in range(16, -1, -1)],
    "readings in pairs": [pair for pair in counts(4, 9000, 8) for _ in range(2)],
    "sums in one column": [[row[1], 700 + 37 * at**2] for at, row in enumerate(nested(ENGLISH)[0])],
    "one sum by chance": [
        *counts(5, 9000, 20),
        [7310, 5120],
        [4100, 2100],
        [3210, 3020],
        *counts(6, 9000, 20),
    ],
}


@pytest.mark.parametrize("pairs", LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_rows_that_only_resemble_sums_are_all_kept(saved, pairs):
    names = (f"Plot {chr(65 + at % 26)}{chr(97 + at // 26)}" for at in range(len(pairs)))
    rows = [[name, *pair] for name, pair in zip(names, pairs, strict=True)]
    assert_fits(sumsq.ols("y ~ x", saved(as_csv([["site", "x", "y"], *rows]))), pairs)


@forms
@pytest.mark.parametrize(
    "labels", [("Total", "Last year", "Change (%)"), ("합계", "전년", "증감", "증감률"), ("Total", "Target")]
)
def test_the_table_ends_at_a_total_that_derived_rows_follow(saved, form, labels):
    rows, leaves = nested("Ash Birch Cedar Elm Fir Hazel Larch", seed=3)
    total = np.sum([row[1:] for row in rows], axis=0)
    before = total * 9 // 10
    derived = [total, before, *[total - before] * (len(labels) == 4), np.round(100 * (total / before - 1), 1)]
    rows += [[label, *values.tolist()] for label, values in zip(labels, derived, strict=False)]
    with pytest.warns(SumsqWarning):
        fit = sumsq.ols("y ~ x", saved(form([["shop", "x", "y", "z"], *rows])))
    assert_fits(fit, leaves)


def test_a_name_like_a_total_ends_no_table(saved):
    rows, leaves = nested("Ash Birch Cedar Elm Fir Total Hazel Larch", seed=4)
    assert_fits(sumsq.ols("y ~ x", saved(as_csv([["firm", "x", "y", "z"], *rows]))), leaves)


@forms
@pytest.mark.parametrize(("whole", "subtotal"), [("전국", "소계"), ("Total", "Subtotal")])
def test_a_city_that_is_listed_with_its_wards_counts_once(saved, form, whole, subtotal):
    provinces = {
        "새벽도": "달군 별군 해군",
        "노을도": {"들녘군": None, "큰샘시": "윗구 아랫구", "숲군": None, "너른시": "앞구 뒷구 옆구"},
        "바람도": "샛군 하늬군",
    }
    (rows, leaves), table, province = nested({whole: provinces}, seed=5), [], whole
    for name, *values in rows:
        province = name if name in provinces else province
        table.append([province, subtotal if name == province else name, *values])
    assert_fits(sumsq.ols("y ~ x", saved(form([["시도", "시군구", "x", "y", "z"], *table]))), leaves)


PROSE = [
    "Riverside Gauge (lower weir)\n"
    "Flows are daily means, and were checked against the hand gauge (twice a year) by the keeper.\n"
    "A day on which the float stuck is shown as  ---.\n",
    "Notes on this record\n"
    "The weir was rebuilt in the spring of the second year, and earlier levels were adjusted to match.\n"
    "Values with a * after them are estimates (see the report).\n"
    "Anything lost (for any reason at all) appears as  ---.\n"
    "Ask the keeper before you quote it.\n",
]


@pytest.mark.parametrize("prose", PROSE, ids=["short", "long"])
@pytest.mark.parametrize("units", ["", "                   m    m3/s    degC\n"], ids=["names", "units"])
def test_sentences_above_aligned_columns_leave_their_names_alone(saved, prose, units):
    values = np.random.default_rng(6).uniform(1, 60, (18, 3)).round(1).tolist()
    lines = [
        f"{2001 + at // 6:7}{1 + at % 6:5}{a:8.1f}{b:8.1f}{'---' if at in (4, 11) else c:>8}\n"
        for at, (a, b, c) in enumerate(values)
    ]
    path = saved(prose + "   year  day   level    flow    temp\n" + units + "".join(lines))
    assert sumsq.read(path).to_polars().columns == ["year", "day", "level", "flow", "temp"]
    assert_fits(sumsq.ols("flow ~ level", path), [row[:2] for row in values])
    assert sumsq.ols("flow ~ temp", path).n == 16


@pytest.mark.parametrize("repeat", [False, True], ids=["one header", "two headers"])
@pytest.mark.parametrize("starred", [0, 6])
@pytest.mark.parametrize("name", ["East", "West"])
def test_stars_that_fill_a_field_are_parted_from_the_number_before(saved, repeat, starred, name):
    rows = np.random.default_rng(7).integers(-99, 200, (10, 3)).tolist()
    rows[starred][["North", "East", "West"].index(name)] = None
    lines = [
        f"{1880 + at}" + "".join("******" if value is None else f"{value:6}" for value in row) + "\n"
        for at, row in enumerate(rows)
    ]
    header = "Year North  East  West\n"
    lines.insert(4, ("\n" + header) * repeat)
    path = saved(
        "Tide heights in cm\n\n   Notes: from the harbour books;  ****** = missing\n\n"
        + header
        + "".join(lines)
    )
    assert_fits(sumsq.ols("North ~ Year", path), [(1880 + at, row[0]) for at, row in enumerate(rows)])
    assert_fits(sumsq.ols("West ~ East", path), [row[1:] for row in rows if None not in row])


@forms
@pytest.mark.parametrize(
    ("stubs", "bands"),
    [
        (["행정구역", "성별"], ["0 - 4세", "5 - 9세", "85+"]),
        (["Region", "Sex"], ["15 - 24", "25 - 54", "55+"]),
    ],
    ids=["Korean", "English"],
)
@pytest.mark.parametrize("least", [500, 3000], ids=["counts around the year", "counts above it"])
def test_a_year_above_bands_is_part_of_the_header(saved, form, stubs, bands, least):
    values = np.random.default_rng(8).integers(least, least + 3000, (8, 3)).tolist()
    rows = [
        [None if at % 2 else f"Area {'ABCD'[at // 2]}", "FM"[at % 2], *row] for at, row in enumerate(values)
    ]
    fit = sumsq.ols(
        f"`{bands[1]}` ~ `{bands[0]}`", saved(form([[*stubs, *[2023] * 3], [*stubs, *bands], *rows]))
    )
    assert_fits(fit, [row[:2] for row in values])
    assert list(fit.coef)[1].strip("`") == f"2023 {bands[0]}"


def marked(text, mark, raised="superscript"):
    return CellRichText([text, TextBlock(InlineFont(vertAlign=raised, b=True), mark)])


@pytest.mark.parametrize("mark", ["2)", "3", "a", "1,2"])
@pytest.mark.parametrize("where", [0, 1], ids=["year", "value"])
def test_a_superscript_is_no_part_of_a_number(saved, mark, where):
    pairs = [[1995 + at, 40.5 + at * at % 11] for at in range(9)]
    rows = [list(pair) for pair in pairs]
    rows[3][where] = marked(str(rows[3][where]), mark)
    assert_fits(sumsq.ols("price ~ year", saved(as_xlsx([["year", "price"], *rows]))), pairs)


def test_digits_that_are_only_bold_stay_in_their_number(saved):
    rows = [["x", "y"], [10, 1], [marked("2", "5", raised=None), 4], [30, 2], [45, 8]]
    assert_fits(sumsq.ols("y ~ x", saved(as_xlsx(rows))), [(10, 1), (25, 4), (30, 2), (45, 8)])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12,500", "0,000", "1,204,000", "8,250"], [12_500, 0, 1_204_000, 8250]),
        (["0,000 km", "2,45,000 km", "18,000 km", "6,500 km"], [0, 245_000, 18_000, 6500]),
        (["0,000", "0,125", "1,5", "2,250"], [0, 0.125, 1.5, 2.25]),
    ],
    ids=["thousands", "lakhs", "decimals"],
)
def test_a_zero_with_a_comma_follows_its_column(saved, cells, values):
    path = saved(as_csv([["x", "y"], *zip(cells, [3, 1, 4, 7], strict=True)]))
    assert_fits(sumsq.ols("y ~ x", path), list(zip(values, [3, 1, 4, 7], strict=True)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compression", ["gzip", "xz", None])
@pytest.mark.parametrize("form", ["rds", "rda"])
def test_a_data_frame_saved_by_r_is_read(saved, towns, form, compression):
    rdata = pytest.importorskip("rdata")
    rows = pd.DataFrame({"x": towns["x"] / 2, "y": towns["y"].astype("int32")})
    rows["g"] = pd.Categorical(towns["g"], ["c", "a", "b"])
    rows.loc[5, "x"] = np.nan
    getattr(rdata, f"write_{form}")("f", rows if form == "rds" else {"towns": rows}, compression=compression)
    assert dict(sumsq.ols("y ~ x + g", "f").coef) == dict(sumsq.ols("y ~ x + g", rows).coef)


PAIRS = [(1, 3), (2, 4), (4, 9), (7, 11), (8, 17)]
TABLE = as_csv([("x", "y"), *PAIRS])


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "others",
    [
        {"readme.md": "# Trial\n\nFive plots, measured once.\n"},
        {"LICENSE": "Free to use.\n", "docs/codebook.pdf": b"%PDF-1.4\n\0\1\2"},
        {"codebook.csv": "name,meaning\nx,dose\ny,height\n"},
        {"sites.csv": "x,z\n1,2\n3,5\n4,4\n"},
    ],
    ids=["readme", "licence and pdf", "codebook", "another table"],
)
def test_the_formula_picks_the_table_in_a_zip(saved, others):
    assert_fits(sumsq.ols("y ~ x", saved(zipped(others | {"trial/plots.csv": TABLE}), "t.zip")), PAIRS)


def test_two_tables_in_a_zip_that_both_suit_are_not_chosen_between(saved):
    with pytest.raises(SumsqError, match=r"t\.zip"):
        sumsq.ols("y ~ x", saved(zipped({"a.csv": TABLE, "b.csv": TABLE + "9,30\n"}), "t.zip"))


@forms
def test_a_survey_export_is_named_by_its_first_row(saved, form):
    names = ["ResponseId", "Duration (in seconds)", "Q3_1", "Q7"]
    questions = [
        "Response ID",
        "Duration (in seconds)",
        "Rate these - Price, in all",
        "How far do you travel?",
    ]
    ids = [
        json.dumps({"ImportId": each}, separators=",:")
        for each in ("_recordId", "duration", "QID3_1", "QID7")
    ]
    rows = [[f"R_{'abcde'[at]}", 60 + 7 * at, *pair] for at, pair in enumerate(PAIRS)]
    path = saved(form([names, questions, ids, *rows]))
    assert sumsq.read(path).to_polars().columns == names
    assert_fits(sumsq.ols("Q7 ~ Q3_1", path), PAIRS)


@pytest.mark.parametrize(
    "note",
    [
        "Source: an invented poll of shops.\nFigures are balances, adjusted for the season. See sheet 3.",
        "자료: 가상의 상점 조사.\n수치는 계절조정을 거친 값이며, 자세한 내용은 마지막 시트를 참고하십시오.",
    ],
    ids=["English", "Korean"],
)
@pytest.mark.parametrize("stamp", [None, datetime(2023, 11, 20)], ids=["alone", "stamped"])
def test_a_source_note_does_not_name_the_column_below_it(saved, note, stamp):
    rows = [[datetime(2015 + at, 6, 30), *pair] for at, pair in enumerate(PAIRS)]
    path = saved(as_xlsx([[note, None, stamp], [None, "Orders", "Stocks"], *rows]))
    assert sumsq.read(path).to_polars().columns == ["col1", "Orders", "Stocks"]
    assert_fits(sumsq.ols("Stocks ~ Orders", path), PAIRS)


def test_a_short_name_above_a_blank_one_still_names_its_column(saved):
    rows = [[datetime(2015 + at, 6, 30), *pair] for at, pair in enumerate(PAIRS)]
    path = saved(as_xlsx([["Date", "Shops", "Shops"], [None, "Orders", "Stocks"], *rows]))
    assert sumsq.read(path).to_polars().columns == ["Date", "Shops Orders", "Shops Stocks"]


@forms
def test_a_doubled_space_in_a_level_raises_no_question(saved, form):
    levels = ["under 5 km", "over 5 km", "under  5 km", "over 5   km", "under 5 km", "over 5 km"]
    fit = sumsq.ols(
        "y ~ trip", saved(form([["trip", "y"], *zip(levels, [1, 10, 2, 14, 6, 12], strict=True)]))
    )
    assert dict(fit.coef) == {"Intercept": 12, "trip[under 5 km]": -9}
