"""These tests are a reader with a calculator: they see only the printed text."""

import itertools
import pickle
import re
from decimal import Decimal, localcontext
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from oracle import invert, least_squares
from scipy import stats

import sumsq
from sumsq.messages import speaking
from sumsq.present.explain.document import joined
from sumsq.present.explain.outline import ExplainOptions, blocks

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?"


def calculated(text, **known):
    """The value of printed arithmetic, or None if it holds an unknown symbol."""
    for symbol, value in known.items():
        text = text.replace({"b0": "b₀", "b1": "b₁"}[symbol], f"({value})")
    if not re.fullmatch(rf"(?:{NUMBER}|[-+×·/²√() ])+", text):
        return None
    code = re.sub(NUMBER, r"D('\g<0>')", re.sub(rf"√({NUMBER})", r"√(\1)", text))
    for sign, python in {"×": "*", "·": "*", "²": "**2", "√": "D.sqrt"}.items():
        code = code.replace(sign, python)
    with localcontext(prec=120):
        return Fraction(eval(code, {"D": Decimal}))


def assert_prints_as(value, printed, places=0.501):
    """Zeros at the end are not printed, but there are always four digits."""
    number = Decimal(printed)
    last = (
        Fraction(10) ** min(number.as_tuple().exponent, number.adjusted() - 3)
        if number
        else Fraction(1, 10**6)
    )
    assert abs(Fraction(value) - Fraction(number)) <= Fraction(places) * last, (float(value), printed)


def chains(text):
    paragraphs = (" ".join(each.split()) for each in text.split("\n\n") if each.startswith("    "))
    return [each.split(" = ") for each in paragraphs if "[ " not in each and "---" not in each]


def matrices(text):
    found, name = {}, None
    for paragraph in text.split("\n\n"):
        first, *rest = paragraph.split("\n")
        if first.endswith(" =") and first.startswith("    "):
            found[name := first.strip(" =")] = [row.strip(" []…").split() for row in rest]
        elif first.startswith("    …"):
            found[name] = [
                a + b.strip(" []…").split() for a, b in zip(found[name], [first, *rest], strict=True)
            ]
    return found


def recomputed(text):
    """Check each numeric step, and give the results by name."""
    results, steps = {}, 0
    for name, *sides in chains(text):
        if sides and re.fullmatch(f"-?{NUMBER}", sides[-1]):
            results[name] = sides[-1]
            for value in (v for side in sides[:-1] if (v := calculated(side)) is not None):
                assert_prints_as(value, sides[-1])
                steps += 1
    return results, steps


def lines():
    random, i = np.random.default_rng(1), np.arange(30)
    noise = random.normal(size=30)
    yield pytest.param(i + 1, 2 * i + i % 3, id="whole")
    yield pytest.param(random.normal(-69, 2, 30), 5 - noise, id="negative")
    yield pytest.param(1.7e9 + i, 1.7e9 + i / 2 + noise, id="seconds")
    yield pytest.param(1_700_000_000_000_000_000 + i, i / 2 + noise, id="nanoseconds")
    yield pytest.param(1e-30 * random.normal(size=30), 1e25 * noise, id="units")
    yield pytest.param(3 * i + 1, i / 3 + 1e-7 * noise, id="nearly perfect")


@pytest.mark.parametrize("lang", ["en", "ko"])
@pytest.mark.parametrize(("x", "y"), list(lines()))
def test_each_step_of_a_line_follows_from_the_printed_numbers(x, y, lang):
    text, truth = sumsq.ols(x=x, y=y).explain(lang), least_squares([x], y)
    results, steps = recomputed(text)
    assert steps == 31
    mae = sum(map(abs, truth.residuals)) / len(x)
    for name, value in {"b₀": truth.beta[0], "b₁": truth.beta[1], "SSE": truth.sse, "MAE": mae}.items():
        assert_prints_as(value, results[name])
    assert_prints_as(
        sum(Fraction(a) * Fraction(b) for a, b in zip(x.tolist(), y.tolist(), strict=True)), results["Σxᵢyᵢ"]
    )

    every = chains(text)
    surface = next(chain[-1] for chain in every if chain[0] == "SSE(b₀, b₁)")
    assert_prints_as(calculated(surface, b0=results["b₀"], b1=results["b₁"]), results["SSE"])
    slopes = [chain[-2] for chain in every if chain[0].startswith("∂")]
    normal = [f"{c[0]} - ({c[1]})" for c in every if len(c) == 2 and calculated(c[0], b0=0, b1=0) is not None]
    for pair in slopes, normal:
        (c, a, b), (f, d, e) = (
            [calculated(side, b0=u, b1=v) for u, v in [(0, 0), (1, 0), (0, 1)]] for side in pair
        )
        a, b, d, e = a - c, b - c, d - f, e - f
        assert_prints_as((b * f - c * e) / (a * e - b * d), results["b₀"])
        assert_prints_as((c * d - a * f) / (a * e - b * d), results["b₁"])
    (p, q), (_, s) = (map(Fraction, row) for row in matrices(text)["H"])
    assert_prints_as(p * s - q * q, results["det(H)"])


