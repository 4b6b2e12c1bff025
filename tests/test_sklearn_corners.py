"""Where `LinearRegression` is not as scikit-learn's, the manual says so."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

from sumsq.sklearn import LinearRegression

KINDS = LinearRegression, linear_model.LinearRegression


def is_listed(difference):
    manual = (Path(__file__).parents[1] / "docs" / "objectives.md").read_text(encoding="utf-8")
    return difference in manual.partition("## scikit-learn")[2]


@pytest.fixture
def rows(towns):
    return np.column_stack([towns["x"], towns["t"]]).astype(float), towns["y"].astype(float)


@pytest.mark.parametrize(
    "name", ["(weights)", "(freq)", "(subset)", "rownames", "Unnamed: 0", "Intercept", "y"]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_feature_may_have_any_name(rows, towns, name, weighted):
    x, y = pd.DataFrame(rows[0], columns=["a", name]), rows[1]
    ours, theirs = (kind().fit(x, y, towns["w"] if weighted else None) for kind in KINDS)
    assert ours.coef_ == pytest.approx(theirs.coef_)
    assert ours.predict(x) == pytest.approx(theirs.predict(x))


@pytest.mark.parametrize("targets", [1, 2])
def test_float32_gives_float32(rows, targets):
    x, y = (each.astype(np.float32) for each in rows)
    y = y if targets == 1 else np.column_stack([y, y**2])
    ours, theirs = (kind().fit(x, y) for kind in KINDS)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), rtol=1e-4)
    types = [(each.coef_.dtype, each.intercept_.dtype, each.predict(x).dtype) for each in (ours, theirs)]
    assert types[0] == types[1] or is_listed("float32")


@pytest.mark.parametrize("min_samples", [None, 4])
def test_it_serves_inside_ransac(rows, min_samples):
    def slopes(kind):
        robust = linear_model.RANSACRegressor(kind(), min_samples=min_samples, max_trials=20, random_state=0)
        return robust.fit(*rows).estimator_.coef_

    try:
        ours = slopes(LinearRegression)
    except ValueError:
        assert min_samples is None and is_listed("RANSACRegressor")
    else:
        assert ours == pytest.approx(slopes(linear_model.LinearRegression))
