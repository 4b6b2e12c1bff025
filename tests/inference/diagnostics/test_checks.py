"""The summary speaks of the residuals only when the evidence is clear."""

import numpy as np
import pytest

import sumsq


def findings(x, y, **options):
    return [note.key.rpartition(".")[2] for note in sumsq.ols(x=x, y=y, **options)._result.notes]


@pytest.mark.parametrize(("n", "trials"), [(5, 100), (12, 100), (50, 100), (1000, 30), (300_000, 1)])
def test_well_behaved_data_seldom_gets_a_note(n, trials):
    rng, noted = np.random.default_rng(n), 0
    for trial in range(trials):
        X = rng.normal(size=(n, 2))
        noted += bool(findings(X, X @ [1, 2] + (rng.normal(size=n) if trial % 2 else rng.uniform(-1, 1, n))))
    assert noted <= trials // 50


def test_a_flaw_too_small_to_matter_gets_no_note():
    rng = np.random.default_rng(1)
    x = rng.normal(size=400_000)
    fit = sumsq.ols(x=x, y=x + 0.02 * x * x + rng.standard_t(8, len(x)) * (1 + 0.02 * x))
    assert (fit.diagnostics()["p_value"][[0, 3]] < 1e-10).all()
    assert not fit.notes


def test_rounding_is_not_a_pattern():
    x = np.arange(1.0, 2000) ** 3
    assert findings(x, 0.1 * x + 0.3) == ["perfect_rounded"]


def test_an_outlier_is_named_by_its_line(tmp_path):
    rng, path = np.random.default_rng(2), tmp_path / "doses.csv"
    y = np.arange(25) + rng.normal(size=25)
    y[17] *= 10
    path.write_text("x,y\n,3\n" + "".join(f"{i},{value}\n" for i, value in enumerate(y)))
    with pytest.warns(sumsq.SumsqWarning):
        assert sumsq.ols("y ~ x", path).notes[-1].startswith("doses.csv, line 20 is a gross outlier")


def test_outliers_do_not_hide_each_other():
    rng = np.random.default_rng(3)
    x = rng.normal(size=30)
    y = x + rng.normal(size=30) + 200 * np.isin(np.arange(30), [4, 20])
    (note,) = sumsq.ols(x=x, y=y).notes
    assert note.startswith("2 rows are gross outliers")
    assert "row 4" in note and "row 20" in note


def test_one_wrong_value_on_a_perfect_line():
    y = 2.0 * np.arange(12)
    y[5] = 40
    (note,) = sumsq.ols(x=range(12), y=y).notes
    assert note.startswith("row 5 is a gross outlier")


def test_uneven_variance_and_curves():
    rng = np.random.default_rng(4)
    x, e = rng.uniform(1, 10, 300), rng.normal(size=300)
    assert findings(x, x + x * e) == ["uneven_growing"]
    assert findings(x, x + (11 - x) * e * 2 + 50)[0].startswith("uneven")
    assert findings(x, x + x * e, vcov="HC3") == findings(x, x + x * e, weights=x**-2) == []
    assert findings(x, x * x + e) == findings(x + 1.7e9, 1e9 + x * x + e) == ["curved"]