def test_a_perfect_line_in_decimals_shows_no_binary_noise():
    text = sumsq.ols(x=[0.1, 0.2, 0.3, 0.7], y=[0.3, 0.6, 0.9, 2.1]).explain()
    results, _ = recomputed(text)
    assert [results[name] for name in ("Σxᵢ", "b₀", "b₁", "SSE", "R²")] == ["1.3", "0", "3", "0", "1"]
    assert "pocket calculator" not in text


@pytest.mark.parametrize(
    ("k", "origin", "weighted"), [(2, 0, False), (6, 0, False), (2, 1.7e9, False), (1, 0, True)]
)
def test_the_printed_matrices_give_the_printed_coefficients(k, origin, weighted):
    random = np.random.default_rng(k)
    x = origin + random.normal(3, 1, (25, k))
    y = random.normal(size=25)
    w = random.uniform(1, 2, 25) if weighted else None
    text, truth = sumsq.ols(x=x, y=y, weights=w).explain(), least_squares(x.T, y, w)
    square, right, inverse, beta = matrices(text).values()
    for row, printed in zip(invert([list(map(Fraction, row)) for row in square]), inverse, strict=True):
        for value, cell in zip(row, printed, strict=True):
            assert_prints_as(value, cell, 1)
    for row, (b,), true in zip(inverse, beta, truth.beta, strict=True):
        assert_prints_as(sum(Fraction(a) * Fraction(c) for a, (c,) in zip(row, right, strict=True)), b)
        assert_prints_as(true, b)
    results, steps = recomputed(text)
    assert steps == 14
    assert_prints_as(truth.sse, results["SSE"])
    assert ("X'WX" in text) == weighted
    assert max(map(len, text.splitlines())) <= 80 or origin


def test_sums_of_decimals_are_printed_as_decimals():
    random = np.random.default_rng(0)
    tenths, y = random.integers(600, 750, (40, 3)), random.integers(600, 750, 40) / 10
    square = matrices(sumsq.ols(x=tenths / 10, y=y).explain())["X'X"]
    assert [[Fraction(cell) * 100 for cell in row[1:]] for row in square[1:]] == (tenths.T @ tenths).tolist()


def test_large_matrices_are_elided():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(60, 24)), random.normal(size=60)
    text = sumsq.ols(x=x, y=y).explain()
    square = matrices(text)["X'X"]
    assert square[3] == ["⋮", "⋮", "⋮", "⋱", "⋮"]
    assert_prints_as(x[:, 0] @ x[:, -1], square[1][-1])
    assert "X is 60 × 25" in text
    assert "The other coefficients, 5 in all" in text


def test_frequencies_count_rows(pitfall_a):
    counts = [1, 2, 3, 1, 1, 2, 1, 4]
    counted = sumsq.ols("y ~ x", {**pitfall_a, "k": counts}, freq="k").explain()
    repeated = sumsq.ols("y ~ x", {name: np.repeat(v, counts) for name, v in pitfall_a.items()}).explain()
    assert chains(counted) == chains(repeated)


MAKERS = [
    *(
        lambda d, f=f: sumsq.ols(f, d)
        for f in ("y ~ x", "y ~ 1", "y ~ 0 + x", "y ~ x | g", "y ~ 1 | g", "y ~ x + I(2*x)")
    ),
    lambda d: sumsq.ols("log(y) ~ g * x + offset(x^2)", d, vcov="HC1"),
    lambda d: sumsq.ols("I(0*y) ~ x", d),
    lambda d: pickle.loads(pickle.dumps(sumsq.ols("y ~ x", d))).update(d, repeat=True),
    lambda d: sumsq.gradient_descent("y ~ x", d, learning_rate=0.01, max_steps=3),
    lambda d: sumsq.ols("y ~ x | g + h", d, weights="1/x", subset="x > 1"),
    lambda d: sumsq.ols("y ~ ns(x, df=2)", d, cluster="g", vcov="CR2"),
    lambda d: sumsq.ols("y ~ x", d, sigma="x"),
    lambda d: sumsq.ols("y ~ 1 | x ~ g + h", d),
    lambda d: sumsq.ols("y ~ lag(x)", d, time="x", vcov="DK", lags=1),
    lambda d: sumsq.ols("y ~ i(g, x, ref='a') | h", d),
    lambda d: sumsq.huber("y ~ x", d),
    lambda d: sumsq.quantile("y ~ x", d),
    lambda d: sumsq.lasso("y ~ x", d, alpha=0.5),
]


