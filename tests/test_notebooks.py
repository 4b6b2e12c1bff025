"""The tutorials as notebooks, in a real kernel."""

import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

DOCS = Path(__file__).parents[1] / "docs"
MORE = ["fit.summary()", "fit.anova()", 'sumsq.ols("height ~ mother", sumsq.example("galton"))']
# The data's own names, the symbols of statistics, and the options that an error names.
NOT_ENGLISH = r"learning_rate|diverge=True|height|father|mother|galton|html|PosixPath"
NOT_ENGLISH += r"|R?MSE|MAE|SS[ERT]|AIC|BIC|VIF|Durbin|Watson|det|S[xy]{2}"


@pytest.mark.parametrize("page", ["tutorial.md", "tutorial.ko.md"])
def test_a_tutorial_shows_every_picture(page, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, [*blocks, *MORE])))
    NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": tmp_path}}).execute()
    *cells, summary, anova, mistake = notebook.cells
    for cell in cells:
        assert all(output.output_type != "error" for output in cell.outputs)
        pictures = sum("image/png" in output.get("data", {}) for output in cell.outputs)
        assert pictures == cell.source.count(".plot(")
    assert "<table" in summary.outputs[0].data["text/html"] and "<table" in anova.outputs[0].data["text/html"]
    assert summary.outputs[0].data["text/plain"].startswith("height = ")
    line, message = mistake.outputs[0].traceback
    assert line.endswith(MORE[-1]) and message.startswith("SumsqError: ") and "'mother'" in message
    if ".ko" in page:
        outputs = [output for cell in (*cells, summary, anova) for output in cell.outputs]
        texts = (
            o.get("text") or o.data["text/plain"] for o in outputs if "image/png" not in o.get("data", {})
        )
        assert not re.findall(r"[A-Za-z]{3,}", re.sub(NOT_ENGLISH, "", " ".join(texts)))
