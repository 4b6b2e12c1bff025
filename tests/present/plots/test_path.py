import numpy as np
import pytest
from matplotlib.figure import Figure

import sumsq


def drawn(fit):
    return fit.plot("path", ax=Figure().add_subplot())


def test_the_lines_are_soft_thresholds_on_orthogonal_terms():
    a, b = np.array([-1, 1, -1, 1]), np.array([-1, -1, 1, 1])
    ax = drawn(sumsq.lasso("y ~ a + b", {"a": a, "b": 10 * b, "y": a - 3 * b + a * b}, alpha=0.5))
    _, first, second, marker = ax.lines
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["b", "a"]
    assert first.get_ydata() == pytest.approx(-np.maximum(3 - first.get_xdata(), 0), abs=1e-11)
    assert second.get_ydata() == pytest.approx(np.maximum(1 - second.get_xdata(), 0), abs=1e-11)
    assert list(marker.get_xdata()) == [0.5, 0.5]
    assert (ax.get_xscale(), ax.get_title()) == ("log", "Lasso path")


@pytest.mark.parametrize("alpha", [0, 1, None])
def test_a_loaded_model_with_many_terms_names_the_largest(alpha, tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 20))
    sumsq.ridge(x=x, y=9 * x[:, 17] + x[:, 0] ** 2, alpha=alpha).save(tmp_path / "model.json")
    names = [text.get_text() for text in drawn(sumsq.load(tmp_path / "model.json")).get_legend().get_texts()]
    assert (len(names), names[0]) == (12, "x18")


def test_there_is_no_path_without_a_slope():
    with pytest.raises(sumsq.SumsqError, match="no path"):
        drawn(sumsq.ridge("y ~ 1", {"y": [1, 2, 3]}, alpha=1))
