"""The page in a real Chromium, from a file to the downloads."""

import io
import os
import re
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

import docx
import numpy as np
import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
expect.set_options(timeout=15_000)


class Tab:
    def __init__(self, page):
        self.page = page

    def __getitem__(self, name):
        return self.page.locator(f'[id="{name}"]')

    def settle(self):
        self.page.wait_for_selector('body[aria-busy="false"]', state="attached")

    def choose(self, name, value):
        self[name].select_option(value)
        self.settle()

    def click(self, *names):
        for name in names:
            self[name].click()
            self.settle()

    def unfold(self, name):
        with self.page.expect_response(re.compile("view")):
            self[f"fold:{name}"].click()
        self.settle()

    def type(self, name, text):
        self[name].fill(text)
        self[name].press("Enter")
        self.settle()

    def upload(self, path, name="upload"):
        self[name].set_input_files(path)
        self.settle()

    def download(self, name):
        with self.page.expect_download() as event:
            self[name].click()
        return Path(event.value.path()).read_bytes()


@pytest.fixture
def open_tab(browser, server):
    contexts, faults = [], []

    def open_tab(locale="en-GB", width=1280, address=server.address):
        contexts.append(browser.new_context(locale=locale, viewport={"width": width, "height": 900}))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda asked: asked.url.startswith((address, "data:", "blob:")) or faults.append(asked.url),
        )
        page.goto(address)
        page.wait_for_selector("#upload")
        return Tab(page)

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def workbook(tmp_path):
    """A title above the table, a code for missing, and the data on the second sheet."""
    book, rng = openpyxl.Workbook(), np.random.default_rng(0)
    book.active.title = "안내"
    for row in ("항목", "값"), ("조사", 1), ("표본", 2):
        book.active.append(row)
    sheet = book.create_sheet("자료")
    for row in ["2024년 임대료 조사"], [], ["지역", "면적 (m2)", "월세"]:
        sheet.append(row)
    for i in range(60):
        area = int(rng.integers(20, 90))
        rent = round(10 + 0.8 * area + 9 * (i % 3) + rng.normal() * 4, 1)
        sheet.append([("강남", "노원", "마포")[i % 3], -999 if i in (5, 17) else area, rent])
    book.save(path := tmp_path / "임대료 조사.xlsx")
    return path


