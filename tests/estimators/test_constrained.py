import numpy as np
import pytest
from oracle import least_squares
from scipy.optimize import linprog, lsq_linear, nnls

import sumsq
from sumsq import SumsqError, SumsqWarning

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    a, b, c, e = rng.integers(-50, 50, (4, 40))
    return {"a": a, "b": b, "c": c, "y": 7 + 2 * a - b + c + e, "w": rng.integers(1, 5, 40)}


@pytest.mark.parametrize("shape", [(60, 8), (200, 40), (10, 25)])
def test_non_negative_least_squares_agrees_with_scipy(shape):
    rng = np.random.default_rng(1)
    x, y = rng.random(shape), rng.normal(size=shape[0]) + 1
    fit, (expected, _) = sumsq.ols(x=x, y=y, intercept=False, subject_to=". >= 0"), nnls(x, y)
    assert np.asarray(fit.coef) == pytest.approx(expected, abs=1e-10)
    assert fit.binding == tuple(f"x{j + 1} >= 0" for j in np.flatnonzero(expected == 0))
    assert not np.asarray(fit.coef)[expected == 0].any()


def test_bounds_agree_with_scipy(data):
    fit = sumsq.ols("y ~ a + b + c", data, weights="w", subject_to="-0.5 <= . <= 1.5")
    x, root = np.column_stack([np.ones(40), data["a"], data["b"], data["c"]]), np.sqrt(data["w"])
    bounds = [-np.inf, -0.5, -0.5, -0.5], [np.inf, 1.5, 1.5, 1.5]
    expected = lsq_linear(x * root[:, None], data["y"] * root, bounds, method="bvls", tol=1e-15).x
    assert np.asarray(fit.coef) == pytest.approx(expected, abs=1e-10)
    assert fit.binding == ("a <= 1.5", "-0.5 <= b")