@pytest.mark.parametrize(("make", "lang"), list(itertools.product(MAKERS, ["en", "ko"])))
def test_every_model_is_explained_in_each_form(pitfall_a, make, lang):
    fit = make({**pitfall_a, "g": list("abababab"), "h": list("uuuuvvvv")})
    text = fit.explain(lang)
    assert recomputed(text)[1] >= 2
    assert not re.search(r"[{}$]|\bnan\b", text)
    latex = "".join(re.split(r"\$+", text._repr_markdown_())[1::2])
    assert latex.isascii()
    assert latex.count("{") == latex.count("}")
    with speaking(lang):
        page = ElementTree.fromstring(f"<div>{joined(blocks(fit._result, ExplainOptions()), 'html')}</div>")
    assert page.findall(".//mfrac")
    assert "\\" not in "".join(page.itertext())
    if lang == "ko":
        assert not re.search(r"[a-z]{3,} [a-z]{2,} [a-z]{2,}", text)


def tables(text):
    """Each table's columns by heading, with those that go on below joined to it."""
    found = []
    for paragraph in text.split("\n\n"):
        if paragraph.startswith("    ") and "----" in paragraph:
            rows = [re.split(r" {2,}", line.strip()) for line in paragraph.split("\n") if "---" not in line]
            columns = {title: cells for title, *cells in zip(*rows, strict=True)}
            if "xᵢ" in columns or "b" in columns:
                found.append({})
            found[-1] |= columns
    return found


def assert_column(values, printed, slack=0.501):
    """A column's cells end at one place, though one with an exponent drops its last zeros."""
    unit = Fraction(10) ** min(Decimal(cell).as_tuple().exponent for cell in printed if cell != "0")
    for value, cell in zip(values, printed, strict=True):
        assert abs(value - Fraction(cell)) <= Fraction(slack) * unit, (float(value), cell)


@pytest.mark.parametrize(("x", "y"), list(lines()))
def test_the_tables_of_a_small_line(x, y):
    text, truth = sumsq.ols(x=x, y=y).explain(), least_squares([x], y)
    (products, residuals, _), results = tables(text), recomputed(text)[0]
    x, y, e = (np.array(list(map(Fraction, each))) for each in (x.tolist(), y.tolist(), truth.residuals))
    wanted = {"xᵢ": x, "yᵢ": y, "xᵢ²": x * x, "xᵢyᵢ": x * y, "yᵢ²": y * y, "ŷᵢ": y - e, "eᵢ": e, "eᵢ²": e * e}
    for title, values in wanted.items():
        assert_column([*values, sum(values)], (products | residuals)[title])
    assert_column(Fraction(results["b₀"]) + Fraction(results["b₁"]) * x, residuals["ŷᵢ"][:-1], 1.01)


