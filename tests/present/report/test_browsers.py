"""The report in Chromium and in Firefox. Each is skipped where it is not installed."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import sumsq

HOSTILE = "키</script><img src=x onerror=document.title=1>{{7*7}}$a$" + "long_name" * 8
LINES = {"near": (60, 30, "ko"), "far": (1.7e9, 6000, "en")}  # the origin of x, the rows and the language

# A page that holds each report in a frame, works its sliders, and writes down what it saw.
DRIVER = """<!doctype html><meta charset="utf-8"><pre></pre><script>
const loaded = (frame, act) => new Promise((done) => { frame.onload = () => setTimeout(done, 50); act(); });
async function opened(name, width) {
  const frame = Object.assign(document.createElement("iframe"), {src: name + ".html"});
  frame.style = `width: ${width}px; height: 640px; border: 0`;
  await loaded(frame, () => document.body.append(frame));
  await frame.contentDocument.fonts.ready;
  return frame;
}
const overflow = (element) => element.scrollWidth - element.clientWidth;

async function line(name) {
  const frame = await opened(name, 360), page = frame.contentDocument, states = [];
  const byId = (id) => frame.contentDocument.getElementById(id);
  const state = () => ({
    numbers: ["intercept-value", "slope-value", "sse", "excess"].map((id) => Number(byId(id).value)),
    notches: ["lift", "turn"].map((id) => byId(id).valueAsNumber),
    residuals: byId("residuals").getAttribute("d"),
  });
  const move = (id, value) => {
    byId(id).value = value;
    byId(id).dispatchEvent(new Event("input", {bubbles: true}));
  };
  states.push(state());
  for (const [id, value] of [["turn", 20], ["lift", -30], ["turn", 0], ["lift", 0]]) {
    move(id, value);
    states.push(state());
  }
  const lines = [], slopes = [];
  for (let notch = -50; notch <= 50; notch++) {
    move("turn", notch);
    move("lift", 50 * Math.cos(notch));
    lines.push(byId("line").getAttribute("d"));
    slopes.push(byId("slope-value").value);
  }
  byId("reset").click();
  states.push(state());
  const [above, below] = [...page.querySelector("mfrac").children].map((e) => e.getBoundingClientRect());
  const seen = {
    states, lines, slopes,
    title: page.title,
    heights: byId("intercept-value").previousSibling.textContent,
    text: page.body.innerText,
    overflow: overflow(page.documentElement),
    images: [...page.images].map((image) => image.naturalWidth > 0),
    fonts: [...page.fonts].map((font) => font.status),
    stacked: above.bottom <= below.top + 0.5,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").map((each) => each.name),
  };
  move("turn", 20);
  await loaded(frame, () => { frame.contentWindow.location = "elsewhere.html"; });
  await loaded(frame, () => frame.contentWindow.history.back());
  return {...seen, back: state()};
}

onload = async () => {
  const seen = {near: await line("near"), far: await line("far")};
  const page = (await opened("wide", 1280)).contentDocument;
  const matrices = [...page.querySelectorAll(".matrix")];
  seen.wide = {
    overflows: [page.documentElement, ...matrices.map((each) => each.parentNode)].map(overflow),
    widest: Math.max(...matrices.map((each) => each.offsetWidth)),
    column: page.querySelector("main").offsetWidth,
  };
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"there is no {names[0]}")


def in_chromium(driver, env=None):
    flags = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --allow-file-access-from-files"
    command = [installed("chromium", "chromium-browser", "google-chrome"), *flags.split()]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={tempfile.mkdtemp(dir=driver.parent)}", "--virtual-time-budget=10000"]
    command += ["--dump-dom", driver.as_uri()]
    dom = subprocess.check_output(command, encoding="utf-8", env=env, timeout=120)
    return html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S)[1])


