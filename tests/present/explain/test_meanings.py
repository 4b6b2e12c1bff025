"""The responses are exact functions of the columns, so what each sentence must say is known beforehand."""

import numpy as np
import pytest

import sumsq

X, Z = np.arange(1.0, 25), np.arange(24) % 5 - 2.0
G, H = np.array(["a", "b"])[np.arange(24) % 2], np.array(["u", "v"])[np.arange(24) // 12]
DATA = {"x": X, "z": Z, "g": G, "h": H, "day": np.datetime64("2024-01-01") + np.arange(24)}
B, V = G == "b", H == "v"


def said(formula, y, lang="en"):
    return " ".join(sumsq.ols(formula, {**DATA, "y": y}).explain(lang).split())


@pytest.mark.parametrize(
    ("formula", "y", "sentence"),
    [
        ("y ~ x", 7 - 2 * X, "Where 'x' is 1 higher, the predicted 'y' is 2 lower."),
        ("y ~ x", 7 - 2 * X, "Where 'x' is 0, the predicted 'y' is 7. That lies outside the data"),
        ("y ~ z", 7 - 2 * Z, "2 lower. - The intercept is 7. Where 'z' is 0, the predicted 'y' is 7."),
        ("y ~ day", 3 * X, "Where 'day' is one day later, the predicted 'y' is 3 higher."),
        ("y ~ x + z", X + 4 * Z, "all else in the model is the same, the predicted 'y' is 4 higher."),
        ("log(y) ~ x", 5 * 1.5**X, "Where 'x' is 1 higher, the predicted 'y' is 50% higher."),
        ("log10(y) ~ x", 5 * 1.5**X, "Where 'x' is 0, the predicted 'y' is 5."),
        ("log2(y) ~ g", 8 - 2.0 * B, "Where 'g' is 'b' and not 'a', the predicted 'y' is 25% lower."),
        ("log(y) ~ log10(x)", X**2, "Where 'x' is 1% higher, the predicted 'y' is 2.01% higher."),
        ("y ~ log2(x)", np.log(X) / np.log(1.01), "Where 'x' is 1% higher, the predicted 'y' is 1 higher."),
        ("y ~ 0 + g", 2.0 + B, "Where 'g' is 'b', the predicted 'y' is 3."),
        (
            "y ~ x * g",
            X + 3 * X * B,
            "1 higher. Because of an interaction, this holds only where 'g' is 'a'.",
        ),
        ("y ~ x * g", X + 3 * X * B, "is 'b' and not 'a', the slope of 'y' on 'x' is 3 higher."),
        ("y ~ g + g:x", X + 3 * X * B, "Where 'g' is 'b', the slope of 'y' on 'x' is 4."),
        ("y ~ x * z", -2 * X * Z, "Where 'z' is 1 higher, the slope of 'y' on 'x' is 2 lower."),
        ("y ~ g * h", 6.0 * B * V, "This gap is 6 higher where 'h' is 'v' than where it is 'u'."),
        ("y ~ x + x^2", -((X - 9) ** 2), "bends downward, and is highest where 'x' is 9."),
        ("y ~ x + log(x)", X, "Other terms are also made of 'x', so a change there can move them too"),
        ("y ~ x + log(x)", X, "They need not all be 0 in any one row"),
        ("y ~ x + z", 3 + X + Z, "Where every predictor is 0, the predicted 'y' is 3."),
        ("y ~ scale(x)", 2 * X, "Where 'x' is 12.5, the predicted 'y' is 25."),
        (
            "y ~ scale(x)",
            2 * X,
            "is one standard deviation (7.071) higher, the predicted 'y' is 14.14 higher.",
        ),
        ("y ~ center(x)", 2 * X, "Where 'x' is 1 higher, the predicted 'y' is 2 higher."),
        ("y ~ z * scale(x)", X * Z, "(7.071) higher, the slope of 'y' on 'z' is 7.071 higher."),
        ("y ~ I(x > 9)", 1 + 5.0 * (X > 9), "Where 'x > 9' is false, the predicted 'y' is 1."),
        ("y ~ I(x > 9)", 5.0 * (X > 9), "'x > 9' is true rather than false, the predicted 'y' is 5 higher."),
        (
            "y ~ I(x > 9) * z",
            4 * Z * (X > 9),
            "is true rather than false, the slope of 'y' on 'z' is 4 higher.",
        ),
        (
            "y ~ cut(x, [0, 9, 30])",
            5.0 * (X > 9),
            "is '(9,30]' and not '(0,9]', the predicted 'y' is 5 higher",
        ),
        ("y ~ x + cut(x, 2)", X, "Other terms are also made of 'x'"),
        ("y ~ ns(x, df=3)", 7 + X, "Where 'x' is 1, the predicted 'y' is 8."),
        ("y ~ bs(x, df=4)", X, "This scales one piece of a spline in 'x', and means little alone."),
    ],
)
def test_what_a_coefficient_means(formula, y, sentence):
    assert sentence in said(formula, y)


def test_korean():
    assert "'x'가 1 증가할 때 'y'의 예측값은 2만큼 감소합니다." in said("y ~ x", 7 - 2 * X, "ko")
    assert "절편은 7입니다. 모든 독립변수가 0일 때" in said("y ~ x + z", 7 + X + Z, "ko")
    assert "'a'일 때보다 'y'의 예측값은 3만큼 높습니다" in said("y ~ g", 3.0 * B, "ko")
    assert "유의수준 5%에서 유의하지 않습니다" in said("y ~ x", Z, "ko")


def test_how_sure_and_the_slope_in_deviations():
    y = np.random.default_rng(0).normal(-X, 6)
    text, r = said("y ~ x", y), np.corrcoef(X, y)[0, 1]
    assert f"be {-r:.4g} of a standard deviation ({-r * y.std():.4g}) below its own" in text
    assert f"accounts for {100 * r * r:.3g}% of the variation" in text
    assert text.index("leaves out 0") < text.index("takes in 0")
    assert "does not show that changing one would change another" in text
