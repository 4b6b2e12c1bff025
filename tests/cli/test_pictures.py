import subprocess
import sys

import pytest

TABLE = "x,y,z,name\n1,3,1,a\n2,5,0,b\n3,8,4,c\n4,9,2,d\n5,11,2,e\n6,14,7,f\n7,15,1,g\n8,17,3,h\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_each_format(run, folder, name, start):
    result = run("fit", "y ~ x", "a.csv", "--plot", name, "--labels", "name", "--residuals", "--lang", "ko")
    assert (result.code, result.err) == (0, "")
    assert result.out.startswith("y = 1.25 + 2·x")
    assert (folder / name).read_bytes().startswith(start)


def test_labels_from_standard_input(folder):
    command = [sys.executable, "-m", "sumsq", "fit", "y ~ x", "-", "--labels", "name", "--top", "8"]
    subprocess.run(
        [
            *command,
            "--plot",
            "a.svg",
        ],
        input=TABLE.encode(),
        capture_output=True,
        check=True,
    )
    assert "<!-- h -->" in (folder / "a.svg").read_text(encoding="utf-8")


def test_the_look_of_a_plot(run, folder):
    options = "--band both --title Costs --color name --size 8x4 --log y --level 0.9"
    assert run("fit", "y ~ x", "a.csv", "--plot", "a.svg", *options.split()).code == 0
    picture = (folder / "a.svg").read_text(encoding="utf-8")
    for part in "<!-- Costs -->", "<!-- h -->", 'width="576pt"', "90% prediction":
        assert part in picture
    assert run("fit", "y ~ x + z", "a.csv", "--plot", "a.svg", "--level", "0.9").code == 0


def test_several_models_share_a_plot(run, folder):
    assert run("fit", "y ~ x", "a.csv", "--quantile", "0.5", "--save", "m.json").code == 0
    assert run("compare", "y ~ x", "m.json", "a.csv", "--plot", "a.svg").code == 0
    picture = (folder / "a.svg").read_text(encoding="utf-8")
    assert "<!-- Least squares -->" in picture
    assert "<!-- Median regression -->" in picture
    assert "Give --plot" in run("compare", "y ~ x", "a.csv", "--band", "both").err


def test_a_report_in_one_pass(run, folder):
    assert run("fit", "y ~ x", "a.csv", "--one-pass", "--report", "a.html", "--lang", "ko").code == 0
    assert "자료를 한 번만 읽었습니다" in (folder / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--plot a.png --kind bowl", "not a straight line"),
        ("--plot a.png --kind qq --lasso", "only for least squares"),
        ("--plot a.png --kind fitted --one-pass", "needs the rows"),
        ("--plot a.png --kind added --term zz", "no term 'zz'"),
        ("--plot a.png --quantile 0.1,0.9 --kind bowl", "bowl"),
        ("--plot a.png --labels nme", "Did you mean 'name'"),
        ("--plot no/a.png", "folder does not exist"),
        ("--plot a.gif", "End its name"),
        ("--report a.csv", "would be lost"),
        ("--output a.txt --save a.txt", "same file"),
        ("--kind qq", "Give --plot"),
        ("--title t", "Give --plot"),
        ("--plot a.png --band both", "band is not for"),
        ("--plot a.png --color nme", "Did you mean 'name'"),
        ("--plot a.png --size 900x600", "in inches"),
        ("--labels name", "Give --plot or --report"),
    ],
)
def test_a_refusal_comes_before_the_fit(run, folder, monkeypatch, options, message):
    monkeypatch.delattr("sumsq.cli.objectives.fitted")
    result = run("fit", "y ~ x + z", "a.csv", *options.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert [path.name for path in folder.iterdir()] == ["a.csv"]


def test_explain(run):
    assert "b₁ = Sxy / Sxx = 84 / 42 = 2\n" in run("explain", "y ~ x", "a.csv").out
    korean = run("explain", "y ~ x", "a.csv", "--lang", "ko", "--format", "markdown").out
    assert "## 5. 정규방정식" in korean
    assert r"\frac{84}{42}" in korean


def test_without_a_plot_matplotlib_stays_unloaded():
    code = "import sys, sumsq.cli; [sumsq.cli.main([c, 'y ~ x', 'a.csv']) for c in ('fit', 'explain')]; "
    code += "sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0
