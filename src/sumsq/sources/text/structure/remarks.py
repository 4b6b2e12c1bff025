"""What the text around a table is, and what it says about the cells."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sumsq.sources.cells.codes import NINES, ROUND
from sumsq.sources.text.grids.grid import Row
from sumsq.sources.text.notation.spelling import ERRORS, Conventions, is_value

COMMENT = re.compile(r"\s*(#|%|!|//)")
PROSE = re.compile(r".*[,;:]|the|of|is|are|by|for|from|and|with|this|please|see", re.IGNORECASE)  # as a cell
ABSENT = (
    r"missing|no.?data|not (?:avail|meas|rec|obs)\w+|unavailable|fill.?value|invalid"
    r"|fehl|manqu|결측|누락|欠測|缺"
)
NUMBER = re.compile(r"(?<![\w.,/-])-?\d+(?:\.\d+)?(?![\w%/-]|[.,]\d| to | ?~)", re.ASCII)
CODE = r"(?<![\w.,/-])[\"'(]?(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)[\"')]?(?![a-z\d%/-]|[.,]\d| to | of | ?~)"
MARKING = r"(?:cod|denot|indicat|mark|represent|flagg|record|enter|fill|replac|report|stor|list|display)ed"
# The ways to say that a number stands for missing. "Missing: 12" may be a count, so that takes a minus.
DECLARATIONS = [
    re.compile(pattern)
    for pattern in (
        rf"(?:{ABSENT})[^.;\d]*?\b(?:(?:{MARKING}|given|shown|written|set)(?: as| by| with| to)?|as):? "
        rf"(?:the (?:value|code) |an? )?{CODE}(?! (?!(?:in|and|or|for|when|where|if|throughout)\b)[a-z])",
        rf"(?:{ABSENT})\w*(?:[ _](?:data|values?))?"
        rf"(?:\s*=|[ _](?:value|code|flag|indicator)\s*(?:[:=]| is)|\s*(?::| are| is)(?=\s*-))\s*{CODE}",
        rf"{CODE}\s*(?:=|means|indicates|denotes|marks|represents|stands for|is used for|[은는이가])\s*"
        rf"(?:an? |that data are )?(?:{ABSENT})",
        rf"(?:결측|누락)\w*\s*{CODE}\s*(?:으?로|[을를이가]|입니|임|$)",
    )
]
COUNTING = re.compile(r"\bn ?=|number of|\bcount|\btotal|\b(?:rows|cases|records|obs\w*) ?[=:]|건수|개수")
EUROSTAT = re.compile(r"\\time(_period)?$", re.IGNORECASE)
EAST_ASIAN = re.compile(r"[ぁ-ヿ一-鿿가-힣]")


def is_sentence(text: str) -> bool:
    """Whether a line or a cell is prose: many words, which end or are joined as those of a sentence are."""
    words = text.split()
    if len(words) < 5 or any(map(is_value, words[:2])) or re.search(r"\S {2,}\S.* {2,}\S", text):
        return False
    joining = sum(word.isalpha() and word.islower() and PROSE.fullmatch(word) is not None for word in words)
    return not is_value(words[-1].rstrip(".")) and (
        joining > 2 or re.search(r"(?<![A-Z.])[.?:]$", words[-1]) is not None
    )


def comment_mark(rows: Sequence[Row]) -> str:
    """The sign that starts a comment.

    One other than # counts only if the first two lines have it: "% change" is a name.
    """
    marks = {match[1] if (match := COMMENT.match(row[0])) else "#" for row in rows[:2]}
    return marks.pop() if len(marks) == 1 else "#"


def is_comment(row: Row, mark: str) -> bool:
    return row[0].lstrip().startswith(mark) and row[0].strip() not in ERRORS


def conventions_of(above: Sequence[Row], header: Sequence[Row]) -> Conventions:
    """What the titles and the header of a table say about its cells."""
    lines = [" ".join(row[:1000]).replace("−", "-").casefold() for row in above]
    return Conventions(
        missing=tuple(
            dict.fromkeys(code for before, line in pairwise(["", *lines]) for code in _declared(before, line))
        ),
        flagged=any(EUROSTAT.search(row[0].strip()) for row in (*above, *header)),
        point=any(EAST_ASIAN.search("".join(row[:1000])) for row in (*above, *header)),
    )


def _declared(before: str, line: str) -> list[str]:
    """The codes for missing that a line declares.

    Nobody mentions -999 for another reason. A plainer code needs a word such as "missing" beside it.
    """
    spoken = re.search(ABSENT, line if before.rstrip().endswith(".") or ":" in line else before + line)
    codes = [code for form in DECLARATIONS for code in form.findall(line[:2000])] if spoken else []
    codes = [code for code in codes if code.startswith("-") or not COUNTING.search(line)]
    for number in NUMBER.findall(line):
        plain = re.sub(r"\.0+$", "", number)
        nines = NINES.fullmatch(plain)
        if (nines and plain.startswith("-99")) or (
            spoken and (nines or ROUND.fullmatch(plain) or plain == "-1")
        ):
            codes.append(number)
    return codes
