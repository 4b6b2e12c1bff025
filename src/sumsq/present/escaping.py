"""Users' text stays text, in each language that sumsq writes."""

import re
import unicodedata
from html import escape

from sumsq.messages import printable

OPENING = '<div class="sumsq tex2jax_ignore mathjax_ignore">'  # a notebook leaves what is in this as it is
FIGURES = (
    "text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums"  # the style of a number's cell
)
FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"  # a spreadsheet runs a cell that starts so
NUMBER = r"^\s*[+\-][\s\d.,'$€£₩¥]*(?:[eE][+\-]?\d+)?\s*[%원]?\s*$"  # unless it is just a signed number
BOM = "\ufeff".encode()  # without it, Excel reads UTF-8 in the system's code page
MATHEMATICS = (
    "× times, ≥ geq, ≤ leq, ≠ neq, ≈ approx, ∼ sim, ≡ equiv, ∝ propto, ∞ infty, √ surd, ∑ sum, ∏ prod, "
    "∫ int, ∂ partial, ∇ nabla, ∆ Delta, ∈ in, ∩ cap, ∪ cup, ∙ bullet, ⋅ cdot, ′ prime, ∓ mp, ℓ ell, "
    "→ rightarrow, ← leftarrow, ↑ uparrow, ↓ downarrow, ↔ leftrightarrow, ⇒ Rightarrow, ς varsigma, "
    "≧ geq, ≦ leq, ≒ doteq, ∗ ast, ★ star, ☆ star, ○ circ, ● bullet, △ triangle, ▽ bigtriangledown"
)
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "{-}",
    "`": "{`}",  # these mean something after \\ or in pairs
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "−": "$-$",
    "°": r"\textdegree{}",
    "\xa0": "~",
    **{sign: rf"$\{name}$" for sign, name in map(str.split, MATHEMATICS.split(", "))},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # for which LaTeX has no commands
}
SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def html(text: str) -> str:
    """Text as HTML. Each dollar sign gets an element, or a notebook would pair them up as mathematics."""
    return escape(printable(text)).replace("$", "<span>$</span>")


def latex(text: str) -> str:
    """Text as LaTeX, for text mode. Greek letters and mathematical signs become commands, for pdflatex."""
    return "".join(map(_latex_letter, unicodedata.normalize("NFC", printable(text))))


def _latex_letter(letter: str) -> str:
    if letter in LATEX or letter.isascii():
        return LATEX.get(letter, letter)
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)", unicodedata.name(letter, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        return rf"$\{name if greek[1] == 'SMALL' else name.title()}$"
    tag, *codes = unicodedata.decomposition(letter).split() or [""]
    if tag.startswith("<") and tag != "<fraction>" and "HANGUL" not in unicodedata.name(letter):
        plainer = "".join(_latex_letter(chr(int(code, 16))) for code in codes)  # such as ㎡ or ₂
        return f"{SCRIPTS[tag]}{{{plainer}}}" if tag in SCRIPTS else plainer
    return letter


def markdown(text: str) -> str:
    """Text as Markdown, in which not even an address turns into a link."""
    escaped = re.sub(r"[\\`*_\[\]|$~#!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))
    return escape(escaped, quote=False)


def paragraph(line: str) -> str:
    """A line of Markdown, kept from starting a list or a rule."""
    return re.sub(r"^\s*(\d*)([-+=]|(?<=\d)[.)])", r"\1\\\2", line.lstrip())


def xml(text: str) -> str:
    """Text that a Word or Excel file can hold. Their writers escape the rest."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
