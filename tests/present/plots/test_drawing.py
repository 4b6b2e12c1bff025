"""Plots are checked by what their artists hold, against NumPy, and by where their text lands."""

import itertools
import pickle
import warnings
from datetime import datetime

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import dates
from matplotlib.collections import LineCollection, PathCollection, PolyCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("error", "ignore::sumsq.SumsqWarning")
N = 40


@pytest.fixture
def data():
    random = np.random.default_rng(3)
    x, z, g = random.uniform(1, 30, N), random.normal(size=N), np.array(["_a", "b$1$"])[np.arange(N) % 2]
    y = 3 + x / 3 + z + (g == "_a") + random.normal(size=N)
    return {
        "x": x,
        "z": z,
        "g": g,
        "y": y,
        "w": random.uniform(0.5, 2, N),
        "name": [f"r{i}" for i in range(N)],
    }


def drawn(fit, kind=None, panels=1, **options):
    return fit.plot(kind, ax=Figure().subplots(1, panels), **options)


def artists(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def points(ax, which=0):
    return np.asarray(artists(ax, PathCollection)[which].get_offsets()).T


def solved(columns, y, w=None):
    """Coefficients, residuals and (X'WX)⁻¹."""
    x, w = np.column_stack([np.ones(len(y)), *columns]), np.ones(len(y)) if w is None else w
    inverse = np.linalg.inv(x.T * w @ x)
    b = inverse @ (x.T * w @ y)
    return b, y - x @ b, inverse


@pytest.mark.parametrize("origin", [0, 1.7e9, 1_700_000_000_000_000_000])
def test_a_line_with_its_points_band_and_residuals(data, origin):
    i, y = np.arange(N), data["y"]
    ax = drawn(sumsq.ols("y ~ x", {"x": origin + i, "y": y}), residuals=True, level=0.9)
    (a, b), e, inverse = solved([i], y)
    shown = origin if origin < 1e18 else 0
    np.testing.assert_array_equal(points(ax), [shown + i, y])
    u, line = ax.lines[0].get_xydata().T
    np.testing.assert_allclose(line, a + b * (u - shown), rtol=1e-9)
    u, edge = artists(ax, PolyCollection)[0].get_paths()[0].vertices.T - [[shown], [0]]
    variance = e @ e / (N - 2) * (inverse[0, 0] + 2 * u * inverse[0, 1] + u * u * inverse[1, 1])
    np.testing.assert_allclose(abs(edge - a - b * u), stats.t.ppf(0.95, N - 2) * np.sqrt(variance), rtol=1e-7)
    segments = np.array(artists(ax, LineCollection)[0].get_segments())
    np.testing.assert_allclose(segments[:, 1, 1] - segments[:, 0, 1], e, atol=1e-9)
    assert f"R² = {1 - e.var() / y.var():.3g}" in ax.get_title()
    assert ax.get_xlabel() == ("x" if origin == shown else "x − 1700000000000000000")


def test_a_curve_over_the_variable_inside_a_logarithm(data):
    ax = drawn(sumsq.ols("log(y) ~ log(x) + x^2", data, weights="w"))
    b, *_ = solved([np.log(data["x"]), data["x"] ** 2], np.log(data["y"]), data["w"])
    x, y = ax.lines[0].get_xydata().T
    np.testing.assert_allclose(np.log(y), b[0] + b[1] * np.log(x) + b[2] * x * x)
    np.testing.assert_allclose(points(ax), [data["x"], data["y"]])
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale(), ax.get_yscale()) == ("x", "y", "linear", "log")


