"""sumsq's sentences name options as Python and the command spell them. On the page they name its controls."""

import re

from sumsq.app.calls import flag
from sumsq.app.choices import COVARIANCES, READING, SCALED
from sumsq.messages import catalogue
from sumsq.messages.korean import PARTICLES, particle
from sumsq.sources.options import CHOICES

# Each option's label, and the start of the keys of its values' words.
CONTROLS = {name: (f"reading.{name}", f"reading.{name}_") for name in READING}
CONTROLS |= {name: (name, "") for name in ("subset", "weights", "time", "cluster", "along")}
CONTROLS |= {name: (name, "") for name in ("panel", "groups", "ratio", "sigma", "sigma_x", "sigma_y")}
CONTROLS |= {"cross_validate": ("fold.validation", "")}
CONTROLS |= {"vcov": ("vcov", "covariances."), "quantile": ("objective", "")}
VALUES = "|".join([*COVARIANCES, SCALED, *CHOICES["totals"], "merge", "none", r"-?\d+(?:\.\d+)?"])

IN_PYTHON = re.compile(
    r" ?\((?:in Python,|파이썬에서는) sumsq\.(?:[^()]|\([^()]*\))*\)|sumsq\.quantile, |subset=(?: or|,) "
)
KEYWORD = rf"({'|'.join(CONTROLS)})(?:=|\(\))('[^']*'|\[[^\]]*\]|)"
BOTH_WAYS = re.compile(rf"((?:{KEYWORD}(?:, )?)+) ?\(--(?:[^()]|\([^()]*\))*\)")
FLAGS = {flag(name): name for name in CONTROLS}
FLAG = re.compile(rf"(?<![^\s(])({'|'.join(FLAGS)})(?![a-z-])(?:[ =]({VALUES})(?![a-z]))?")
ASIDE = re.compile(r"\((“[^“”]*”)\)(?=\.$)")  # a control that would undo what a note tells of
CLOSED_FORMS = {form: closed for closed, opened in PARTICLES.items() for form in (closed, opened)}
WITH_PARTICLE = re.compile(rf"(“[^“”]*”)({'|'.join(CLOSED_FORMS)})(?=[\s,])")


def for_the_page(sentence: str) -> str:
    """A sentence with each option that has a control under that control's label.

    >>> for_the_page("Use weights, or vcov='HC3' (--vcov HC3).")
    'Use weights, or “Standard errors: For uneven variance (HC3)”.'
    """

    def controls(match: re.Match[str]) -> str:
        keywords = re.findall(KEYWORD, match[1])
        return ", ".join(_control(name, value.strip("[]").replace("'", "")) for name, value in keywords)

    sentence = BOTH_WAYS.sub(controls, IN_PYTHON.sub("", sentence))
    sentence = FLAG.sub(lambda match: _control(FLAGS[match[1]], match[2] or ""), sentence)
    sentence = ASIDE.sub(lambda match: catalogue("app")("otherwise", control=match[1]), sentence)
    return WITH_PARTICLE.sub(lambda match: match[1] + particle(match[1], CLOSED_FORMS[match[2]]), sentence)


def _control(name: str, value: str) -> str:
    words, (label, start) = catalogue("app").templates, CONTROLS[name]
    key = "objectives.quantile" if name == "quantile" else start and start + value
    key = "one_series" if (name, value) == ("panel", "none") else key
    return f"“{words[label]}: {words.get(key, value)}”" if value else f"“{words[label]}”"
