"""Levels that look like numbers keep their spelling, whichever rows are read first."""

import json

import numpy as np
import pandas as pd
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def within_slope(frame):
    x, y = (frame[name] - frame.groupby("k")[name].transform("mean") for name in "xy")
    return pytest.approx((x * y).sum() / (x * x).sum(), rel=1e-12)


def test_codes_that_differ_in_their_zeros(towns):
    frame = pd.DataFrame(towns | {"k": ["V58.0", "250.0", "250.00", "E11"] * 6})
    assert sumsq.ols("y ~ x | k", frame).coef["x"] == within_slope(frame)


@pytest.mark.parametrize("level", ["0.50", "-0.50", "+1", ".5", "5.", "1 000"])
def test_an_update_with_one_level_alone(towns, tmp_path, level):
    first = pd.DataFrame(towns | {"k": ["ctl", "sham", level, "veh"] * 6})
    later = first[first.k == level].assign(x=lambda rows: rows.x + 10)
    first.to_csv(tmp_path / "a.csv", index=False)
    later.to_csv(tmp_path / "b.csv", index=False)
    fit = sumsq.ols("y ~ x | k", tmp_path / "a.csv").update(tmp_path / "b.csv")
    assert fit.coef["x"] == within_slope(pd.concat([first, later], ignore_index=True))


def test_a_level_that_was_taken_for_a_number_is_not_mixed_with_one_as_written(towns, tmp_path):
    frames = [pd.DataFrame(towns | {"k": k}) for k in (["1.1", "1.10", "1.2"] * 8, ["1.10"] * 24)]
    frames[1]["x"] += 10
    files = [tmp_path / "all.csv", tmp_path / "one.csv"]
    for frame, path in zip(frames, files, strict=True):
        frame.to_csv(path, index=False)
    assert sumsq.ols("y ~ x | k", files).coef["x"] == within_slope(pd.concat(frames, ignore_index=True))
    with pytest.raises(sumsq.SumsqError, match="as it is written"):
        sumsq.ols("y ~ x | k", files[::-1])
    with pytest.raises(sumsq.SumsqError, match="as it is written"):
        sumsq.ols("y ~ x | k", files[0]).merge(sumsq.ols("y ~ x | k", files[1]))


def test_a_singletons_spelling_is_not_saved(towns, tmp_path):
    def meanings(level):
        sumsq.ols("y ~ x | g", towns | {"g": np.append(level, towns["g"][1:])}).save(tmp_path / "m.json")
        return json.loads((tmp_path / "m.json").read_text(encoding="utf-8"))["tally"]["meanings"]

    assert meanings("3.10") == meanings("z")