def test_a_line_for_each_level_over_its_own_range(data):
    ax = drawn(sumsq.ols("y ~ x * g", data))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "b$1$"]
    for line, level in zip(ax.lines, ["_a", "b$1$"], strict=True):
        own, (x, y) = data["g"] == level, line.get_xydata().T
        np.testing.assert_allclose(y, np.polyval(np.polyfit(data["x"][own], data["y"][own], 1), x))
        assert (x[0], x[-1]) == (data["x"][own].min(), data["x"][own].max())
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_an_offset_and_a_fixed_effect_are_taken_off_the_points(data):
    ax = drawn(sumsq.ols("y ~ x + offset(z) | g", data))
    b, e, _ = solved([data["x"], data["g"] == "_a"], data["y"] - data["z"])
    np.testing.assert_allclose(points(ax)[1], b[1] * data["x"] + e)
    assert ax.get_ylabel() == "y − offset(z) − effect[g]"
    assert not artists(ax, PolyCollection)


def test_dates_are_dates(data):
    days = np.datetime64("2024-01-01T06:00") + np.arange(N) * np.timedelta64(5, "D")
    ax = drawn(sumsq.ols("y ~ day", {**data, "day": days}), lang="ko")
    assert dates.num2date(points(ax)[0][1]).replace(tzinfo=None) == datetime(2024, 1, 6, 6)
    assert "2024-03" in [label.get_text() for label in ax.get_xticklabels()]


def test_several_variables_give_actual_against_fitted(data):
    _, e, _ = solved([data["x"], data["z"]], data["y"])
    np.testing.assert_allclose(points(drawn(sumsq.ols("y ~ x + z", data))), [data["y"] - e, data["y"]])


def test_labels_go_to_the_farthest_rows_and_leave_none_out(data):
    data["x"][0], data["y"][[0, 7, 11, 20]] = np.nan, [500, -40, 90, 45]
    data["name"][3] = data["name"][20] = None
    ax = drawn(sumsq.ols("y ~ x", data), labels="name", top=3)
    assert {t.get_text(): t.xy[1] for t in ax.texts if t.get_text()[0] == "r"} == {"r11": 90, "r7": -40}
    assert points(ax).shape == (2, N - 1)


def test_labels_are_refused_once_the_arrays_are_shuffled(data):
    data["y"][7], data["name"] = 90, np.array(data["name"], object)
    fit = sumsq.ols("y ~ x", data)
    for column in data.values():
        column[:] = column[::-1].copy()
    with pytest.raises(SumsqError, match="has changed"):
        drawn(fit, labels="name", top=1)


def test_coefficients_with_their_intervals(data):
    ax = drawn(sumsq.ols("y ~ x + z + I(2*z)", data), "coefficients")
    b, e, inverse = solved([data["x"], data["z"]], data["y"])
    half = stats.t.ppf(0.975, N - 3) * np.sqrt(e @ e / (N - 3) * inverse.diagonal())
    ends = [segment[:, 0] for segment in artists(ax, LineCollection)[0].get_segments()[:2]]
    np.testing.assert_allclose(ends, np.column_stack([b - half, b + half])[1:])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "z", "I(2*z)"]
    assert ax.texts[2].get_text() == "aliased"


@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ x + z | g", "y ~ I(x + 1700000000) + z + g"])
def test_an_added_variable_plot(data, formula):
    (ax,) = drawn(sumsq.ols(formula, data, weights="w"), "added", terms="z")
    others = [data["x"], data["g"] == "_a"]
    np.testing.assert_allclose(
        points(ax), [solved(others, data[each], data["w"])[1] for each in "zy"], atol=1e-9
    )


def test_the_four_diagnostics(data):
    axes = drawn(sumsq.ols("y ~ x + z", data, weights="w"), "diagnostics", 4)
    _, e, inverse = solved([data["x"], data["z"]], data["y"], data["w"])
    x, r = np.column_stack([np.ones(N), data["x"], data["z"]]), e * np.sqrt(data["w"])
    h = (x @ inverse * x).sum(axis=1) * data["w"]
    z, fitted = r / np.sqrt(r @ r / (N - 3) * (1 - h)), data["y"] - e
    normal = stats.norm.ppf((np.arange(N) + 0.5) / N)
    for ax, expected in zip(
        axes, [(fitted, r), (normal, np.sort(z)), (fitted, abs(z) ** 0.5), (h, z)], strict=True
    ):
        np.testing.assert_allclose(points(ax), expected, atol=1e-9)


