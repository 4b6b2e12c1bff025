"""The input's cells in a workbook of predictions."""

import openpyxl
import pytest

import sumsq


@pytest.mark.parametrize(
    ("sep", "cells", "expected"),
    [
        (",", ['"1,200"', "300", '"12,345.5"'], [1200, 300, 12345.5]),
        (";", ["1.200,5", "3,5", "7"], [1200.5, 3.5, 7]),
        (";", ["1,200", "3,5", "7"], [1.2, 3.5, 7]),
        (",", ["1e-07", "-", "3"], [1e-7, "-", 3]),
        (",", ["001", "002", "13"], ["001", "002", "13"]),
        (",", ["3%", "4%", "5%"], ["3%", "4%", "5%"]),
        (",", ["1", "2b", "3"], ["1", "2b", "3"]),
    ],
)
def test_numbers_are_numbers_and_codes_are_text(run, tmp_path, sep, cells, expected):
    sumsq.ols("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 4]}).save(model := tmp_path / "m.json")
    lines = [f"x{sep}other", *(f"{x}{sep}{cell}" for x, cell in enumerate(cells))]
    (new := tmp_path / "new.csv").write_text("\n".join(lines) + "\n")
    assert run("predict", model, new, "-o", tmp_path / "out.xlsx").code == 0
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:4]] == expected