def in_chromium_with_no_maths_font(driver):
    fonts = driver.parent / "fonts"
    fonts.mkdir()
    for name in ("DejaVuSans.ttf", "DejaVuSerif.ttf"):
        shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", name), fonts)
    config, folder = fonts / "fonts.conf", html.escape(str(fonts))
    config.write_text(f"<fontconfig><dir>{folder}</dir><cachedir>{folder}/cache</cachedir></fontconfig>")
    return in_chromium(driver, os.environ | {"FONTCONFIG_FILE": str(config)})


def in_firefox(driver):
    program = installed("firefox-esr", "firefox")
    marionette = pytest.importorskip("marionette_driver.marionette")
    prefs = {"security.fileuri.strict_origin_policy": False, "network.dns.disabled": True}
    log = str(driver.parent / "gecko.log")
    browser = marionette.Marionette(
        bin=program, app="fxdesktop", port=0, headless=True, prefs=prefs, gecko_log=log
    )
    try:
        browser.start_session()
        browser.timeout.implicit = 120
        browser.navigate(driver.as_uri())
        return browser.find_element("css selector", "pre:not(:empty)").get_property("textContent")
    finally:
        browser.cleanup()


def rows(origin, n):
    random = np.random.default_rng(0)
    x = origin + random.uniform(0, 10, n)
    return x, (x - origin) / 2 + random.normal(size=n), random.uniform(1, 2, n)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, (origin, n, lang) in LINES.items():
        x, y, w = rows(origin, n)
        fit = sumsq.ols(f"y ~ `{HOSTILE}`", {HOSTILE: x, "y": y, "w": w, "id": [HOSTILE] * n}, weights="w")
        fit.report(folder / f"{name}.html", lang=lang, labels="id", top=1)
    values = np.random.default_rng(0).normal(30, 1, (50, 7))
    sumsq.ols(x=values[:, 1:], y=values[:, 0]).save(folder / "wide.json")
    sumsq.load(folder / "wide.json").report(folder / "wide.html")
    (folder / "elsewhere.html").write_text("<!doctype html>")
    (folder / "driver.html").write_text(DRIVER, encoding="utf-8")
    return folder / "driver.html"


@pytest.mark.parametrize("browse", [in_chromium, in_chromium_with_no_maths_font, in_firefox])
def test_the_report_in_a_browser(driver, browse):
    seen = json.loads(browse(driver))
    for name, (origin, n, _) in LINES.items():
        check_sliders(seen[name], origin, n)
        page = seen[name]
        assert page["title"] == f"y ~ `{HOSTILE}`"
        assert HOSTILE in page["text"]
        assert page["images"] == [True] * 6
        assert (page["overflow"], page["fonts"], page["stacked"], page["fetched"]) == (
            0,
            ["loaded"],
            True,
            [],
        )
    assert seen["wide"]["widest"] > seen["wide"]["column"]
    assert not any(seen["wide"]["overflows"])


def check_sliders(seen, origin, n):
    x, y, w = rows(origin, n)
    pivot = float(seen["heights"].rpartition("= ")[2]) if origin > 1e9 else 0
    for a, b, sse, _ in (state["numbers"] for state in seen["states"]):
        assert sse == pytest.approx(w @ (y - a - b * (x - pivot)) ** 2, rel=1e-4)
    best, turned, both, lifted, returned, reset = seen["states"]
    assert best == returned == reset
    assert best["numbers"][3] == 0
    assert best["numbers"][1] == pytest.approx(np.polyfit(x - origin, y, 1, w=np.sqrt(w))[0], rel=1e-6)
    assert (both["numbers"][1], lifted["numbers"][1]) == (turned["numbers"][1], best["numbers"][1])
    assert len({state["residuals"] for state in seen["states"]}) == 4
    assert min(n, 500) <= best["residuals"].count("M") <= min(n, 700)
    assert seen["back"] in (best, turned)  # wherever the browser left the sliders, the numbers agree
    assert "0" in seen["slopes"]
    for path in seen["lines"]:
        _, left, _, right = map(float, re.findall(r"-?[\d.]+", path))
        heights = np.linspace(left, right, 100)
        assert np.mean((heights >= 0) & (heights <= 100)) > 0.4
