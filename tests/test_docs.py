"""Every example in the manual runs, and every link leads somewhere."""

import doctest
import importlib
import re
import shlex
import shutil
from itertools import takewhile
from pathlib import Path

import pytest

from sumsq.estimators.compatibility import REFUSED

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=name)
@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
def test_examples_run(page, run, tmp_path, monkeypatch):
    if page.name in ("README.md", "stages.md"):  # the others must work with no clone
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setattr(
        importlib.import_module("sumsq.messages.catalogue"), "_chosen", None
    )  # and back again
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for language, block in BLOCK.findall(text(page)):
        if language == "python":
            exec(compile(block, name(page), "exec"), names)
            continue
        for line in re.findall(r"(?:^|\.venv/bin/)sumsq (.*)", block.replace("\\\n", " "), re.MULTILINE):
            result = run(*takewhile(lambda word: word != ">", shlex.split(line, comments=True)))
            assert result.code == 0, f"sumsq {line}: {result.err}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", text(page))):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


DOCUMENTED = [path for path in sorted(ROOT.glob("src/**/*.py")) if ">>> " in text(path)]


@pytest.mark.parametrize("path", DOCUMENTED, ids=name)
def test_docstring_examples(path):
    module = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed


def test_the_table_of_what_combines_is_that_of_the_code():
    rows = re.findall(r"^\| (.*?) \| (.*?) \| .* \|$", text(ROOT / "docs/combining.md"), re.MULTILINE)[1:]
    refused = [tuple("; ".join(feature.value for feature in side) for side in row[:2]) for row in REFUSED]
    assert rows == refused
