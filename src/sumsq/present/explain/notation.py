"""One way to write a formula, and three to show it: in a terminal, as LaTeX and as MathML.

A formula is written as a terminal shows it, but for fractions, {a}/{b}, and roots, √{a}. It holds only
symbols and numbers: a user's names stay in the prose, where they are text.

>>> text("b₁ = {Σxy − 2}/{Sxx}"), latex("b₁ = {Sxy}/{Sxx}")
('b₁ = (Σxy - 2) / Sxx', 'b_1 = \\\\frac{S_{xy}}{S_{xx}}')
"""

import re
from collections.abc import Callable

from latex2mathml.converter import convert

from sumsq.estimators.working import BLANK

INNERMOST = re.compile(r"\{([^{}]*)\}/\{([^{}]*)\}|√\{([^{}]*)\}")
SIGNS = {
    "x̄": r"\bar{x}",
    "ȳ": r"\bar{y}",
    "ŷ": r"\hat{y}",
    "X̂": r"\hat{X}",
    BLANK: r"\underline{\qquad}",
    "ᵢⱼ": "_{ij}",
    "ⱼⱼ": "_{jj}",
    "α": r"\alpha ",
    "γ": r"\gamma ",
    "λ": r"\lambda ",
    "π": r"\pi ",
    "ⱼ": "_j",
    "*": "^*",
    "σ": r"\sigma ",
    "θ": r"\theta ",
    "η": r"\eta ",
    "μ": r"\mu ",
    "⁻¹": "^{-1}",
    "₀": "_0",
    "₁": "_1",
    "ᵢ": "_i",
    "²": "^2",
    "−": "-",
    "Σ": r"\sum ",
    "β": r"\beta ",
    "ε": r"\varepsilon ",
    "∂": r"\partial ",
    "∇": r"\nabla ",
    "×": r"\times ",
    "·": r"\,",
    "⋯": r"\cdots ",
    "⋮": r"\vdots ",
    "⋱": r"\ddots ",
    "⟦": "{",
    "⟧": "}",
}


def _unfolded(formula: str, fraction: Callable[[str, str], str], root: Callable[[str], str]) -> str:
    """A formula with its fractions and roots rewritten by two functions, from the inside out."""
    while INNERMOST.search(formula):
        formula = INNERMOST.sub(lambda m: fraction(m[1], m[2]) if m[3] is None else root(m[3]), formula)
    return formula


def _whole(part: str) -> str:
    """A part of a formula, put in brackets if it has an operator outside any of its own."""
    return f"({part})" if " " in re.sub(r"\([^()]*\)", "", part) else part


def text(formula: str) -> str:
    """A formula as a terminal shows it."""
    return _unfolded(formula, lambda a, b: f"{_whole(a)} / {_whole(b)}", lambda a: f"√{_whole(a)}").replace(
        "−", "-"
    )


def latex(formula: str) -> str:
    """A formula as LaTeX."""
    formula = re.sub(r"(?<=\d)e(-?\d+)", r" × 10^⟦\1⟧", formula)
    formula = _unfolded(formula, lambda a, b: rf"\frac⟦{a}⟧⟦{b}⟧", lambda a: rf"\sqrt⟦{a}⟧")
    formula = re.sub(r"R?MSE|MAE|SS[ERT]|SE|det|df|min|max", r"\\mathrm{\g<0>}", formula)
    formula = re.sub(r"\b(S(?=[xy]{2})|s(?=[xy]\b))([xy]+)", r"\1_{\2}", formula)
    formula = re.sub("|".join(map(re.escape, SIGNS)), lambda sign: SIGNS[sign[0]], formula)
    return re.sub(r" +(?=[ _^})']|$)", "", formula)


def mathml(formula: str) -> str:
    """A formula as MathML. A piece of a longer one starts with an operator and a space."""
    source = latex(formula).replace("'", r"\text{′}").replace("|", r"\text{|}")
    source = re.sub(r"(?<== )-", r"\\text{−}", source)
    opening = "<math><mrow><mi></mi>" if formula[1:2] == " " and formula[0] in "=+−" else "<math><mrow>"
    return re.sub(r"<math[^>]*><mrow>", opening, convert(source))


def addends(formula: str) -> list[str]:
    """A formula cut before each + or − that is outside all brackets: the places where a line may break."""
    pieces, depth = [""], 0
    for word in formula.split(" "):
        if word in ("+", "−") and not depth:
            pieces.append("")
        pieces[-1] = f"{pieces[-1]} {word}".lstrip()
        depth += len(re.findall(r"[({]", word)) - len(re.findall(r"[)}]", word))
    return pieces
