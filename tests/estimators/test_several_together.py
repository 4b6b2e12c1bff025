"""What several fits give together, and what a table of groups or windows says of itself."""

import pytest

import sumsq


@pytest.fixture(scope="module")
def wages():
    return sumsq.example("wages_synthetic")


def test_the_means_of_several_responses_keep_their_plot_and_notes(wages):
    fits = sumsq.ols("cbind(wage, experience) ~ sector", wages)
    means = fits.means("sector")
    assert means.filter(response="wage").drop("response").equals(fits["wage"].means("sector"))
    assert set(fits["wage"].means("sector").notes) <= set(means.notes)
    assert [text.get_text() for text in means.plot().get_legend().get_texts()] == ["wage", "experience"]
    assert len(sumsq.plot(sumsq.ols("cbind(wage, experience) ~ education", wages))) == 2


def test_a_shared_window_counts_its_singletons_once():
    rows = {"t": [1, 1, 1, 1, 1], "g": list("aabbc"), "x": [1, 2, 4, 3, 5], "y": [2, 1, 7, 3, 4]}
    with pytest.warns(sumsq.SumsqWarning, match=r"\b1 in all"):
        table = sumsq.rolling("y ~ x | g", rows, window=None, time="t")
    assert table["estimate"].to_list() == [1.5] * 5