def test_the_bowl_has_the_right_contours_and_minimum(pitfall_a):
    fit = sumsq.ols("y ~ x", pitfall_a)
    ax, x, y = drawn(fit, "bowl"), np.array(pitfall_a["x"]), np.array(pitfall_a["y"])
    assert ax.lines[-1].get_xydata().tolist() == [[1.25, 2]]
    rings = ax.collections[1]
    for level, path in zip(rings.levels, rings.get_paths(), strict=True):
        a, b = path.vertices.T[:, :, None]
        np.testing.assert_allclose(((y - a - b * x) ** 2).sum(axis=1), level, rtol=0.01)
    solid = fit.plot("bowl3d", ax=Figure().add_subplot(projection="3d"))
    assert np.ravel(solid.lines[-1].get_data_3d()).tolist() == [y.mean(), 2, 1.5]  # its height is taken at x̄


def test_a_bowl_far_from_zero_is_drawn_among_the_data(pitfall_a):
    ax = drawn(sumsq.ols("y ~ I(x + 1700000000)", pitfall_a), "bowl")
    assert ax.get_xlabel().endswith("= 1700000004")
    assert ax.lines[-1].get_xydata().tolist() == [[1.25 + 2 * 4, 2]]


def test_the_way_down(pitfall_a):
    fit = sumsq.gradient_descent("y ~ x", pitfall_a, standardize=False, start=[9, -4])
    way, losses = drawn(fit, "path").lines[0].get_xydata(), drawn(fit, "loss").lines[0].get_ydata()
    np.testing.assert_allclose(way[[0, -1]], [[9, -4], [1.25, 2]])
    first = np.mean((np.array(pitfall_a["y"]) - 9 + 4 * np.array(pitfall_a["x"])) ** 2)
    np.testing.assert_allclose(losses[[0, -1]], [first, 1.5 / 8])


def test_many_rows_give_a_density_that_misses_none():
    random, n = np.random.default_rng(0), 30_000
    x, counts = 1.7e9 + random.normal(size=n), random.integers(1, 3, n)
    y = x + random.normal(size=n)
    y[12_345] += 50
    columns = {"x": x, "y": y, "id": np.arange(n), "k": counts}
    batches = [{name: v[at : at + 7000] for name, v in columns.items()} for at in range(0, n, 7000)]
    fit = sumsq.ols("y ~ x", batches, freq="k")
    ax = drawn(fit, labels="id", top=1)
    (mesh,) = artists(ax, QuadMesh)
    corners = mesh.get_coordinates()
    expected, *_ = np.histogram2d(y, x, [corners[:, 0, 1], corners[0, :, 0]], weights=counts)
    assert (mesh.get_array().filled(0) == expected).all()
    assert expected.sum() == counts.sum()
    assert "12345" in [text.get_text() for text in ax.texts]
    normal, found = points(drawn(fit, "qq"))
    e = np.repeat(solved([x - 1.7e9], y - 1.7e9, counts)[1], counts)
    middle = abs(normal) < 2
    np.testing.assert_allclose(
        found[middle], np.quantile(e / e.std(), stats.norm.cdf(normal[middle])), atol=0.01
    )


@pytest.mark.parametrize("estimator", ["quantile", "huber"])
def test_the_band_of_another_loss_follows_its_covariance(estimator, data):
    fit = getattr(sumsq, estimator)("y ~ x", data, vcov="HC1")
    (band,) = artists(drawn(fit), PolyCollection)
    x, edge = band.get_paths()[0].vertices.T
    rows = np.column_stack([np.ones_like(x), x])
    half = stats.t.ppf(0.975, N - 2) * np.sqrt((rows @ fit.vcov() * rows).sum(axis=1))
    np.testing.assert_allclose(np.abs(edge - rows @ np.asarray(fit.coef)), half, rtol=1e-9)


