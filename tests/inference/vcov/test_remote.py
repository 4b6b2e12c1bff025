"""CR2 and CR3 beside remote rows, against their definitions in 100 digits."""

import mpmath
import numpy as np
import pytest
from scipy import stats

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@mpmath.workdps(100)
def by_definition(kind, columns, y, weights, clusters, contrasts=None):
    """The errors of some contrasts, by default each coefficient, and their degrees of freedom under CR2."""
    x, w = mpmath.matrix(np.array(columns, float).T.tolist()), mpmath.diag(np.array(weights, float).tolist())
    to_beta = (x.T * w * x) ** -1 * x.T * w
    to_residuals = mpmath.eye(len(y)) - x * to_beta
    residuals = to_residuals * mpmath.matrix(np.array(y, float).tolist())
    to_contrasts = to_beta if contrasts is None else mpmath.matrix(contrasts) * to_beta
    totals, spreads = [], []
    for cluster in np.unique(clusters):
        pick = mpmath.matrix(np.eye(len(y))[clusters == cluster].tolist())
        own = pick * to_residuals
        roots = pick * w.apply(mpmath.sqrt) * pick.T if kind == "CR3" else mpmath.eye(pick.rows)
        values, vectors = mpmath.eigsy(roots * own * pick.T * roots**-1 if kind == "CR3" else own * own.T)
        powers = mpmath.diag([v ** (-1 if kind == "CR3" else -0.5) if v > 1e-60 else 0 for v in values])
        inflated = to_contrasts * pick.T * roots**-1 * vectors * powers * vectors.T * roots
        totals.append(inflated * pick * residuals)
        spreads.append(inflated * own)
    errors, degrees = [], []
    for j in range(to_contrasts.rows):
        errors.append(float(mpmath.norm([total[j] for total in totals])))
        rows = mpmath.matrix([spread[j, :].tolist()[0] for spread in spreads])
        degrees.append(float((mpmath.mnorm(rows, "f") ** 2 / mpmath.mnorm(rows * rows.T, "f")) ** 2))
    return errors, degrees


def dummies(column):
    return [column == level for level in np.unique(column)]


def changed(data, **values):
    """With the first values of some columns replaced."""
    return data | {name: np.append(first, data[name][len(first) :]) for name, first in values.items()}