@pytest.mark.parametrize(("locale", "heading"), [("en-GB", "3. Result"), ("ko-KR", "3. 결과")])
def test_from_a_workbook_to_the_downloads(open_tab, workbook, tmp_path, locale, heading):
    tab = open_tab(locale)
    tab.upload(workbook)
    tab.choose("sheet", "자료")
    expect(tab["sheet"].locator("option")).to_have_text(["자료", "안내"])
    expect(tab["data-part"]).to_contain_text("-999")
    tab.click("answer:1:1")
    tab.choose("y", "월세")
    tab.click("x:면적 (m2)", "x:지역")
    tab.unfold("terms")
    tab.choose("ref:지역", "노원")
    expect(tab["result-part"].locator("h2")).to_have_text(heading)
    formula = '월세 ~ C(지역, ref="노원") + `면적 (m2)`'
    expect(tab["formula"]).to_have_value(formula)

    table = [
        row
        for row in openpyxl.load_workbook(workbook)["자료"].iter_rows(min_row=4, values_only=True)
        if row[1] > 0
    ]
    design = [[1, region == "강남", region == "마포", area] for region, area, _ in table]
    expected = np.linalg.lstsq(np.array(design, float), [rent for *_, rent in table])[0]
    expect(tab["summary"]).to_contain_text(f"{expected[-1]:.6g}")

    (saved := tmp_path / "model.json").write_bytes(tab.download("model.json"))
    assert list(sumsq.load(saved).coef.values()) == pytest.approx(expected)
    word = docx.Document(io.BytesIO(tab.download("table.docx")))
    assert f"{expected[-1]:.3f}" in [cell.text for row in word.tables[0].rows for cell in row.cells]
    assert len(openpyxl.load_workbook(io.BytesIO(tab.download("workbook.xlsx"))).sheetnames) == 3
    assert f'lang="{locale[:2]}"' in tab.download("report.html").decode()
    assert tab.download("picture.png").startswith(b"\x89PNG")

    tab.unfold("code")
    names = {}
    with chdir(tmp_path), redirect_stdout(io.StringIO()):
        exec(tab["python"].inner_text(), names)
    assert names["fit"].coef == sumsq.load(saved).coef
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = f"{tab['command'].inner_text()} --save again.json"
    subprocess.run(
        command, shell=True, check=True, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert sumsq.load(tmp_path / "again.json").se == sumsq.load(saved).se


def test_a_cautions_remedy_is_a_button(open_tab):
    tab = open_tab()
    tab.choose("example", "wages_synthetic")
    tab.type("formula", formula := "wage ~ education + experience")
    tab.page.locator('[id^="remedy:"]').first.click()
    error = sumsq.ols(formula, sumsq.example("wages_synthetic"), vcov="HC3").se["experience"]
    expect(tab["summary"]).to_contain_text(f"{error:.3g}")
    expect(tab["vcov"]).to_have_value("HC3")


def test_typing_costs_no_click_and_no_formula(open_tab):
    tab = open_tab()
    tab.choose("example", "wages_synthetic")
    tab.type("formula", "wage ~ education")
    tab.unfold("method")
    tab["subset"].fill("year > 0")
    tab["cluster:firm"].click(delay=400)  # while which the filter's result arrives
    expect(tab["summary"]).to_contain_text("clustered")
    tab.unfold("terms")
    expect(tab["log:yes"]).to_have_count(0)
    tab.click("lists")
    expect(tab["formula"]).to_have_value("")
    expect(tab["subset"]).to_have_value("year > 0")


def test_an_error_stands_by_its_control_and_loses_no_choice(open_tab):
    tab = open_tab()
    tab.choose("example", "galton")
    tab.choose("y", "height")
    tab.click("x:father")
    tab.unfold("method")
    tab.type("subset", "fathr > 70")
    tab.choose("vcov", "HC3")
    expect(tab.page.locator("label:has(#subset) + .error")).to_contain_text("'father'")
    tab.type("subset", "father > 70")
    galton = sumsq.example("galton")
    expect(tab["summary"]).to_contain_text(f"on {(galton['father'] > 70).sum()} rows")
    tab.page.reload()
    expect(tab["subset"]).to_have_value("father > 70")


def test_predictions_plots_and_kept_models(open_tab, tmp_path):
    tab, wages = open_tab(), sumsq.example("wages_synthetic")
    tab.choose("example", "wages_synthetic")
    tab.type("formula", "wage ~ education")
    tab.unfold("kept")
    tab.click("keep")
    tab.type("formula", "wage ~ education + sector")
    tab.click("keep")
    fits = [sumsq.ols(formula, wages) for formula in ("wage ~ education", "wage ~ education + sector")]
    for fit in fits:
        expect(tab["comparison"]).to_contain_text(f"{fit.coef['education']:.3f}")
    assert docx.Document(io.BytesIO(tab.download("comparison.docx"))).tables

    tab.unfold("predict")
    tab.type("new:education", "twelve")
    tab.choose("new:sector", "public")
    expect(tab["predict-part"].locator(".error")).to_contain_text("'twelve'")
    tab.type("new:education", "12")
    expected = fits[1].coef["Intercept"] + 12 * fits[1].coef["education"] + fits[1].coef["sector[public]"]
    expect(tab["prediction"]).to_contain_text(f"{expected:.2f}")
    (new := tmp_path / "new.csv").write_text("name,education,sector\nKim,12,public\nLee,16,private\n")
    tab.upload(new, "second")
    predicted = pl.read_csv(tab.download("predictions.csv"))
    assert predicted.select("name", "fit").row(0) == ("Kim", pytest.approx(expected))
    tab.unfold("second_reading")
    tab.type("newfile:missing", "12")
    expect(tab["predict-part"]).to_contain_text("1 row has no prediction")
    tab.upload(new, "second")
    expect(tab["newfile:missing"]).to_have_value("12")
    tab.upload(new.rename(tmp_path / "other.csv"), "second")
    expect(tab["newfile:missing"]).to_have_value("")

    tab.unfold("working")
    expect(tab["working-part"].locator("math").first).to_be_visible()
    tab.unfold("plots")
    tab.page.wait_for_load_state("networkidle")
    for picture in tab.page.locator("img").all():
        expect(picture).to_have_js_property("naturalWidth", 900)


def test_two_tabs_keep_their_own_language_and_model(open_tab):
    first, second = open_tab(), open_tab()
    for tab, example, formula in (first, "galton", "height ~ father"), (second, "line", "y ~ x"):
        tab.choose("example", example)
        tab.type("formula", formula)
    first.click("language")
    second.type("formula", "x ~ y")
    expect(first["summary"]).to_contain_text("관측치 481개")
    expect(first.page.locator("html")).to_have_attribute("lang", "ko")
    expect(second["summary"]).to_contain_text("on 40 rows")


def test_it_works_by_keyboard_at_a_phones_width(open_tab):
    tab = open_tab(width=360)
    keys = ["Tab", "Tab", "Tab", "End", "Tab", "Tab", "ArrowDown", "Tab", "Space"]
    for key in keys:
        tab.page.keyboard.press(key)
        tab.settle()
    expect(tab["formula"]).to_have_value(re.compile(r"\w+ ~ \w+"))
    expect(tab.page.locator(":focus")).to_be_checked()
    for name in "terms", "method", "working", "predict", "code":
        tab.unfold(name)
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_users_text_stays_text(open_tab, tmp_path):
    markup = """<img src=x onerror=document.title=1>'"""
    rows = {markup: range(12), "y": [i * i % 7 for i in range(12)], "g": ["<b>a</b>", '"><i>b'] * 6}
    pl.DataFrame(rows).write_csv(path := tmp_path / "<u>name.csv")
    tab = open_tab()
    tab.upload(path)
    tab.choose("y", "y")
    for box in tab["predictors"].locator("input").all():
        box.check()
        tab.settle()
    for name in "terms", "method", "working", "predict", "kept", "code":
        tab.unfold(name)
    tab.click("keep")
    expect(tab["summary"]).to_contain_text(markup)
    assert tab.page.locator("main :is(b, i, u, script, img[onerror])").count() == 0


def test_a_file_on_the_command_line_is_open_at_the_start(open_tab, start, workbook):
    with start(workbook.name) as running:
        expect(open_tab(address=running.address)["size"]).to_contain_text(workbook.name)