@pytest.mark.parametrize("estimator", ["quantile", "huber"])
def test_another_loss_has_no_band_for_new_observations(estimator, data):
    with pytest.raises(SumsqError, match="new observation"):
        drawn(getattr(sumsq, estimator)("y ~ x", data), band="prediction")


def test_estimators_with_no_errors_get_no_band(data):
    for fit in sumsq.ridge("y ~ x", data, alpha=1), sumsq.gradient_descent("y ~ x", data):
        ax = drawn(fit)
        x, y = ax.lines[0].get_xydata().T
        np.testing.assert_allclose(y, fit.coef["Intercept"] + fit.coef["x"] * x)
        assert not artists(ax, PolyCollection)
    assert "Lasso" in drawn(sumsq.lasso("y ~ x + z", data), "path").get_title()


def test_a_model_without_rows_draws_what_it_can(data):
    line, wide, logged = (
        pickle.loads(pickle.dumps(sumsq.ols(f, data))) for f in ("y ~ x", "y ~ x + z", "y ~ log(x)")
    )
    ax = drawn(line)
    assert len(artists(ax, PolyCollection)) == 1
    assert not artists(ax, PathCollection)
    assert "Coefficients" in drawn(wide).get_title()
    assert "Coefficients" in drawn(logged).get_title()
    for fit, options in (line, {"residuals": True}), (wide, {"kind": "fitted"}), (logged, {"kind": "trend"}):
        with pytest.raises(SumsqError, match=r"needs the rows\. A saved model"):
            drawn(fit, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "trend"}, "one numeric variable"),
        ({"kind": "bowl"}, "not a straight line"),
        ({"kind": "loss"}, "only for gradient descent"),
        ({"kind": "diagnostic"}, "Did you mean 'diagnostics'"),
        ({"kind": "out.png"}, "path="),
        ({"kind": "coefficients", "residuals": True}, "residuals is not for"),
        ({"kind": "added", "terms": ["zz"]}, "no term 'zz'"),
        ({"kind": "diagnostics", "ax": Figure().add_subplot()}, "needs 4"),
        ({"labels": "nme"}, "Did you mean 'name'"),
        ({"labels": ["a", "b"]}, "name of a column"),
        ({"top": -1, "labels": "x"}, "count of points"),
        ({"lang": "fr"}, "'en', 'ko'"),
        ({"level": 95}, "between 0 and 1"),
        ({"path": "no/such/folder/a.png"}, "folder does not exist"),
        ({"path": "a.csv"}, "End its name"),
    ],
)
def test_a_refusal_comes_before_any_pass(data, monkeypatch, options, message):
    fit = sumsq.ols("y ~ x + z", data)
    monkeypatch.delattr("sumsq.regression.sample.EstimationSample.total")
    with pytest.raises(SumsqError, match=message):
        fit.plot(**options)


