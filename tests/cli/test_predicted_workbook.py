"""The input's cells in a workbook of predictions."""

import openpyxl
import pytest

import sumsq


def column_of(run, folder, fitted, new, letter):
    (folder / "fitted.csv").write_text(fitted)
    (folder / "new.csv").write_text(new)
    sumsq.ols("y ~ x", folder / "fitted.csv").save(folder / "m.json")
    assert run("predict", folder / "m.json", folder / "new.csv", "-o", folder / "out.xlsx").code == 0
    return [cell.value for cell in openpyxl.load_workbook(folder / "out.xlsx").active[letter][1:4]]


POINTS, COMMAS = "x,y\n1.5,1\n2,3\n3,4\n", "x;y\n1,5;1\n2;3\n3;4\n"


@pytest.mark.parametrize(
    ("fitted", "cells", "expected"),
    [
        (POINTS, ["1,200", "300", "12,345.5"], [1200, 300, 12345.5]),
        (POINTS, ["3,000", "3500", "2500"], [3000, 3500, 2500]),
        (POINTS, ["1 200", "1 200 000", "5"], [1200, 1_200_000, 5]),
        (POINTS, ["1e5", "1.5E-05", "n/a"], [1e5, 1.5e-5, "n/a"]),
        (COMMAS, ["1.200", "2.500", "7"], [1200, 2500, 7]),
        (COMMAS, ["1,200", "3,5", "-"], [1.2, 3.5, "-"]),
    ],
)
def test_the_models_column_has_the_numbers_that_it_read(run, tmp_path, fitted, cells, expected):
    new = "x;k\n" + "".join(f"{cell};a\n" for cell in cells)
    assert column_of(run, tmp_path, fitted, new, "A") == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e-07", "-", "3"], [1e-7, "-", 3]),
        (["1.5E-05", "#N/A", "3"], [1.5e-5, "#N/A", 3]),
        (["001", "002", "13"], None),
        (["01.100", "038.110", "250.000"], None),
        (["1,2", "2,10", "2,1"], None),
        (["1E5", "2E3", "12E10"], None),
        (["3%", "4%", "5%"], None),
        (["north", "7", "east"], None),
    ],
)
def test_any_other_has_numbers_only_if_they_are_plain(run, tmp_path, cells, expected):
    new = "x,other\n" + "".join(f'{x},"{cell}"\n' for x, cell in enumerate(cells))
    assert column_of(run, tmp_path, POINTS, new, "B") == (expected or cells)
