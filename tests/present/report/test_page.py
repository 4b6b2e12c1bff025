import pickle
import re

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("error", "ignore::sumsq.SumsqWarning")


def written(fit, folder, **options):
    page = fit.report(folder / "report.html", **options).read_text(encoding="utf-8")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    return page, re.findall(r'<img alt="([^"]*)"', page)


def test_several_predictors_in_korean(pitfall_a, tmp_path):
    fit = sumsq.ols("y ~ x + z", {**pitfall_a, "z": [1, 4, 2, None, 5, 7, 1, 3]})
    page, pictures = written(fit, tmp_path, lang="ko")
    assert pictures == ["관측값과 적합값", "회귀계수", *["추가변수 그림"] * 2, *["잔차 진단 그림"] * 4]
    assert "결측값이 있는 관측치 1개를 제외했습니다" in page
    assert "<script" not in page
    prose = re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S)
    assert set(re.findall("[a-z]{4,}", prose)) == {"sumsq"}


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda d: pickle.loads(pickle.dumps(sumsq.ols("y ~ x", d))), ["The data", "Contours"]),
        (lambda d: sumsq.gradient_descent("y ~ 0 + x", d), ["The data", "The coef", "The loss", "Residual"]),
        (lambda d: sumsq.ridge("y ~ I(0*x + 1)", d, alpha=1), ["Actual a", "The coef", "Residual"]),
    ],
)
def test_a_report_has_the_plots_that_suit(pitfall_a, tmp_path, make, expected):
    assert [alt[:8] for alt in written(make(pitfall_a), tmp_path)[1]] == expected


def test_rows_that_changed_are_refused_and_the_old_report_stays(pitfall_a, tmp_path, monkeypatch):
    monkeypatch.setattr("sumsq.sources.in_memory.table.MAX_COPIED_BYTES", 0)
    data = {name: np.array(values, float) for name, values in pitfall_a.items()}
    fit = sumsq.ols("y ~ x", data)
    (tmp_path / "report.html").write_text("")
    data["y"][0] = 99
    with pytest.raises(sumsq.SumsqError, match="has changed since the fit"):
        written(fit, tmp_path)
    assert (tmp_path / "report.html").read_text() == ""


def test_no_folder_of_the_user_is_in_the_page(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{i},{i % 3 + 900 * (i == 4)}\n" for i in range(40)))
    page, _ = written(pickle.loads(pickle.dumps(sumsq.ols("y ~ x", tmp_path / "a.csv"))), tmp_path)
    assert "a.csv, line 6 is a gross outlier" in page
    assert tmp_path.name not in page


@pytest.mark.parametrize(
    ("name", "message"), [("data.csv", "End its name"), ("no/report.html", "does not exist")]
)
def test_a_bad_path_is_refused(pitfall_a, tmp_path, name, message):
    with pytest.raises(sumsq.SumsqError, match=message):
        sumsq.ols("y ~ x", pitfall_a).report(tmp_path / name)


def test_it_opens_with_the_meaning_and_links_to_every_part(pitfall_a, tmp_path):
    page, _ = written(sumsq.ols("y ~ x", pitfall_a), tmp_path)
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections[:2] == ["meaning", "summary"]
    assert page.count("is 1 higher, the predicted") == 1
    assert page.index("is 1 higher, the predicted") < page.index('id="summary"')
    assert re.findall(r'href="#([^"]+)"', page) == sections + re.findall(r'<h3 id="([^"]+)"', page)