@pytest.fixture
def data(towns):
    return towns | {"z": towns["t"] ** 3 % 7 / 10, "pair": towns["t"] // 2}


@pytest.mark.parametrize("kind", ["CR2", "CR3"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cluster", ["town", "pair"])
@pytest.mark.parametrize("effect", [None, "g", "h", "town"])
@pytest.mark.parametrize("value", [1e3, -1e11])
def test_a_remote_row(data, kind, weights, cluster, effect, value):
    data = changed(data, x=[value])
    constants = dummies(data[effect]) if effect else [np.ones(24)]
    columns, each = [data["x"], data["z"], *constants], data[weights] if weights else np.ones(24)
    errors, _ = by_definition(kind, columns, data["y"], each, data[cluster])
    formula = f"y ~ x + z | {effect}" if effect else "y ~ x + z"
    fit = sumsq.ols(formula, data, weights=weights, cluster=cluster, vcov=kind)
    expected = errors[:2] if effect else [errors[2], *errors[:2]]
    np.testing.assert_allclose(fit.se, expected, rtol=1e-9)


@pytest.mark.parametrize("kind", ["CR2", "CR3"])
@pytest.mark.parametrize(
    "values",
    [{"x": [1e11], "z": [0.5, 1e3]}, {"x": [1e7], "z": [0.5] * 7 + [1e7]}, {"w": [1e8]}],
    ids=["two in one cluster", "in two clusters", "by weight"],
)
def test_other_ways_of_being_remote(data, kind, values):
    data = changed(data, **values)
    errors, _ = by_definition(kind, [np.ones(24), data["x"], data["z"]], data["y"], data["w"], data["town"])
    fit = sumsq.ols("y ~ x + z", data, weights="w", cluster="town", vcov=kind)
    np.testing.assert_allclose(fit.se, errors, rtol=1e-9)


@pytest.mark.parametrize("kind", ["CR2", "CR3"])
def test_a_remote_row_beside_a_term_for_each_cluster(data, kind):
    data = changed(data, x=[1e8])
    errors, _ = by_definition(kind, [data["x"], *dummies(data["town"])], data["y"], np.ones(24), data["town"])
    fit = sumsq.ols("y ~ x + town", data, cluster="town", vcov=kind)
    assert fit.se["x"] == pytest.approx(errors[0], rel=1e-9)


@pytest.mark.parametrize("value", [1e4, 1e8, 1e10])
def test_degrees_of_freedom_beside_a_remote_row(data, value):
    data = changed(data, x=[value])
    _, degrees = by_definition("CR2", [np.ones(24), data["x"], data["z"]], data["y"], data["w"], data["town"])
    fit = sumsq.ols("y ~ x + z", data, weights="w", cluster="town", vcov="CR2")
    np.testing.assert_allclose(fit.tidy()["df"], degrees, rtol=1e-9)


def test_batches_that_hold_only_the_remote_cluster(data):
    data = changed(data, x=[1e9])
    parts = [{name: column[start : start + 6] for name, column in data.items()} for start in (0, 6, 12, 18)]
    whole, batched = (sumsq.ols("y ~ x | g", rows, cluster="town", vcov="CR3") for rows in (data, parts))
    assert whole.se["x"] == batched.se["x"]


@pytest.mark.parametrize("kind", ["CR2", "CR3"])
@pytest.mark.parametrize(
    ("formula", "value"), [("x", 1e15), ("x + z", 9.96921e36), ("x | g", -1e300), ("poly(x, 3)", 1e7)]
)
def test_a_row_too_remote_to_tell_from_a_dummy_is_refused(data, kind, formula, value):
    with pytest.raises(sumsq.SumsqError, match=r"In the cluster 'p', 'x.*past the limit"):
        sumsq.ols(f"y ~ {formula}", changed(data, x=[value]), cluster="town", vcov=kind)


def test_each_mean_of_a_wide_model_has_its_own_degrees(tmp_path):
    rng, clusters = np.random.default_rng(0), np.arange(40) % 8
    data = {f"x{j}": rng.normal(size=40) for j in range(17)}
    columns, y, new = [np.ones(40), *data.values()], rng.normal(size=40), {n: c[:2] for n, c in data.items()}
    rows = [[column[i] for column in columns] for i in range(2)]
    errors, degrees = by_definition("CR2", columns, y, np.ones(40), clusters, rows)
    fit = sumsq.ols(f"y ~ {' + '.join(data)}", data | {"y": y, "g": clusters}, cluster="g", vcov="CR2")
    found = fit.predict_interval(new, kind="confidence")
    t = stats.t.ppf(0.975, degrees)
    np.testing.assert_allclose(found["high"] - found["fit"], t * errors, rtol=1e-8)
    fit.save(tmp_path / "wide.json")
    with pytest.raises(sumsq.SumsqError, match="Fit the model again"):
        sumsq.load(tmp_path / "wide.json").predict_interval(new, kind="confidence")


@pytest.mark.parametrize("value", [1e7, 1e11])
def test_intervals_for_means_beside_a_remote_row(data, value):
    data = changed(data, x=[value])
    columns = [np.ones(24), data["x"], data["z"]]
    (error,), _ = by_definition("CR3", columns, data["y"], np.ones(24), data["town"], [[1, 4, 0.5]])
    fit = sumsq.ols("y ~ x + z", data, cluster="town", vcov="CR3")
    found = fit.predict_interval({"x": 4, "z": 0.5}, kind="confidence")
    assert (found["high"] - found["fit"]).item() == pytest.approx(stats.t.ppf(0.975, 3) * error, rel=1e-9)
