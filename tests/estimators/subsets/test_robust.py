from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from subsets import CASES, mixed, quietly

import sumsq
from sumsq.estimators.subsets import influence

KINDS = {
    **{kind: {"vcov": kind} for kind in ("HC0", "HC1", "HC2", "HC3")},
    "one way": {"cluster": "firm"},
    "two ways": {"cluster": ["firm", "year"]},
}


@pytest.fixture(params=["swept", "one by one"])
def way(request, monkeypatch):
    monkeypatch.setattr(influence, "MIN_COMPILED_GROUPS", 0 if request.param == "swept" else 99)


def panel(sizes, seed=1):
    i = np.arange(sum(sizes))
    frame = mixed(len(i), seed).with_columns(
        g=np.repeat(np.arange(len(sizes)), sizes), firm=i % 7, year=i % 5
    )
    return frame.sample(fraction=1, shuffle=True, seed=2)


def line_by_fractions(rows, kind):
    """The variance of a line's slope."""
    x, y = (np.array(list(map(Fraction, rows[name]))) for name in "xy")
    x, y, n = x - x.sum() / len(x), y - y.sum() / len(y), len(x)
    scores, complement = x * (y - x * (x @ y) / (x @ x)) / (x @ x), 1 - Fraction(1, n) - x * x / (x @ x)

    def clustered(*names):
        cells = rows.with_row_index().group_by(names).agg("index")["index"].to_list()
        return sum(scores[cell].sum() ** 2 for cell in cells)

    if kind.startswith("HC"):
        total = (scores**2 / complement ** max(int(kind[2]) - 1, 0)).sum()
        return total * n / (n - 2) if kind == "HC1" else total
    if kind == "one way":
        return clustered("firm") * 7 / 6 * (n - 1) / (n - 2)
    return (clustered("firm") + clustered("year") - clustered("firm", "year")) * 5 / 4 * (n - 1) / (n - 2)


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "change", [pl.col("x"), pl.col("x") + 1e13, pl.col("x") * (1 + 1e9 * (pl.int_range(150) == 0))]
)
def test_errors_agree_with_fractions(kind, change):
    frame = panel([40, 50, 60]).with_columns(change)
    table = sumsq.by_group("y ~ x", frame, by="g", **KINDS[kind]).filter(term="x")
    for g, error in table.select("g", "std_error").rows():
        truth = float(line_by_fractions(frame.filter(g=g), kind))
        assert error == (pytest.approx(truth**0.5, rel=1e-9, abs=0) if truth > 0 else None)


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("kind", ["HC3", "two ways"])
@pytest.mark.parametrize("case", CASES)
def test_each_group_agrees_with_a_plain_fit(case, kind):
    (formula, options), frame = CASES[case], panel([2, 6, 12, 60])
    table = quietly(sumsq.by_group, formula, frame, by="g", **options, **KINDS[kind])
    for (g,), found in table.filter(pl.col("n") > 0).group_by("g"):
        if "leverage of 1" in found["status"][0] or "one cluster" in found["status"][0]:
            with pytest.raises(sumsq.SumsqError, match=r"leverage|cluster"):
                quietly(sumsq.ols, formula, frame.filter(g=g), **options, **KINDS[kind])
            assert found["std_error"].is_null().all()
            continue
        tidy = quietly(sumsq.ols, formula, frame.filter(g=g), **options, **KINDS[kind]).tidy()
        assert found.select("term", "estimate").equals(tidy.select("term", "estimate"))
        if case == "two categories":  # where two ways of clustering cancel exactly, ols leaves their rounding
            found, tidy = (each.filter(tidy["std_error"] > 1e-7) for each in (found, tidy))
        for name in ("std_error", "statistic", "p_value", "conf_low"):
            np.testing.assert_allclose(found[name].to_numpy(), tidy[name].to_numpy(), 1e-7, err_msg=name)


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("kind", ["HC2", "two ways"])
def test_batches_and_order_change_no_bit(kind, monkeypatch):
    frame = panel([30] * 8)
    whole = sumsq.by_group("y ~ x + c", frame, by="g", **KINDS[kind])
    assert sumsq.by_group("y ~ x + c", frame.reverse().iter_slices(17), by="g", **KINDS[kind]).equals(whole)
    for threshold in ("LOADING_SECONDS", "COMPILING_SECONDS"):
        monkeypatch.setattr(f"sumsq.sums.engine.{threshold}", float("inf"))
    assert sumsq.by_group("y ~ x + c", frame, by="g", **KINDS[kind]).equals(whole)


@pytest.mark.usefixtures("way")
def test_a_group_with_no_errors_says_why():
    data = {
        "g": np.repeat([1, 2], 4),
        "x": [0, 0, 0, 1, 1, 2, 4, 3],
        "y": np.arange(8) ** 2,
        "c": [*"aaaaabab"],
    }
    for options, why in [({"vcov": "HC3"}, "leverage of 1"), ({"cluster": "c"}, "one cluster")]:
        table = sumsq.by_group("y ~ x", data, by="g", **options).filter(term="x")
        assert table.select("status", pl.col("std_error").is_null()).rows() == [(why, True), ("ok", False)]
    table = sumsq.by_group("y ~ 0 + C(x)", data, by="g", vcov="HC1").filter(g=1)
    assert table["status"].to_list() == ["no variance: x[1]"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vcov": "CR2"}, "cluster"),
        ({"vcov": "HC1", "one_pass": True}, "second pass"),
        ({"vcov": "HC9"}, "HC9"),
        ({"vcov": "HC1", "cluster": "firm"}, "cluster"),
        ({"cluster": "g"}, "each group would be a single cluster"),
    ],
)
def test_what_cannot_be_had_is_refused(options, message):
    with pytest.raises(sumsq.SumsqError, match=message):
        sumsq.by_group("y ~ x", panel([5, 5]), by="g", **options)


def test_the_command(run, tmp_path):
    frame = panel([20, 30])
    frame.write_csv(file := tmp_path / "panel.csv")
    found = run("fit", "y ~ x", file, "--by", "g", "--cluster", "firm", "--csv")
    error = pl.read_csv(found.out.encode())["std_error"][1]
    assert error == pytest.approx(float(line_by_fractions(frame.filter(g=0), "one way")) ** 0.5, rel=1e-9)
    assert "HC1" in run("fit", "y ~ x", file, "--by", "g", "--vcov", "hc1").out
    assert "Newey–West" in run("fit", "y ~ x", file, "--by", "g", "--vcov", "HAC").out