@pytest.mark.parametrize("seed", range(80))
def test_the_optimality_conditions_hold_or_no_point_is_feasible(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.choice([2, 4, 30]), rng.integers(1, 8)
    x, y = rng.normal(size=(n, 4)), rng.normal(size=n)
    if seed % 3 == 0:
        x[:, 3] = x[:, 0] - 0.3 * x[:, 1]
    a, c, equal = rng.integers(-1, 2, (m, 4)), rng.integers(-2, 3, m), rng.random(m) < 0.3
    a[~a.any(axis=1), 0] = 1
    sides = [" + ".join(f"{v}*x{j + 1}" for j, v in enumerate(row)) for row in a]
    texts = [f"{side} {'=' if e else '>='} {bound}" for side, e, bound in zip(sides, equal, c, strict=True)]
    if not linprog(np.zeros(4), -a[~equal], -c[~equal], a[equal], c[equal], (None, None)).success:
        with pytest.raises(SumsqError, match="infeasible"):
            sumsq.ols(x=x, y=y, subject_to=texts)
        return
    fit = sumsq.ols(x=x, y=y, subject_to=texts)
    intercept, *b = np.nan_to_num(np.asarray(fit.coef))
    e, slack, multipliers = y - intercept - x @ b, a @ b - c, fit.constraints()["multiplier"].to_numpy()
    assert np.abs(b).max() < 1e4
    assert np.append(e.sum(), 2 * e @ x + multipliers @ a) == pytest.approx(0, abs=1e-9)
    assert np.append(slack[equal], slack * multipliers) == pytest.approx(0, abs=1e-9)
    assert min(slack.min(), multipliers[~equal].min(initial=0)) > -1e-12
    assert fit.constraints()["binds"].to_list() == (np.abs(slack) < 1e-12).tolist()


@pytest.mark.parametrize("texts", [["a + b = 1"], ["a + b = 1", "2*a = 2 - 2*b"]])
def test_an_equality_is_a_substitution(texts, data):
    fit = sumsq.ols("y ~ a + b + c", data, weights="w", subject_to=texts)
    truth = least_squares([data["a"] - data["b"], data["c"]], data["y"] - data["b"], data["w"])
    assert list(fit.coef.values()) == [*truth.coef[:2], float(1 - truth.beta[1]), truth.coef[2]]
    assert np.asarray(fit.se) == pytest.approx(np.array(truth.se)[[0, 1, 1, 2]], rel=1e-14)
    assert fit.sse == float(truth.sse)


def test_a_fixed_coefficient_has_no_error(data):
    fit = sumsq.ols("y ~ a + b", data, subject_to=["a + b = 0.3", "a - b = 0.1"])
    assert (fit.coef["a"], fit.coef["b"]) == (0.2, 0.1)
    assert np.isnan(np.asarray(fit.se)).tolist() == [False, True, True]


def test_an_inequality_leaves_no_errors(data):
    fit = sumsq.ols("y ~ a + b", data, subject_to=["a >= 0", "b >= 0"])
    assert list(fit.coef.values()) == [*least_squares([data["a"]], data["y"]).coef, 0]
    assert fit.tidy().columns == ["term", "estimate"]
    assert "These constraints bind: 'b >= 0'." in fit.notes
    assert [each["binds"] for each in fit.to_dict()["constraints"]] == [False, True]
    with pytest.raises(SumsqError, match="no standard errors"):
        _ = fit.se


def test_constraints_that_do_not_bind_change_no_bit(data):
    fit = sumsq.ols("y ~ a + b", data, subject_to="a >= 0, b <= 1e30")
    assert fit.coef == sumsq.ols("y ~ a + b", data).coef
    assert not fit.binding


def test_powers_of_the_year_and_timestamps():
    t = np.arange(1990, 2021)
    y = (t - 2005) ** 3 + t % 3
    fit = sumsq.ols("y ~ poly(t, 7)", {"t": t, "y": y}, subject_to=["t^7 <= 0", "t^6 >= -1"])
    assert list(fit.coef.values()) == [
        *least_squares([t.astype(object) ** p for p in range(1, 7)], y).coef,
        0,
    ]
    stamps = 17 * 10**17 + t
    fit = sumsq.ols("y ~ t", {"t": stamps, "y": y}, subject_to="t <= 2")
    assert fit.residuals.tolist() == list(map(float, least_squares([], y - 2 * t).residuals))


def test_an_aliased_term_is_used_where_the_constraints_need_it(data):
    with pytest.warns(SumsqWarning, match="cannot tell 'z'"):
        fit = sumsq.ols("y ~ b + z", data | {"z": -data["b"]}, subject_to=". >= 0")
    intercept, slope = least_squares([data["b"]], data["y"]).coef
    assert list(fit.coef.values()) == [intercept, 0, -slope]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_the_rounding_in_an_alias_is_no_way_round_a_constraint(kind, data):
    more = data | {"z": (0.1 * data["a"] + 0.1 * data["b"]).astype(kind)}
    expected = least_squares([data["a"] + data["b"]], data["y"] - 3 * data["c"])
    for texts, aliased in (["a = b", "c = 3"], True), (["a = b", "c = 3", "z >= 1"], False):
        fit = sumsq.ols("y ~ a + b + c + z", more, subject_to=texts)
        assert fit.sse == pytest.approx(float(expected.sse), rel=1e-6)
        assert fit.coef["z"] == pytest.approx(np.nan if aliased else 1, nan_ok=True)


def test_an_equality_can_identify_dummies():
    y, g = np.array([1, 3, 4, 8, 10, 10.0]), np.arange(6) // 2
    fit = sumsq.ols(x=np.eye(3)[g], y=y, subject_to="x1 + x2 + x3 = 0")
    assert list(fit.coef.values()) == [6, -4, 0, 4]
    variance = 10 / 3 / 2  # of a level's mean
    assert np.asarray(fit.se) ** 2 == pytest.approx(variance * np.array([1, 2, 2, 2]) / 3)


def test_fixed_effects_categories_and_offsets(data):
    more = data | {"g": np.arange(40) % 4, "h": np.resize(["p", "q", "r"], 40)}
    texts = ["a = 1", "h[q] = h[r]"]
    absorbed = sumsq.ols("y ~ a + b + h + offset(c) | g", more, subject_to=texts)
    dummies = [more["g"] == level for level in (1, 2, 3)]
    truth = least_squares([data["b"], more["h"] != "p", *dummies], data["y"] - data["a"] - data["c"])
    assert list(absorbed.coef.values()) == [1, *truth.coef[1:3], truth.coef[2]]
    assert absorbed.se["b"] == pytest.approx(truth.se[1], rel=1e-14)


def test_an_error_names_just_the_constraints_that_clash(data):
    with pytest.raises(SumsqError, match=r"infeasible.* meet 'a \+ b = 1', 'a >= 2', 'b >= 0' together"):
        sumsq.ols("y ~ a + b + c", data, subject_to=["c <= 0", "a + b = 1", "a >= 2", "b >= 0"])
    with pytest.raises(SumsqError, match="infeasible"):
        sumsq.ols("y ~ a", data, subject_to=["a >= 1", "a <= 0.99999999999999999999"])


def test_stopping_short_is_said(monkeypatch, data):
    monkeypatch.setattr("sumsq.solve.quadratic.active.MAX_STEPS", 0)
    with pytest.warns(SumsqWarning, match="stopped at its limit"):
        assert not sumsq.ols("y ~ a + b", data, subject_to="b >= 0").converged


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("aa >= 0", "no term 'aa'"),
        ("a * b >= 0", "linear relation"),
        ("a", "has no =, <= or >="),
        ("a >= 0, b", "has no =, <= or >="),
        ({"a": 0}, "Give relations"),
        ([1], "Give relations"),
    ],
)
def test_bad_constraints_are_explained(given, message, data):
    with pytest.raises(SumsqError, match=message):
        sumsq.ols("y ~ a + b", data, subject_to=given)


def test_no_constraints_are_plain_least_squares(data):
    assert isinstance(sumsq.ols("y ~ a", data, subject_to=[]), sumsq.Fit)


def test_a_range_binds_exactly_for_a_minute_term():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 3)) * [1, 1e-45, 1e-12]
    fit = sumsq.ols(x=x, y=rng.normal(size=16) + 5 * x[:, 0], subject_to="-1 <= . <= 0.1")
    table = fit.constraints()
    assert (table["slack"] >= 0).all()
    assert table.filter(table["multiplier"] != 0)["binds"].all()