def assert_legible(figure):
    """No glyph is missing (that warns), and no text is cut off or lies on other text."""
    figure.draw_without_rendering()
    axes = [each for ax in figure.axes for each in (ax, *ax.child_axes)]
    texts = [t for ax in axes for t in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts)]
    texts += [axis.get_offset_text() for ax in axes for axis in (ax.xaxis, ax.yaxis)]
    texts += [t for ax in axes if ax.get_legend() for t in ax.get_legend().get_texts()]
    for axis in (axis for ax in axes for axis in (ax.xaxis, ax.yaxis)):
        low, high = sorted(axis.get_view_interval())
        ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        texts += [label for tick in ticks for label in (tick.label1, tick.label2)]
    boxes = [
        (t.get_text(), Text.get_window_extent(t).padded(-1))
        for t in texts
        if t.get_text() and t.get_visible()
    ]
    assert [name for name, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []


@pytest.mark.parametrize("kind", ["trend", "fitted", "coefficients", "added", "diagnostics", "bowl"])
def test_long_korean_names_with_dollars_are_legible(data, tmp_path, kind):
    x = "서울특별시 자치구별 주민등록 인구수 ($\\frac{ 천 명 $)"
    y = "설치된 방범용 폐쇄회로 텔레비전 대수 ($)"
    table = {
        x: data["x"] * 12_345,
        y: data["y"],
        "g": data["g"],
        "구": [f"{i}번째 자치구 $x$" for i in range(N)],
    }
    fit = sumsq.ols(f"`{y}` ~ `{x.replace(chr(92), 2 * chr(92))}`{' * g' * (kind != 'bowl')}", table)
    labels = {} if kind in ("coefficients", "bowl") else {"labels": "구", "top": 3}
    axes = fit.plot(kind, path=tmp_path / "plot.svg", lang="ko", **labels)
    assert_legible(np.ravel(axes)[0].figure)


@pytest.mark.parametrize(("kind", "shape"), [("trend", 1), ("coefficients", 1), ("diagnostics", 2)])
def test_text_fits_on_axes_that_have_no_layout(data, kind, shape):
    figure = Figure((9, 7) if shape > 1 else None)
    sumsq.ols("y ~ x * g", data, weights="w").plot(kind, ax=figure.subplots(shape, shape))
    assert_legible(figure)


def test_a_long_name_keeps_clear_of_the_offset_of_timestamps(data):
    name = "the moment of the reading, in seconds since the epoch"
    fit = sumsq.ols(f"y ~ `{name}`", {name: 1.7e9 + np.arange(N), "y": 1.7e9 + data["y"]})
    assert_legible(drawn(fit).figure)


def test_seoul(shared, tmp_path):
    fit = sumsq.ols("소계 ~ 인구수", shared / "seoul" / "seoul_cctv.csv")
    ax = fit.plot(path=tmp_path / "seoul.png", labels="구별", top=10, residuals=True)
    assert {"강남구", "양천구", "용산구", "강서구"} <= {text.get_text() for text in ax.texts}
    assert_legible(ax.figure)


def test_pyplot_gets_the_figure_and_no_setting_changes(data):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    plt.close("all")
    fit, before = sumsq.ols("y ~ x", {**data, "y": data["x"] * 2}), dict(mpl.rcParams)
    with pytest.raises(SumsqError, match="perfect"):
        fit.plot("qq")
    assert not plt.get_fignums()
    ax = fit.plot(lang="ko")
    assert plt.gca() is ax
    assert dict(mpl.rcParams) == before
    with warnings.catch_warnings(action="error"):
        plt.gcf().canvas.draw()  # Hangul still has its font, now that the call is over
    plt.close()


def test_the_band_of_a_quantile_is_not_called_that_of_the_mean(tmp_path):
    ax = sumsq.quantile("height ~ father", sumsq.example("galton"), 0.9).plot(path=tmp_path / "q.png")
    assert "band for this quantile" in " ".join(ax.texts[-1].get_text().split())


def test_axis_labels_plain_ticks_and_the_axis_of_means(tmp_path):
    x = np.arange(9.0)
    fit = sumsq.ols("y ~ x", {"x": x, "y": 2500 + x / 30 + x % 2 / 100})
    ax = fit.plot(path=tmp_path / "p.png", xlabel="Time ($s$)", ylabel="Reading")
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.yaxis.get_offset_text().get_text()) == (
        "Time ($s$)",
        "Reading",
        "",
    )
    fit = sumsq.ols("wage ~ education*experience", sumsq.example("wages_synthetic"))
    means = fit.means("education", by="experience", at={"education": [10, 16], "experience": [5, 15, 25]})
    assert means.plot(path=tmp_path / "p.png").get_xlabel() == "education"