def test_the_table_shows_decimals_as_written_and_only_the_rows_used():
    data = {"x": [0.1, 0.25, 3, 9, None], "y": [1.1, 2.2, 2.9, 0, 1]}
    products = tables(sumsq.ols("y ~ x", data, subset="x < 5", weights="1/x^2").explain())[0]
    assert products["wᵢxᵢ²"] == ["1", "1", "1", "3"]
    products = tables(sumsq.ols("y ~ x", data, subset="x < 5").explain())[0]
    assert products["xᵢyᵢ"] == ["0.11", "0.55", "8.70", "9.36"]
    assert "by hand" not in sumsq.ols(x=np.arange(41), y=np.arange(41) % 3).explain()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x + z", {"weights": "w"}),
        ("y ~ 0 + x + z", {}),
        ("y ~ x + z | g", {}),
        ("y ~ x + z", {"vcov": "HC0"}),
        ("y ~ x + z", {"sigma": "s"}),
    ],
)
def test_the_sums_of_squares_and_the_intervals_follow(formula, options):
    random = np.random.default_rng(3)
    (x, z, y), s, g = random.normal(2, 1, (3, 18)), random.uniform(1, 2, 18), np.arange(18) % 3
    data = {"x": x, "z": z, "y": y, "s": s, "w": s**-2, "g": g}
    text = sumsq.ols(formula, data, **options).explain(level=0.9)
    results, table = recomputed(text)[0], tables(text)[-1]

    w, known = s**-2 if {"weights", "sigma"} & options.keys() else np.ones(18), "sigma" in options
    constants = [g == i for i in range(3)] if "|" in formula else [] if "0" in formula else [np.ones(18)]
    design = np.column_stack([*constants, x, z] if "z" in formula else [*constants, x])
    inverse = np.linalg.inv(design.T * w @ design)
    b, df = inverse @ design.T @ (w * y), 18 - len(inverse)
    e, mean = y - design @ b, np.average(y, weights=w) if constants else 0
    variances = np.diag(inverse) * (1 if known else w @ e**2 / df)
    if "vcov" in options:
        variances = np.diag(inverse @ (design.T * e**2 @ design) @ inverse)
    wanted = {"SST": w @ (y - mean) ** 2, "SSR": w @ (y - e - mean) ** 2, "SSE": w @ e**2}
    wanted |= {"z*": stats.norm.ppf(0.95)} if known else {"s²": w @ e**2 / df, "t*": stats.t.ppf(0.95, df)}
    for name, value in wanted.items():
        assert_prints_as(value, results[name])
    assert_prints_as(wanted["SST"], results["SSR + SSE"])

    names, *columns = table.values()
    critical = Fraction(results["z*" if known else "t*"])
    for true, (estimate, error, t, low, high) in zip(
        variances[-len(names) :], zip(*columns, strict=True), strict=True
    ):
        assert_prints_as(true**0.5, error)
        assert_prints_as(Fraction(estimate) / Fraction(error), t)
        assert_prints_as(Fraction(estimate) - critical * Fraction(error), low)
        assert_prints_as(Fraction(estimate) + critical * Fraction(error), high)
    assert ("That R² is weighted" in text) == (w[0] != 1)
    assert "β =" not in text


@pytest.mark.parametrize(("standardize", "accelerate"), list(itertools.product([False, True], repeat=2)))
def test_a_descent_can_be_run_again_from_its_description(standardize, accelerate):
    x, z, y = np.random.default_rng(0).normal(2, 1, (3, 12))
    settings = {"standardize": standardize, "accelerate": accelerate, "max_steps": 3}
    fit = sumsq.gradient_descent("y ~ x + z", {"x": x, "z": x + z, "y": y}, **settings)
    text = " ".join(pickle.loads(pickle.dumps(fit)).explain().split())
    columns = np.column_stack([x, x + z])
    if "was standardised" in text:
        columns = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    design, theta, before = np.column_stack([np.ones(12), columns]), np.zeros(3), np.zeros(3)
    rate = float(re.search(f"η = ({NUMBER})", text)[1])
    momentum = 0 if "no momentum" in text else float(re.search(f"μ = ({NUMBER})", text)[1])
    for _ in range(3):
        u = theta + momentum * (theta - before)
        theta, before = u - rate * 2 * design.T @ (design @ u - y) / 12, theta
    last = float(re.search(f"({NUMBER}) after step 3", text)[1])
    assert last == pytest.approx(np.mean((y - design @ theta) ** 2), rel=2e-5)


def test_a_descent_that_stopped_short_says_so(pitfall_a):
    text = sumsq.gradient_descent("y ~ x", pitfall_a, learning_rate=0.01, max_steps=3).explain()
    assert "stopped short of the minimum" in " ".join(text.split())
    assert recomputed(text)[0]["b₀"] == "1.25"


def test_names_stay_text(pitfall_a):
    name = "a$b$ <i>*c*{x}\x1b[31m"
    fit = sumsq.ols(f"y ~ `{name}`", {"y": pitfall_a["y"], name: pitfall_a["x"]})
    markdown = fit.explain(format="markdown")
    assert r"a\$b\$ &lt;i&gt;\*c\*{x}\\x1b\[31m" in markdown
    assert r"\frac{S_{xy}}{S_{xx}}" in markdown
    assert markdown == fit.explain()._repr_markdown_()
    assert markdown.count(r"a\$b\$") == markdown.count("&lt;i&gt;")
    assert "\x1b" not in fit.explain() + markdown
    assert repr(fit.explain()) == str(fit.explain())


@pytest.mark.parametrize("options", [{"lang": "kr"}, {"format": "pdf"}, {"level": 2}])
def test_bad_options(pitfall_a, options):
    with pytest.raises(sumsq.SumsqError, match=f"{next(iter(options))} is "):
        sumsq.ols("y ~ x", pitfall_a).explain(**options)
